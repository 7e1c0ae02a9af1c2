package node

import (
	"context"
	"net"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node/httpapi"
)

// httpDoor starts answering at once, so that probes can tell a node that is joining from a dead one.
func (n *Node) httpDoor(l net.Listener) door {
	return httpServer{httpapi.Serve(l, httpapi.Config{
		Key: dht.ClientKey(n.cfg.Secret), Ready: n.Ready, Pprof: n.cfg.Pprof, Log: n.cfg.Log,
	})}
}

type httpServer struct{ *httpapi.Server }

func (s httpServer) open(client *dht.Client) { s.Open(client) }

func (s httpServer) close(ctx context.Context) error { return s.Close(ctx) }
