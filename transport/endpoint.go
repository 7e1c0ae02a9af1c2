package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Config describes an endpoint.
type Config struct {
	// Listen is the address to accept links on. If it is empty the endpoint only dials, from an
	// ephemeral port. Anything but loopback needs a Secret.
	Listen string
	// ID is the node's identity, or zero for a client.
	ID wire.NodeID
	// Advertise is how others reach the endpoint; port 0 in it stands for the bound port. The
	// default is the bound address or, for a wildcard, the machine's one address beyond loopback.
	Advertise string
	// Secret is what both ends of a link prove that they know.
	Secret []byte
	// Network is real UDP if it is nil.
	Network Network
	// Handler receives messages. If it is nil they are all refused.
	Handler Handler
	// Log receives warnings and, at debug level, the end of each link. The zero value is silent.
	Log zerolog.Logger
}

// An Endpoint is one socket and the links over it. It is safe for concurrent use.
type Endpoint struct {
	self      wire.Peer
	boot      uint64 // tells this run from others with the same ID
	key       secretKey
	hasSecret bool
	network   Network
	handler   Handler
	log       zerolog.Logger
	warnings  zerolog.Logger // for troubles that a peer can repeat at will

	socket   net.PacketConn
	quic     *quic.Transport
	listener *quic.Listener // nil if the endpoint only dials

	buffers  bufferPool
	calls    sync.Pool // of *Call
	watchdog watchdog
	unproven atomic.Int32 // incoming connections that have not proved the secret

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
		cfg.Network = new(udpNetwork)
	}
	if cfg.Handler == nil {
		cfg.Handler = noHandler{}
	}
	socket, addr, err := bind(cfg)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{
		self:      wire.Peer{ID: cfg.ID, Addr: addr},
		boot:      randomBoot(),
		key:       newSecretKey(cfg.Secret),
		hasSecret: len(cfg.Secret) > 0,
		network:   cfg.Network,
		handler:   cfg.Handler,
		log:       cfg.Log,
		warnings:  cfg.Log.Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute}),
		socket:    socket,
		watchdog:  watchdog{wake: make(chan struct{}, 1)},
		stopped:   make(chan struct{}),
		links:     make(map[*Link]struct{}),
		byID:      make(map[wire.NodeID]*Link),
		byAddr:    make(map[string]*Link),
	}
	if err := e.startQUIC(cfg.Listen != ""); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start QUIC on %s: %w", socket.LocalAddr(), err), socket.Close())
	}
	e.ctx, e.cancel = context.WithCancelCause(context.Background())
	e.tasks.Go(e.runWatchdog)
	if e.listener != nil {
		e.tasks.Go(e.acceptLinks)
	}
	return e, nil
}

// bind opens the socket and works out the address to advertise.
func bind(cfg Config) (socket net.PacketConn, addr string, err error) {
	listen := cmp.Or(cfg.Listen, ":0")
	needsSecret := fmt.Errorf("cannot listen on %s: %w", listen, ErrNeedsSecret)
	if len(cfg.Secret) == 0 && plainlyPublic(cfg.Listen) {
		return nil, "", needsSecret
	}
	socket, err = cfg.Network.Listen(listen)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, "", fmt.Errorf("cannot listen on %s: %w; stop the process that has the port, or choose another",
			listen, syscall.EADDRINUSE)
	case err != nil:
		return nil, "", fmt.Errorf("cannot listen on %s: %w", listen, err)
	case cfg.Listen == "":
		return socket, "", nil
	}
	if bound := addrPort(socket.LocalAddr()); len(cfg.Secret) == 0 && !bound.Addr().IsLoopback() {
		err = needsSecret
	} else {
		addr, err = advertised(cfg, bound, net.InterfaceAddrs)
	}
	if err != nil {
		return nil, "", errors.Join(err, socket.Close())
	}
	return socket, addr, nil
}

func (e *Endpoint) startQUIC(listen bool) error {
	conn, buffer, err := prepareSocket(e.socket)
	if err != nil {
		return err
	}
	e.quic = &quic.Transport{Conn: conn}
	if !listen {
		return nil
	}
	if buffer < socketBuffer {
		e.log.Info().Int("bytes", buffer).Int("wanted", socketBuffer).
			Msg("UDP buffers are small, which slows large transfers; raise net.core.rmem_max and net.core.wmem_max")
	}
	tlsConfig, err := listenerTLS()
	if err != nil {
		return err
	}
	// Nodes that share a key could be made to reset each other's links, and many are bound to
	// the same wildcard address, so the advertised address goes in as well.
	resetKey := e.key.derive("stateless reset", []byte(e.socket.LocalAddr().String()+" "+e.self.Addr))
	e.quic.StatelessResetKey = (*quic.StatelessResetKey)(resetKey)
	e.quic.ConnContext = e.reserveHandshake
	e.quic.VerifySourceAddress = func(net.Addr) bool { return e.unproven.Load() >= trustedHandshakes }
	e.listener, err = e.quic.Listen(tlsConfig, quicConfig())
	return err
}

// Self returns the endpoint's identity and advertised address. The address is empty if the
// endpoint only dials.
func (e *Endpoint) Self() wire.Peer { return e.self }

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
	_ = e.socket.Close() // it may be closed already
	_, first := e.beginClosing()
	e.cancel(errShutDown)
	if first {
		_ = e.stop() // a crash has nobody to report to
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
	err := e.quic.Close()
	if closeErr := e.socket.Close(); !errors.Is(closeErr, net.ErrClosed) {
		err = errors.Join(err, closeErr)
	}
	return err
}
