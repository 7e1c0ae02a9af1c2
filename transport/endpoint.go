package transport

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/quic-go/quic-go"
	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Config describes an endpoint.
type Config struct {
	// Listen is the address to accept links on. If it is empty the endpoint only dials, from
	// ephemeral ports. Anything but loopback needs a Secret.
	Listen string
	// ID is the node's identity, or zero for a client.
	ID wire.NodeID
	// Advertise is how others reach the endpoint; port 0 in it stands for the bound port. The
	// default is the bound address or, for a wildcard, what Endpoint.Locate finds.
	Advertise string
	// Secret is what both ends of a link prove that they know. An endpoint that only dials, and
	// has no ID, may have a ClientKey instead.
	Secret []byte
	// Network is real UDP if it is nil.
	Network Network
	// Handler receives messages. If it is nil they are all refused.
	Handler Handler
	// Log receives warnings and, at debug level, the end of each link. The zero value is silent.
	Log zerolog.Logger
}

// An Endpoint is an address and the links to and from it. It is safe for concurrent use.
type Endpoint struct {
	self      wire.Peer // its Addr is under mu
	roaming   bool      // Locate sets that address
	boot      uint64    // tells this run from others with the same ID
	keys      *credentials
	hasSecret bool
	network   Network
	handler   Handler
	log       zerolog.Logger
	warnings  zerolog.Logger // for troubles that a peer can repeat at will
	troubles  troubleLog

	sockets  sockets
	listener *quic.Listener // nil if the endpoint only dials

	buffers  bufferPool
	watchdog watchdog
	unproven atomic.Int32 // incoming connections that have not proved the secret
	clients  atomic.Int32 // accepted connections of peers without an ID

	receiving budget     // read buffers for requests, and for all that clients send
	replying  budget     // buffers of replies that wait to leave
	turnstile sync.Mutex // held by the reader of requests that is in the Handler's Begin

	ctx      context.Context // ends when nothing more is to be flushed
	cancel   context.CancelCauseFunc
	tasks    sync.WaitGroup // every goroutine
	closing  atomic.Bool    // set under mu
	stopped  chan struct{}  // closed when shutting down is over
	linkGone signal

	mu     sync.RWMutex
	group  uint64
	links  map[*Link]struct{} // all whose goroutines still run
	byID   map[wire.NodeID]*Link
	byAddr map[string]*Link
}

// Open binds the endpoint's socket and starts to accept links.
func Open(cfg Config) (*Endpoint, error) {
	if cfg.Network == nil {
		cfg.Network = udpNetwork{}
	}
	if cfg.Handler == nil {
		cfg.Handler = noHandler{}
	}
	keys, err := newCredentials(cfg.Secret)
	if err != nil {
		return nil, err
	}
	if keys.limited() && (cfg.Listen != "" || cfg.ID != 0) {
		return nil, ErrClientKey
	}
	e := &Endpoint{
		self:      wire.Peer{ID: cfg.ID},
		boot:      randomBoot(),
		keys:      keys,
		hasSecret: len(cfg.Secret) > 0,
		network:   cfg.Network,
		handler:   cfg.Handler,
		log:       cfg.Log,
		warnings:  cfg.Log.Sample(&zerolog.BurstSampler{Burst: warningBurst, Period: warningPeriod}),
		sockets:   sockets{byBind: make(map[string]*socket)},
		watchdog:  watchdog{wake: make(chan struct{}, 1)},
		stopped:   make(chan struct{}),
		links:     make(map[*Link]struct{}),
		byID:      make(map[wire.NodeID]*Link),
		byAddr:    make(map[string]*Link),
	}
	for i := range e.troubles.samplers {
		e.troubles.samplers[i].Burst, e.troubles.samplers[i].Period = warningBurst, warningPeriod
	}
	if cfg.Listen != "" {
		if err := e.startQUIC(cfg); err != nil {
			return nil, errors.Join(err, e.sockets.cut())
		}
	}
	e.ctx, e.cancel = context.WithCancelCause(context.Background())
	e.tasks.Go(e.runWatchdog)
	if e.listener != nil {
		e.tasks.Go(e.acceptLinks)
	}
	return e, nil
}

// startQUIC makes the endpoint a listener.
func (e *Endpoint) startQUIC(cfg Config) error {
	if err := e.listen(cfg.Listen); err != nil {
		return err
	}
	if err := e.advertise(cfg.Advertise); err != nil {
		return err
	}
	tlsConfig, err := listenerTLS()
	if err != nil {
		return err
	}
	// Nodes that share a key could be made to reset each other's links.
	resetKey := derive(e.keys.root, "stateless reset", e.whereabouts())
	server := e.sockets.listening.quic
	server.StatelessResetKey = (*quic.StatelessResetKey)(resetKey)
	server.ConnContext = e.reserveHandshake
	server.VerifySourceAddress = func(net.Addr) bool { return e.unproven.Load() >= trustedHandshakes }
	e.listener, err = server.Listen(tlsConfig, quicConfig())
	return err
}

// Limited reports whether the endpoint has only a client key.
func (e *Endpoint) Limited() bool { return e.keys.limited() }

// Close stops handing frames to the Handler, flushes what is queued, and tells each peer which of
// its calls were handled. It gives up on a peer after about a second, and then waits for every
// goroutine, so a Handler must not call it.
func (e *Endpoint) Close() error {
	links, first := e.beginClosing()
	if !first {
		<-e.stopped
		return nil
	}
	for _, l := range links {
		l.shutDown()
	}
	e.awaitLinks()
	return e.stop()
}

// Kill stops the endpoint as a crash would: peers are told nothing. Like Close, it waits for
// every goroutine.
func (e *Endpoint) Kill() {
	_ = e.sockets.cut() // a crash has nobody to report to
	_, first := e.beginClosing()
	e.cancel(errShutDown)
	if first {
		_ = e.stop()
	}
	<-e.stopped
}

func (e *Endpoint) beginClosing() (links []*Link, first bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Keys(e.links)), !e.closing.Swap(true)
}

func (e *Endpoint) awaitLinks() {
	ctx, cancel := context.WithTimeout(e.ctx, leaveTimeout)
	defer cancel()
	e.linkGone.await(ctx.Done(), func() bool { return e.linkCount() == 0 })
}

func (e *Endpoint) stop() error {
	defer close(e.stopped)
	e.cancel(errShutDown)
	e.tasks.Wait()
	return e.sockets.close()
}
