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
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// maxBackoff is the longest pause between two rounds of a search.
const maxBackoff = 40 * time.Millisecond

// A search finds a key's primary when the client's route is missing or wrong. It goes in rounds.
// A round asks each node once: the known holders, those whom they name, and then any node at all.
type search struct {
	client  *Client
	holders []wire.Peer // as last heard
	round   int

	queue    []wire.Peer
	asked    []wire.Peer
	answered bool // somebody did, in this round
	widened  bool // the queue has had the client's contacts added

	silent     wire.NodeID // the first node of this round that did not answer
	awaited    []wire.Peer
	overloaded bool
	otherRing  error
}

func newSearch(c *Client, holders []wire.Peer) *search {
	s := &search{client: c, holders: holders}
	s.plan()
	return s
}

func (s *search) plan() { s.queue = append(s.queue[:0], s.holders...) }

// next returns the next node to ask, or the zero Peer when the round is over.
func (s *search) next() wire.Peer {
	for {
		for len(s.queue) > 0 {
			peer := s.queue[0]
			s.queue = s.queue[1:]
			if !slices.Contains(s.asked, peer) {
				return peer
			}
		}
		if s.widened || s.answered && s.round == 0 {
			return wire.Peer{}
		}
		s.widened, s.queue = true, s.client.contacts()
		if s.answered { // those who did may be cut off from the rest: get one more opinion
			s.queue = s.queue[rand.IntN(len(s.queue)):][:1]
		}
	}
}

func (s *search) failed(peer wire.Peer, err error) {
	s.asked = append(s.asked, peer)
	if errors.Is(err, transport.ErrOtherGroup) {
		s.otherRing = fmt.Errorf("another ring now answers at %s: dial again to use that one", peer.Addr)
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
	s.overloaded = reply.Outcome == protocol.Overloaded
	if reply.Route == nil || len(reply.Route.Holders) == 0 {
		return
	}
	if s.widened {
		s.queue = nil // one contact that knows something is enough
	}
	s.answered, s.holders = true, reply.Route.Holders
	s.queue = slices.Concat(s.holders, s.queue)
	s.awaited = protocol.AddPeers(s.awaited, reply.Route.Awaited...)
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
		pause := min(time.Millisecond<<min(s.round, 6), maxBackoff)
		if err := sleep(ctx, min(pause, x.timeLeft())); err != nil {
			return fmt.Errorf("%w: %s: %w", ErrUnavailable, s.explain(), err)
		}
		if x.timeLeft() <= 0 {
			return fmt.Errorf("%w: %s", ErrUnavailable, s.explain())
		}
		s.round++
		s.asked, s.answered, s.widened, s.silent = s.asked[:0], false, false, 0
		if known := x.client.routes.holders(ring.Hash(x.request.Key)); len(s.holders) == 0 {
			s.holders = known
		}
		s.plan()
	}
}

// askAround runs the rest of a round, and reports whether it came to a final outcome.
func (x *exchange) askAround(ctx context.Context, s *search) (found bool, err error) {
	for peer := s.next(); peer != (wire.Peer{}) && ctx.Err() == nil && x.timeLeft() > 0; peer = s.next() {
		x.request.Searching, x.request.Silent = true, s.silent
		err := x.try(ctx, peer)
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
	case s.otherRing != nil:
		return s.otherRing.Error()
	case s.overloaded:
		return "the key's primary has more requests waiting than its limit; try again with less load"
	case len(s.awaited) > 0:
		return "the key waits for " + listPeers(s.awaited) + recoverAdvice
	case len(s.holders) > 0:
		return "none of " + listPeers(s.holders) + " serves the key, and it waits for nodes that held it" + recoverAdvice
	default:
		return "no node of the ring answered"
	}
}

const recoverAdvice = "; bring them back or, if they are gone for good, run `dhtnode recover`"

func listPeers(peers []wire.Peer) string {
	names := make([]string, len(peers))
	for i, p := range peers {
		names[i] = p.String()
	}
	return strings.Join(names, ", ")
}
