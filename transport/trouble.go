package transport

import (
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const (
	maxTroubles   = 16 // of each direction
	troubleMemory = time.Minute
)

// A Trouble is a recent failure to make a link, of a kind that an operator may have to mend.
type Trouble struct {
	// Addr is the address that was dialled, or the host that a refused dial came from.
	Addr string
	// Dialled says that this end dialled.
	Dialled bool
	// Err wraps ErrWrongSecret, ErrOtherGroup, ErrVersion or ErrCrowded if one end refused the
	// other. Otherwise a dial by address alone, as of a seed, reached nobody.
	Err error

	at time.Time
}

// Troubles returns the failures of the last minute, the latest one for each address. A failed dial
// is forgotten once there is a link to its address.
func (e *Endpoint) Troubles() []Trouble {
	t := &e.troubles
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Concat(t.dials, t.refusals), func(old Trouble) bool { return time.Since(old.at) > troubleMemory })
}

// SocketBuffer returns the size that the system granted for the buffers of an endpoint that
// listens, and the size that was asked for.
func (e *Endpoint) SocketBuffer() (granted, wanted int) {
	return e.sockets.listening.buffer, socketBuffer
}

// A troubleLog keeps the two directions apart, so that strangers cannot push our own failures out.
type troubleLog struct {
	mu              sync.Mutex
	dials, refusals []Trouble
	// Each cause has its own rate of log lines, so that a frequent one hides no other.
	samplers [codeCount]zerolog.BurstSampler
}

func (t *troubleLog) add(list *[]Trouble, trouble Trouble) {
	t.mu.Lock()
	defer t.mu.Unlock()
	trouble.at = time.Now()
	*list = append(without(*list, trouble.Addr), trouble)
	*list = slices.Delete(*list, 0, max(len(*list)-maxTroubles, 0))
}

func (t *troubleLog) reached(addr string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dials = without(t.dials, addr)
}

func without(list []Trouble, addr string) []Trouble {
	return slices.DeleteFunc(list, func(t Trouble) bool { return t.Addr == addr })
}

// warnOf begins a log line about a refusal, or returns nil if there were too many of its cause.
func (e *Endpoint) warnOf(r *refusal) *zerolog.Event {
	log := e.log.Sample(&e.troubles.samplers[r.code])
	return log.Warn().Err(r)
}

// refusalIn leaves out dials for a node that had the address before, which are routine.
func refusalIn(err error) (*refusal, bool) {
	r, ok := errors.AsType[*refusal](err)
	return r, ok && r.code != codeWrongPeer
}

// noteRefusal records why an incoming connection did not become a link.
func (e *Endpoint) noteRefusal(from net.Addr, err error) {
	r, ok := refusalIn(err)
	if !ok {
		e.log.Debug().Stringer("from", from).Err(err).Msg("handshake failed")
		return
	}
	e.warnOf(r).Stringer("from", from).Msg("refused a connection")
	e.troubles.add(&e.troubles.refusals, Trouble{Addr: addrPort(from).Addr().Unmap().String(), Err: r})
}

// noteFailedDial records why a node's dial failed. A client has its errors to go by.
func (e *Endpoint) noteFailedDial(l *Link) {
	cause := errors.Unwrap(l.Err()) // without the address
	if e.listener == nil || errors.Is(cause, ErrClosed) {
		return
	}
	if r, ok := refusalIn(cause); ok {
		e.warnOf(r).Str("to", l.target.Addr).Msg("a connection was refused")
	} else if l.target.ID != 0 {
		return // nodes come and go
	}
	e.troubles.add(&e.troubles.dials, Trouble{Addr: l.target.Addr, Dialled: true, Err: cause})
}
