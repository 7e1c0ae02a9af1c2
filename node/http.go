package node

import (
	"context"
	"net"

	"github.com/ringlet-dht/ringlet/dht"
)

// httpDoor only holds its port so far.
func (n *Node) httpDoor(l net.Listener) door { return httpPort{l} }

type httpPort struct{ net.Listener }

func (httpPort) open(*dht.Client) {}

func (p httpPort) close(context.Context) error { return p.Close() }
