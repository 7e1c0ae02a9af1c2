// Package httpapi is a ring's HTTP door: keys, listings and watches, probes, metrics, and a page
// that draws the ring. It only translates: each request becomes calls on a [dht.Client].
//
// A request passes through conn.go (limits on connections), route.go (which endpoint) and guard.go
// (who may ask) to the file of its endpoint.
package httpapi

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node/internal/stdlog"
)

// Config says how a Server behaves.
type Config struct {
	// Key is what callers must give as a bearer token or Basic password. If it is empty they need
	// none, and must name the host by an IP address or as localhost.
	Key string
	// Ready says why the node should get no requests, or returns nil. It is optional.
	Ready func() error
	// Pprof serves Go's profiles under /debug/pprof/.
	Pprof bool
	// Log takes the Server's few messages. The zero value discards them.
	Log zerolog.Logger
}

// A Server answers HTTP/1.1 on one listener.
type Server struct {
	cfg     Config
	limits  limits
	client  atomic.Pointer[dht.Client] // nil until Open
	http    http.Server
	metrics *metrics
	surveys surveys

	connections, heads, bodies, watches, listings, lookups budget

	serving     context.Context // ends when Close is called
	stopServing context.CancelFunc
	cutOff      context.CancelFunc // ends the context of every request
	running     sync.WaitGroup     // the accepting goroutine, and each connection's
}

// New returns a Server that owns l, which may be a TLS listener that does not offer HTTP/2. It
// answers at once, so that probes can tell a node that is joining from a dead one. Before Open,
// whatever needs the ring gets status 503.
func New(l net.Listener, cfg Config) *Server { return newServer(l, cfg, defaultLimits()) }

func newServer(l net.Listener, cfg Config, limits limits) *Server {
	errorLog := stdlog.Warnings(cfg.Log, "trouble on the HTTP port")
	s := &Server{cfg: cfg, limits: limits}
	s.connections.limit = limits.connections + spareConnections
	s.heads.limit, s.heads.free = limits.headBytes, smallSize
	s.bodies.limit, s.bodies.free = limits.bodyBytes, smallSize
	s.watches.limit, s.listings.limit, s.lookups.limit = limits.watches, limits.listings, limits.lookups
	s.surveys.turn = make(chan struct{}, 1)
	s.metrics = newMetrics(s, errorLog)
	s.serving, s.stopServing = context.WithCancel(context.Background())
	requests, cutOff := context.WithCancel(context.Background())
	s.cutOff = cutOff
	s.http = http.Server{
		Handler:           http.HandlerFunc(s.handle),
		MaxHeaderBytes:    maxHeadSize,
		ReadHeaderTimeout: headTimeout,
		ReadTimeout:       strideTimeout, // for bodies that nobody reads; readBody extends it
		IdleTimeout:       idleTimeout,
		ErrorLog:          errorLog,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ConnContext:       withConn,
		ConnState:         func(c net.Conn, state http.ConnState) { c.(*conn).enter(state) },
	}
	s.running.Go(func() {
		if err := s.http.Serve(listener{l, s}); !errors.Is(err, http.ErrServerClosed) {
			cfg.Log.Error().Err(err).Msg("the HTTP port no longer takes connections")
		}
	})
	return s
}

// Open starts serving keys through client, and counts all of that client's calls in the metrics.
func (s *Server) Open(client *dht.Client) {
	client.Observe(s.metrics.observe)
	s.client.Store(client)
}

// Close closes the listener, ends the watches, and waits for the other requests under way. Those
// that outlast ctx are cut off, and then it returns the context's error.
func (s *Server) Close(ctx context.Context) error {
	s.stopServing()
	err := s.http.Shutdown(ctx)
	s.cutOff()
	_ = s.http.Close() // its only error is the listener's, which Shutdown has closed
	s.running.Wait()
	return err
}

var (
	errNotJoined = errors.New("the node has not joined a ring yet")
	errStopping  = errors.New("the node is stopping")
)

// ready says why the node should get no requests, if it should not.
func (s *Server) ready() error {
	if s.cfg.Ready != nil {
		if err := s.cfg.Ready(); err != nil {
			return err
		}
	}
	if s.client.Load() == nil {
		return errNotJoined
	}
	return nil
}
