package dht

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Pauses between two rounds of a search. They are longer for a busy node, or thousands of retries
// would take the time that it lacks.
const (
	maxBackoff       = 40 * time.Millisecond
	leastBusyBackoff = 8 * time.Millisecond
	maxBusyBackoff   = 800 * time.Millisecond
)

// opinionRounds is how often a search that gets answers asks one more node all the same, since
// those who answer may be cut off from the rest.
const opinionRounds = 4

// A search finds a key's primary when the client's route is missing or wrong. It goes in rounds.
// A round asks each node once: the known holders, those whom they name, and then any node at all.
type search struct {
	client  *Client
	holders []wire.Peer // as last heard
	round   int

	queue    []wire.Peer
	asked    []wire.Peer
	answered bool // somebody did, in this round
	widened  bool // a contact was looked for, in this round

	silent     wire.NodeID // the first node of this round that did not answer
	awaited    []wire.Peer
	met        bool // some node of the ring replied, in any round
	overloaded bool
	busyPause  time.Duration
	otherRing  error
}

func newSearch(c *Client, holders []wire.Peer) *search {
	s := &search{client: c, holders: holders}
	s.plan()
	return s
}

func (s *search) plan() { s.queue = append(s.queue[:0], s.holders...) }

// next returns the next node to ask, or false when the round is over.
func (s *search) next(ctx context.Context, timeLeft time.Duration) (wire.Peer, bool) {
	for len(s.queue) > 0 {
		peer := s.queue[0]
		s.queue = s.queue[1:]
		if !s.hasAsked(peer) {
			return peer, true
		}
	}
	if s.answered && (s.widened || s.round%opinionRounds != 1) {
		return wire.Peer{}, false
	}
	s.widened = true
	if len(s.asked) == 0 {
		return s.client.recent.Load().Node, true
	}
	ctx, cancel := context.WithTimeout(ctx, timeLeft)
	defer cancel()
	peer, err := s.client.findContact(ctx, s.asked)
	if errors.Is(err, transport.ErrOtherGroup) {
		s.otherRing = err
	}
	return peer, err == nil
}

func (s *search) hasAsked(peer wire.Peer) bool { return protocol.IndexPeer(s.asked, peer.ID) >= 0 }

func (s *search) failed(peer wire.Peer, err error) {
	s.asked = append(s.asked, peer)
	if errors.Is(err, transport.ErrOtherGroup) {
		s.otherRing = err
	}
	if protocol.IndexPeer(s.holders, peer.ID) >= 0 {
		s.awaited = protocol.AddPeers(s.awaited, peer)
		if s.silent == 0 {
			s.silent = peer.ID
		}
	}
}

func (s *search) heard(peer wire.Peer, reply *protocol.Reply) {
	s.asked = append(s.asked, peer)
	s.met, s.overloaded = true, reply.Outcome == protocol.Overloaded
	if s.overloaded && protocol.IndexPeer(s.holders, peer.ID) == 0 { // asking the others would only add to the load
		s.queue, s.answered, s.widened = s.queue[:0], true, true
	}
	if reply.Route == nil {
		return
	}
	s.awaited = protocol.AddPeers(s.awaited, reply.Route.Awaited...)
	if len(reply.Route.Holders) > 0 {
		s.answered, s.holders = true, reply.Route.Holders
		s.queue = slices.Concat(s.holders, s.queue)
	}
}

// pause returns how long to rest after a round.
func (s *search) pause() time.Duration {
	if !s.overloaded {
		return min(time.Millisecond<<min(s.round, 6), maxBackoff)
	}
	s.busyPause = min(max(2*s.busyPause, leastBusyBackoff), maxBusyBackoff)
	return s.busyPause/2 + rand.N(s.busyPause/2)
}

// search asks around until the request has a final outcome or its time is up.
func (x *exchange) search(ctx context.Context, s *search) error {
	for {
		if found, err := x.askAround(ctx, s); found || err != nil {
			return err
		}
		if x.client.closed.Load() {
			return ErrClosed
		}
		if err := sleep(ctx, min(s.pause(), x.timeLeft())); err != nil {
			if s.round == 0 && len(s.awaited) == 0 { // nothing has gone wrong so far
				return fmt.Errorf("%w: the key's primary has not answered yet: %w", ErrUnavailable, err)
			}
			return fmt.Errorf("%w: %s: %w", ErrUnavailable, s.explain(), err)
		}
		if x.timeLeft() <= 0 {
			return fmt.Errorf("%w: %s", ErrUnavailable, s.explain())
		}
		s.round++
		s.asked, s.answered, s.widened, s.silent = s.asked[:0], false, false, 0
		if known := x.client.routes.holders(x.request.Point()); len(s.holders) == 0 {
			s.holders = known
		}
		s.plan()
	}
}

