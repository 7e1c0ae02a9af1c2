// Package proxy is Ringlet's load balancer: a reverse proxy that sends each request to the backend
// of the node that owns the request's key on the ring. Nodes without a healthy backend are passed
// over for the next.
//
// A request reads only a table (table.go), which is replaced when the ring changes (follow.go) or
// a backend's health does (health.go). It goes through serve.go and forward.go. Nothing in a
// request has any say in which servers it can reach: those are what the ring's members announce.
package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node/internal/stdlog"
	"github.com/ringlet-dht/ringlet/node/proxy/internal/upstream"
)

// Limits on clients.
const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	stallTimeout   = time.Minute // for any progress with a body, in either direction
	idleTimeout    = 2 * time.Minute
	// refusalRoom is how many connections past the limit may wait to be told so.
	refusalRoom = 128
)

// A Server balances the requests that come to one listener.
type Server struct {
	cfg       Config
	trouble   zerolog.Logger // for what clients and backends can cause at any rate
	name      string         // by which it knows a request that has come back to it
	transport *http.Transport
	reverse   httputil.ReverseProxy
	server    http.Server
	backends  backends
	opened    chan source

	connections atomic.Int64
	clients     sync.WaitGroup // the connections, to wait for
	end         context.CancelFunc
	workers     sync.WaitGroup
}

// New returns a Server that owns l, unless cfg fails its Check. Connections wait until Open, and
// then until the proxy has had its first look at the ring and the backends.
func New(l net.Listener, cfg Config) (*Server, error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	cfg.MaxConnections = cmp.Or(cfg.MaxConnections, DefaultMaxConnections)
	life, end := context.WithCancel(context.Background())
	p := &Server{
		cfg: cfg, end: end, name: "ringlet-" + rand.Text()[:10], opened: make(chan source, 1),
		trouble:   cfg.Log.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Second}),
		transport: upstream.Transport(cfg.Dial, cfg.BackendTLS),
	}
	p.transport.Proxy = limitSends
	errorLog := stdlog.Warnings(p.trouble, "the proxy had trouble with a connection")
	p.reverse = httputil.ReverseProxy{
		Rewrite: p.rewrite, Transport: (*router)(p), ErrorHandler: p.fail, BufferPool: &upstream.Buffers{}, ErrorLog: errorLog,
	}
	p.server = http.Server{
		Handler: http.HandlerFunc(p.serve), ErrorLog: errorLog, Protocols: &http.Protocols{},
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return life },
		ConnContext: p.admit,
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed { // a hijacked connection never is: see serve
				p.release()
			}
		},
	}
	p.server.Protocols.SetHTTP1(true)
	p.backends.log, p.backends.probe = cfg.Log, p.probe

	p.workers.Go(func() {
		select {
		case ring := <-p.opened:
			p.run(life, l, ring)
		case <-life.Done():
			_ = l.Close() // it was never used
		}
	})
	return p, nil
}

// Open starts to serve HTTP/1.1, for the backends of client's ring. Call it at most once. After
// Close it does nothing.
func (p *Server) Open(client *dht.Client) { p.opened <- client }

func (p *Server) run(life context.Context, l net.Listener, ring source) {
	f := follower{source: ring, backends: &p.backends, log: p.cfg.Log}
	f.look(life)
	p.workers.Go(func() {
		if err := p.server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			p.cfg.Log.Error().Err(err).Msg("the proxy accepts no more connections")
		}
	})
	f.follow(life)
	p.backends.checkers.Wait()
}

// Close closes the listener, waits for the requests under way, and ends the WebSockets. Requests
// that outlast ctx, as an endless stream does, are cut off, and then it returns the context's error.
func (p *Server) Close(ctx context.Context) error {
	err := p.server.Shutdown(ctx)
	_ = p.server.Close() // its only error is the listener's, which Shutdown has closed
	p.end()
	p.workers.Wait()
	p.clients.Wait()
	p.transport.CloseIdleConnections()
	return err
}
