package node

import (
	"context"
	"net"

	"github.com/ringlet-dht/ringlet/dht"
)

// redisDoor only holds its port so far.
func (n *Node) redisDoor(l net.Listener) door { return redisPort{l} }

type redisPort struct{ net.Listener }

func (redisPort) open(*dht.Client) {}

func (p redisPort) close(context.Context) error { return p.Close() }