// askAround runs the rest of a round, and reports whether it came to a final outcome.
func (x *exchange) askAround(ctx context.Context, s *search) (found bool, err error) {
	for ctx.Err() == nil && x.timeLeft() > 0 {
		peer, ok := s.next(ctx, x.timeLeft())
		if !ok {
			break
		}
		x.request.Searching, x.request.Silent = true, s.silent
		err := x.consult(ctx, peer)
		if err == nil && x.reply.Outcome.Final() {
			if x.reply.Route != nil && x.reply.Outcome != protocol.Unknown {
				x.client.routes.learn(x.reply.Route)
			}
			return true, nil
		}
		if err := x.note(s, peer, err); err != nil {
			return false, err
		}
	}
	return false, nil
}

// locate runs one round of a search for a key's route, and returns that if its primary answered. A
// deadline of zero is the client's timeout.
func (s *search) locate(ctx context.Context, key []byte, deadline time.Time) (*protocol.Route, error) {
	x := s.client.newExchange()
	defer x.release()
	x.request, x.deadline = protocol.Request{Op: protocol.Locate, Key: key}, deadline
	if found, err := x.askAround(ctx, s); !found {
		return nil, err
	}
	return x.reply.Route, nil
}

// consult tries a node that may well be the wrong one. A write goes only to a node that has just
// answered for its key: sent to one that had died, its outcome would be unknown for no good reason.
func (x *exchange) consult(ctx context.Context, peer wire.Peer) error {
	if write := x.request; write.Op.Writes() {
		x.request = protocol.Request{Op: protocol.Locate, Key: write.Key, Searching: true, Silent: write.Silent}
		err := x.try(ctx, peer)
		x.request = write
		if err != nil {
			return fmt.Errorf("%w: %w", transport.ErrNotSent, err)
		}
		if !x.reply.Outcome.Final() {
			return nil
		}
	}
	return x.try(ctx, peer)
}

// note tells the search how a try ended short of a final outcome. It returns an error if the
// request must not be sent again.
func (x *exchange) note(s *search, peer wire.Peer, err error) error {
	switch {
	case err == nil:
		s.heard(peer, &x.reply)
	case errors.Is(err, transport.ErrRejected):
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	case x.request.Op.Writes() && !errors.Is(err, transport.ErrNotSent):
		return unknownOutcome(fmt.Errorf("no reply from %s: %w", peer, err))
	case errors.Is(err, transport.ErrBusy):
		s.heard(peer, &protocol.Reply{Outcome: protocol.Overloaded})
	case errors.Is(err, errTimeout), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		s.asked = append(s.asked, peer) // we ran out of time, which is not its fault
	default:
		s.failed(peer, err)
	}
	return nil
}

// explain says why the search found no primary, and what to do.
func (s *search) explain() string {
	switch {
	case s.otherRing != nil && !s.met:
		return "the ring has gone and another answers in its place; dial again to use that one (" + s.otherRing.Error() + ")"
	case s.overloaded:
		return "the key's primary has more requests waiting than its limit; try again with less load"
	case len(s.awaited) > 0:
		return "the key waits for " + listPeers(s.awaited) + recoverAdvice
	case len(s.holders) > 0:
		return "none of " + listPeers(s.holders) + " serves the key, and it waits for nodes that held it" + recoverAdvice
	default:
		return "the nodes that hold the key cannot be found" + recoverAdvice
	}
}

const recoverAdvice = "; bring them back or, if they are gone for good, run `dhtnode recover`"

func listPeers(peers []wire.Peer) string {
	names := make([]string, len(peers))
	for i, p := range peers {
		names[i] = name(p)
	}
	return strings.Join(names, ", ")
}

// name describes a node, or a seed, which has no identity.
func name(p wire.Peer) string {
	if p.ID == 0 {
		return p.Addr
	}
	return p.String()
}
