package transport

import (
	"context"
	"fmt"
	"sync"

	"github.com/quic-go/quic-go"
)

func quicConfig() *quic.Config {
	return &quic.Config{
		HandshakeIdleTimeout:           handshakeTimeout,
		MaxIdleTimeout:                 quicIdleTimeout,
		InitialPacketSize:              initialPacketSize,
		InitialStreamReceiveWindow:     initialStreamWindow,
		MaxStreamReceiveWindow:         maxStreamWindow,
		InitialConnectionReceiveWindow: connectionWindow,
		MaxConnectionReceiveWindow:     connectionWindow,
		MaxIncomingStreams:             1,
		MaxIncomingUniStreams:          int64(streamCount - 1),
	}
}

// dial is the goroutine of a link that this end opens.
func (l *Link) dial() {
	e := l.endpoint
	defer e.release(l)
	s, err := e.connect(l)
	switch {
	case err != nil:
		l.fail(err)
		e.noteFailedDial(l)
	case e.admit(l, s, false):
		l.serve(s)
	default:
		new(receipt).hangUp(s.conn)
	}
}

func (e *Endpoint) connect(l *Link) (*session, error) {
	ctx, cancel := context.WithTimeoutCause(l.ctx, handshakeTimeout, errNoAnswer)
	defer cancel()
	socket, addr, err := e.route(ctx, l.target.Addr)
	if err != nil {
		return nil, err
	}
	// The watchdog gives up early on a peer that does not answer at all, but not on a slow one.
	l.knocking.Store(true)
	conn, err := socket.Dial(ctx, addr, diallerTLS(e.hasSecret, func() { l.knocking.Store(false) }), quicConfig())
	if err != nil {
		return nil, err
	}
	return e.openSession(ctx, conn, func(s *session) (err error) {
		if s.stream, err = conn.OpenStream(); err != nil {
			return err
		}
		return e.shakeHands(s, dialler, l.target.ID)
	})
}

// openSession runs a handshake, and closes the connection if that fails or ctx ends first.
func (e *Endpoint) openSession(ctx context.Context, conn *quic.Conn, handshake func(*session) error) (*session, error) {
	s := &session{conn: conn}
	result := make(chan error, 1)
	e.tasks.Go(func() { result <- handshake(s) })
	select {
	case err := <-result:
		if err != nil {
			hangUp(conn, err)
			return nil, err
		}
		return s, nil
	case <-ctx.Done():
		// The peer may be a step ahead and have sent calls already.
		new(receipt).hangUp(conn)
		return nil, context.Cause(ctx)
	}
}

// handshakeSlot is the key under which a connection's context has the func() that gives back its
// place among the unproven.
type handshakeSlot struct{}

// reserveHandshake decides on an incoming connection before any work is done for it.
func (e *Endpoint) reserveHandshake(ctx context.Context, from *quic.ClientInfo) (context.Context, error) {
	if e.closing.Load() {
		return nil, errShutDown
	}
	if e.unproven.Load() >= MaxHandshakes || e.linkCount() >= MaxLinks {
		e.warnings.Warn().Stringer("from", from.RemoteAddr).Int("max_links", MaxLinks).
			Int("max_handshakes", MaxHandshakes).Msg("refusing a connection: too many links or handshakes")
		return nil, errRefused
	}
	e.unproven.Add(1)
	release := sync.OnceFunc(func() { e.unproven.Add(-1) })
	context.AfterFunc(ctx, release)
	return context.WithValue(ctx, handshakeSlot{}, release), nil
}

func (e *Endpoint) acceptLinks() {
	for {
		conn, err := e.listener.Accept(e.ctx)
		if err != nil {
			return
		}
		e.tasks.Go(func() { e.accept(conn) })
	}
}

// accept is the goroutine of a link that the other end opened.
func (e *Endpoint) accept(conn *quic.Conn) {
	ctx, cancel := context.WithTimeoutCause(e.ctx, handshakeTimeout, errNoAnswer)
	s, err := e.openSession(ctx, conn, func(s *session) (err error) {
		s.endVigil = e.keepVigil(conn)
		if s.stream, err = conn.AcceptStream(conn.Context()); err != nil {
			return err
		}
		return e.shakeHands(s, acceptor, 0)
	})
	cancel()
	if err != nil {
		e.noteRefusal(conn.RemoteAddr(), err)
		return
	}
	if release, ok := conn.Context().Value(handshakeSlot{}).(func()); ok {
		release()
	}
	l := newLink(e, s.peer)
	if !e.admit(l, s, true) {
		l.fail(errRefused)
		new(receipt).hangUp(conn)
		return
	}
	defer e.release(l)
	l.serve(s)
}

// welcome is the last word on a dialler that has proved itself, before it is told so.
func (e *Endpoint) welcome(s *session) error {
	if s.endVigil(); !s.client {
		return nil
	}
	context.AfterFunc(s.conn.Context(), func() { e.clients.Add(-1) })
	if e.clients.Add(1) > MaxClients {
		return &refusal{codeCrowded, fmt.Sprintf("%s takes %d", e.Self().Addr, MaxClients)}
	}
	return nil
}

// keepVigil closes a connection that opens a stream before it is welcome, as no true dialler does.
// Otherwise QUIC would buffer a window of each stream for anybody at all.
func (e *Endpoint) keepVigil(conn *quic.Conn) (end func()) {
	ctx, cancel := context.WithCancel(conn.Context())
	ended := make(chan struct{})
	e.tasks.Go(func() {
		defer close(ended)
		if _, err := conn.AcceptUniStream(ctx); err == nil {
			hangUp(conn, malformed("a stream was opened before the handshake was done"))
		}
	})
	return func() {
		cancel()
		<-ended
	}
}
