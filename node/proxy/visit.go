package proxy

import (
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
)

// A visit is a client's connection, which brings one request at a time.
type visit struct {
	excess bool // it is past the limit on connections
	sends  int  // connections that the request under way has had to its present backend
}

type visitKey struct{}

// visitOf returns nil for a health check.
func visitOf(r *http.Request) *visit {
	v, _ := r.Context().Value(visitKey{}).(*visit)
	return v
}

func (v *visit) countSend(httptrace.GotConnInfo) { v.sends++ }

// admit counts a new connection, until release.
func (p *Server) admit(ctx context.Context, conn net.Conn) context.Context {
	p.clients.Add(1)
	over := p.connections.Add(1) - int64(p.cfg.MaxConnections)
	if over > 0 {
		p.trouble.Warn().Int("limit", p.cfg.MaxConnections).Msg("the proxy is refusing connections")
	}
	if over > refusalRoom {
		_ = conn.Close()
	}
	return context.WithValue(ctx, visitKey{}, &visit{excess: over > 0})
}

func (p *Server) release() {
	p.connections.Add(-1)
	p.clients.Done()
}
