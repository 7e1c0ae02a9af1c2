package node

import (
	"context"
	"net"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node/resp"
)

// maxRedisBuffered is the most that the Redis door buffers, however much memory the node has.
const maxRedisBuffered = 1 << 30

func (n *Node) redisDoor(l net.Listener) door {
	memory := n.cfg.maxMemory()
	return redisServer{resp.New(l, resp.Config{
		Password:    dht.ClientKey(n.cfg.Secret),
		MaxBuffered: min(max(memory/4, resp.MinBuffered), maxRedisBuffered),
		MaxMemory:   memory,
		Log:         n.cfg.Log,
	})}
}

type redisServer struct{ server *resp.Server }

func (r redisServer) open(client *dht.Client) { r.server.Open(client) }

func (r redisServer) close(ctx context.Context) error { return r.server.Close(ctx) }
