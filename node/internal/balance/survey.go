package balance

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/node/internal/wait"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A survey is what the nodes of a ring, or a sample of them, said of where they stand.
type survey struct {
	placement.View
	answers  map[uint64]*protocol.Footprint
	peers    map[uint64]wire.Peer
	complete bool // every node that was asked answered
}

// survey surveys the ring that this node is on, and finds nothing once it has stopped.
func (b *Balancer) survey(ctx context.Context) *survey {
	var first *protocol.Footprint
	if !b.cfg.Do(func(c *core.Core) { first = b.footprint(c) }) {
		return new(survey)
	}
	s := surveyFrom(first, b.cfg.Settings.Replicas, func(peer wire.Peer) *protocol.Footprint {
		var suspect bool
		if b.cfg.Do(func(c *core.Core) { suspect = c.Suspects(peer.ID) }); suspect {
			return nil
		}
		return measure(ctx, b.cfg.Endpoint, peer)
	})
	b.cfg.Do(func(c *core.Core) {
		b.reserved.forget(func(id uint64) bool { return s.stands(id) || c.Judged(wire.NodeID(id)) })
	})
	return s
}

// surveyFrom spreads out from one node's answer.
func surveyFrom(first *protocol.Footprint, replicas int, measure func(wire.Peer) *protocol.Footprint) *survey {
	s := &survey{answers: map[uint64]*protocol.Footprint{}, peers: map[uint64]wire.Peer{}, complete: true}
	s.note(first)
	random := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	s.View = placement.Survey(replicas, first.Report, random, func(ids []uint64) (reports []placement.Report) {
		answers := make([]*protocol.Footprint, len(ids))
		var askers sync.WaitGroup
		for i, id := range ids {
			askers.Go(func() { answers[i] = measure(s.peers[id]) })
		}
		askers.Wait()
		for _, f := range answers {
			if f == nil {
				s.complete = false
				continue
			}
			s.note(f)
			reports = append(reports, f.Report)
		}
		return reports
	})
	return s
}

func (s *survey) note(f *protocol.Footprint) {
	s.answers[f.ID] = f
	for _, p := range f.Peers {
		if id := uint64(p.ID); s.answers[id] == nil || s.peers[id].ID == 0 {
			s.peers[id] = p
		}
	}
}

// measure asks another node where it stands, and returns nil if it does not say.
func measure(ctx context.Context, from *transport.Endpoint, peer wire.Peer) *protocol.Footprint {
	if peer.ID == 0 || peer.ID == from.Self().ID {
		return nil
	}
	var f protocol.Footprint
	err := wait.Call(ctx, from.Link(peer), wait.Limits{Total: callTimeout}, &protocol.Measure{}, &f)
	if err != nil || f.ID != uint64(peer.ID) || f.Weight == 0 {
		return nil
	}
	return &f
}

// stands reports whether a node said that it is on the ring.
func (s *survey) stands(id uint64) bool { return s.answers[id] != nil && len(s.answers[id].Points) > 0 }

// some reports whether any node's answer passes a test.
func (s *survey) some(test func(*protocol.Footprint) bool) bool {
	for _, f := range s.answers {
		if test(f) {
			return true
		}
	}
	return false
}

// steady reports whether all is at rest: no node is busy, and each holds just what its positions
// give it. So the last move is over, and the answers belong together.
func (s *survey) steady() bool {
	const rounding = 1e-9
	if s.some(func(f *protocol.Footprint) bool { return !f.Steady }) {
		return false
	}
	for i, share := range s.Shares() {
		if said := s.Nodes[i].Load; math.Abs(said.Primary-share.Load.Primary)+math.Abs(said.Copies-share.Load.Copies) > rounding {
			return false
		}
	}
	return true
}
