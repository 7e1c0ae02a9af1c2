package transport

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A linkState only ever rises.
type linkState uint32

const (
	dialling linkState = iota
	up
	leaving // closing gracefully: no new calls, in either direction
	failed
)

// A Link is a connection to one peer, or an attempt at one. Once it has failed it stays so: ask
// the Endpoint for a link again. It is safe for concurrent use.
type Link struct {
	endpoint *Endpoint
	target   wire.Peer               // under which the endpoint keeps it
	session  atomic.Pointer[session] // nil until the handshake is done
	ctx      context.Context         // ends when the link fails
	cancel   context.CancelCauseFunc

	queues  [streamCount]queue
	readers [streamCount]atomic.Pointer[frameReader] // those that draw on the endpoint's budget
	gates   [2]gate                                  // for small requests and large ones
	room    signal                                   // a queue shrank, a call ended, or the state changed
	parting

	// What the watchdog knows.
	watched  atomic.Bool
	silent   atomic.Bool
	knocking atomic.Bool  // the dial has sent its first packet and has had no answer
	heard    atomic.Bool  // the peer answered something since the last tick
	asked    atomic.Bool  // somebody has reason to doubt the peer since the last tick
	used     atomic.Bool  // frames passed since the last sweep
	writing  atomic.Int32 // writers that are inside QUIC, or wait for their window
	lastAddr atomic.Pointer[string]
	probe    probe

	mu       sync.Mutex
	phase    atomic.Uint32 // a linkState; written under mu
	err      error         // set on leaving or failing
	redialAt time.Time     // fixed once the state is failed
	calls    callTable
}

func newLink(e *Endpoint, to wire.Peer) *Link {
	l := &Link{endpoint: e, target: to}
	l.ctx, l.cancel = context.WithCancelCause(e.ctx)
	l.lastAddr.Store(&l.target.Addr)
	for i := range l.queues {
		l.queues[i].link, l.queues[i].stream = l, stream(i)
	}
	l.queues[smallReplies].budget, l.queues[largeReplies].budget = &e.replying, &e.replying
	for i := range l.gates {
		l.gates[i].held = make(chan struct{}, 1)
	}
	return l
}

// Peer returns the other end as the handshake showed it, and until then as it was asked for. A
// peer that only dials has the address that its packets come from.
func (l *Link) Peer() wire.Peer {
	if s := l.session.Load(); s != nil {
		return s.peer
	}
	return l.target
}

// Member reports whether both ends showed the same non-zero group in the handshake.
func (l *Link) Member() bool {
	s := l.session.Load()
	return s != nil && s.member
}

// Limited reports whether the peer showed only a client key. Such a peer has no ID.
func (l *Link) Limited() bool {
	s := l.session.Load()
	return s != nil && s.limited
}

// client reports whether a peer without an ID opened the link, which must be established.
func (l *Link) client() bool { return l.session.Load().client }

// Connected reports whether the handshake was ever completed. Until then no call has left, and
// Cancel can withdraw any.
func (l *Link) Connected() bool { return l.session.Load() != nil }

// RoundTrip returns the shortest round trip that the link has seen, or zero before its handshake.
func (l *Link) RoundTrip() time.Duration {
	if s := l.session.Load(); s != nil {
		return s.conn.ConnectionStats().MinRTT
	}
	return 0
}

// Silent reports whether the link has failed, or has waited 300 ms for its dial or for the answer
// to a ping. A peer that is only slow to answer calls is not silent, and time for which this
// process did not run is not counted. A dial that follows an unanswered one is silent until it
// succeeds. Asking keeps a silent link probing, so that it recovers.
func (l *Link) Silent() bool {
	if !l.silent.Load() {
		return l.state() == failed
	}
	l.doubt()
	return true
}

// Err returns why the link failed or is closing, or nil.
func (l *Link) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *Link) state() linkState { return linkState(l.phase.Load()) }

// advance needs l.mu. The first cause is the one that is kept.
func (l *Link) advance(state linkState, cause error) {
	if l.err == nil && cause != nil {
		l.err = l.blame(cause)
	}
	l.phase.Store(uint32(state))
	l.room.notify()
}

// blame puts the peer's address before an error.
func (l *Link) blame(err error) error { return fmt.Errorf("%s: %w", l.target.Addr, err) }

// establish lets what was queued during the dial leave. It fails if the link already has.
func (l *Link) establish(s *session) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state() != dialling {
		return false
	}
	l.session.Store(s)
	l.hear()
	l.advance(up, nil)
	l.releaseHeldCalls()
	for i := range l.queues {
		l.queues[i].connect()
	}
	return true
}

// fail ends the link and its calls at once. It does not block: serve closes the connection.
func (l *Link) fail(cause error) {
	if r, ok := receiptIn(cause); ok {
		l.peerLeaves(r)
	}
	if cause = explain(cause); l.endpoint.closing.Load() {
		cause = errShutDown
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch l.state() {
	case failed:
		return
	case dialling:
		l.redialAt = time.Now().Add(redialBackoff)
	}
	l.advance(failed, cause)
	notSent, lost := outcome(ErrNotSent, l.err), outcome(ErrLost, l.err)
	for c := range l.calls.all {
		if c.held != nil {
			l.finish(c, notSent)
		} else {
			l.finish(c, lost)
		}
	}
	for i := range l.queues {
		l.queues[i].discard()
	}
	l.cancel(cause)
}

// serve runs an established link until it fails, and then closes its connection.
func (l *Link) serve(s *session) {
	e := l.endpoint
	e.tasks.Go(func() { l.failOn(l.readSession(s)) })
	for l.ctx.Err() == nil {
		in, err := s.conn.AcceptUniStream(l.ctx)
		if err != nil {
			l.fail(err)
			break
		}
		e.tasks.Go(func() { l.failOn(l.readStream(in)) })
	}
	cause := context.Cause(l.ctx)
	l.fail(cause)
	if r := l.receipt.Load(); r != nil {
		r.hangUp(s.conn)
	} else {
		hangUp(s.conn, cause)
	}
	e.log.Debug().Stringer("peer", s.peer).Err(l.Err()).Msg("link ended")
}

// failOn ends the link if one of its readers or writers stopped with an error.
func (l *Link) failOn(err error) {
	if err == nil {
		return
	}
	if errors.Is(err, wire.ErrMalformed) || errors.Is(err, errUnhandled) {
		l.endpoint.warnings.Warn().Stringer("peer", l.Peer()).Err(err).Msg("closing a link that sent a bad message")
	}
	l.fail(err)
}

// A session is what a handshake yields.
type session struct {
	conn   *quic.Conn
	stream *quic.Stream // carried the handshake; carries pings and the goodbye
	frames frameReader  // of stream

	peer   wire.Peer
	boot   uint64 // the peer's
	group  uint64 // ours, as the peer was told
	member bool

	// At the acceptor.
	client   bool // the peer has no ID
	limited  bool // and only a client key
	endVigil func()
}
