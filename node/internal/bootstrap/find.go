package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/wait"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	firstPause = 20 * time.Millisecond
	// newReasonAfter is how long a further reason to wait must last to be worth a line in the log.
	newReasonAfter = 5 * time.Second
)

// Why a node neither joins a ring nor founds one.
var (
	errSeeking    = errors.New("it is looking for its ring")
	errSilentSeed = errors.New("a seed does not answer, and may be on a ring")
	errFewSeeds   = errors.New("fewer seeds answer than are expected")
	errNotListed  = errors.New("no seed is on a ring yet, and this node is not among them, so it founds none")
	errOtherFirst = errors.New("another node is to go first")
	errTwoRings   = errors.New("the seeds are on different rings; name the seeds of one")
)

// Find returns the greeting of a node that is on a ring and can reach this one, or a zero one
// if this node is to found the ring. It tries for as long as ctx allows.
func (s *Seeker) Find(ctx context.Context) (protocol.Greeting, error) {
	if len(s.cfg.Seeds) == 0 {
		return protocol.Greeting{}, s.locate(ctx)
	}
	reasons, candidate := waitLog{since: time.Now()}, false
	for rest := firstPause; ; rest = min(2*rest, maxPause) {
		r := s.canvassAll(ctx, candidate)
		seed, err := s.conclude(ctx, r)
		if err == nil || errors.Is(err, ErrConfig) {
			return seed, err
		}
		candidate = r.listed() && !slices.ContainsFunc(r.all(), answer.onRing)
		if ctx.Err() == nil || reasons.last == nil { // a round that was cut short says less than the one before
			s.locked(func() { s.waitsOn = err })
			if reasons.isNews(err) {
				s.cfg.Log.Warn().Strs("seeds", s.cfg.Seeds).AnErr("cause", err).Msg("waiting for a seed that is on a ring")
			}
		}
		if !wait.For(ctx, rest) {
			return protocol.Greeting{}, fmt.Errorf("no ring found at %v: %w: %w", s.cfg.Seeds, reasons.last, ctx.Err())
		}
	}
}

// WaitsOn says why Find has not returned. It is never nil.
func (s *Seeker) WaitsOn() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waitsOn
}

// conclude is Find for one round. Its error is a reason to wait, unless it wraps ErrConfig.
func (s *Seeker) conclude(ctx context.Context, r *round) (none protocol.Greeting, err error) {
	members, err := r.members()
	if len(members) > 0 || err != nil {
		s.locked(func() { s.candidacy.stage = protocol.Entering })
		if err != nil {
			return none, err
		}
		return s.chooseMember(ctx, members)
	}
	for _, a := range r.seeds {
		switch {
		case errors.Is(a.err, transport.ErrWrongSecret):
			return none, fmt.Errorf("%w: seed %s: %w", ErrConfig, a.asked, transport.ErrWrongSecret)
		case protocol.Incompatible(a.err):
			return none, fmt.Errorf("%w: seed %w", ErrConfig, a.err)
		}
	}
	if !r.listed() {
		s.locked(func() { s.candidacy.stage = protocol.Waiting })
	} else if err := s.locateOffLoopback(ctx, r.addresses()); err != nil {
		return none, err
	}
	if err := r.obstacle(s.cfg.Expect); err != nil {
		return none, err
	}
	return none, s.claimFounding()
}

// chooseMember returns one through which to join.
func (s *Seeker) chooseMember(ctx context.Context, members []protocol.Greeting) (none protocol.Greeting, err error) {
	if err := s.cfg.Agrees(members[0].Settings); err != nil {
		return none, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	peers, addrs := make([]wire.Peer, len(members)), make([]string, len(members))
	for i, m := range members {
		peers[i], addrs[i] = m.Node, m.Node.Addr
	}
	if err := s.locate(ctx, addrs...); err != nil {
		return none, err
	}
	i, err := s.checkAddress(ctx, peers)
	return members[i], err
}

// A waitLog picks the reasons to wait that are worth telling: each kind once, if it lasts.
type waitLog struct {
	last  error
	since time.Time // when that kind of reason began, or for the first to be told, the wait
	told  []error
}

func (w *waitLog) isNews(reason error) bool {
	kind, mustLast := kindOfWait(reason), maxPause
	if len(w.told) > 0 {
		mustLast = newReasonAfter
		if kind != kindOfWait(w.last) {
			w.since = time.Now()
		}
	}
	w.last = reason
	if time.Since(w.since) <= mustLast || slices.Contains(w.told, kind) {
		return false
	}
	w.told = append(w.told, kind)
	return true
}

func kindOfWait(reason error) error {
	for _, kind := range []error{errFewSeeds, errNotListed, errOtherFirst, errTwoRings, errSeedAddress} {
		if errors.Is(reason, kind) {
			return kind
		}
	}
	return errSilentSeed
}
