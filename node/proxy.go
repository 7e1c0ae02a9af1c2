package node

import (
	"context"
	"net"

	"github.com/ringlet-dht/ringlet/dht"
)

// proxyDoor only holds its port so far.
func (n *Node) proxyDoor(l net.Listener) door { return proxyPort{l} }

type proxyPort struct{ net.Listener }

func (proxyPort) open(*dht.Client) {}

func (p proxyPort) close(context.Context) error { return p.Close() }
