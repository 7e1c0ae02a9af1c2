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
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht"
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

// A Source tells a proxy about its ring. A *dht.Client is one.
type Source interface {
	Status(context.Context) (dht.Status, error)
	Ring(context.Context) (dht.Ring, error)
}

// A Proxy balances the requests that come to one listener.
type Proxy struct {
	cfg       Config
	trouble   zerolog.Logger // for what clients and backends can cause at any rate
	name      string         // by which it knows a request that has come back to it
	transport *http.Transport
	reverse   httputil.ReverseProxy
	server    http.Server
	backends  backends

	connections atomic.Int64
	clients     sync.WaitGroup // the connections, to wait for
	end         context.CancelFunc
	workers     sync.WaitGroup
}

// Start serves HTTP/1.1 on l until Close, which also closes l. Connections wait until the proxy
// has had its first look at the ring and the backends.
func Start(l net.Listener, source Source, cfg Config) (*Proxy, error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	cfg.MaxConnections = cmp.Or(cfg.MaxConnections, DefaultMaxConnections)
	life, end := context.WithCancel(context.Background())
	p := &Proxy{
		cfg: cfg, end: end, name: "ringlet-" + rand.Text()[:10],
		trouble:   cfg.Log.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Second}),
		transport: upstream.Transport(cfg.Dial, cfg.BackendTLS),
	}
	errorLog := log.New(libraryLog{p.trouble}, "", 0)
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
		f := follower{source: source, backends: &p.backends, log: cfg.Log}
		f.look(life)
		p.workers.Go(func() {
			if err := p.server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				cfg.Log.Error().Err(err).Msg("the proxy accepts no more connections")
			}
		})
		f.follow(life)
		p.backends.checkers.Wait()
	})
	return p, nil
}

// Close stops taking requests, and lets those under way finish until ctx ends, which an endless
// stream needs. Then it cuts off what is left, WebSockets included.
func (p *Proxy) Close(ctx context.Context) error {
	err := p.server.Shutdown(ctx)
	if err != nil && ctx.Err() != nil {
		err = p.server.Close()
	}
	p.end()
	p.workers.Wait()
	p.clients.Wait()
	p.transport.CloseIdleConnections()
	if err != nil {
		return fmt.Errorf("close the proxy: %w", err)
	}
	return nil
}

// excess marks the context of a connection that is past the limit.
type excess struct{}

func (p *Proxy) admit(ctx context.Context, conn net.Conn) context.Context {
	p.clients.Add(1)
	over := p.connections.Add(1) - int64(p.cfg.MaxConnections)
	if over <= 0 {
		return ctx
	}
	p.trouble.Warn().Int("limit", p.cfg.MaxConnections).Msg("the proxy is refusing connections")
	if over > refusalRoom {
		_ = conn.Close()
	}
	return context.WithValue(ctx, excess{}, true)
}

func (p *Proxy) release() {
	p.connections.Add(-1)
	p.clients.Done()
}

// libraryLog takes the lines of net/http.
type libraryLog struct{ log zerolog.Logger }

func (l libraryLog) Write(line []byte) (int, error) {
	l.log.Warn().Str("cause", strings.TrimSpace(string(line))).Msg("the proxy had trouble with a connection")
	return len(line), nil
}
