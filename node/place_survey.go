package node

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A survey is what the nodes of a ring, or a sample of them, said of where they stand.
type survey struct {
	placement.View
	answers  map[uint64]*protocol.Footprint
	peers    map[uint64]wire.Peer
	complete bool // every node that was asked answered
}

// surveyFromHere surveys the ring that this node is on, and finds nothing once it has stopped.
func (n *Node) surveyFromHere(replicas int) *survey {
	var first *protocol.Footprint
	if !n.engine.do(func(c *core.Core) { first = n.footprint(c) }) {
		return new(survey)
	}
	s := n.survey(n.life, replicas, first)
	n.engine.do(func(*core.Core) { n.placer.pending(s) })
	return s
}

func (n *Node) survey(ctx context.Context, replicas int, first *protocol.Footprint) *survey {
	s := &survey{answers: map[uint64]*protocol.Footprint{}, peers: map[uint64]wire.Peer{}, complete: true}
	s.note(first)
	random := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	s.View = placement.Survey(replicas, first.Report, random, func(ids []uint64) (reports []placement.Report) {
		answers := make([]*protocol.Footprint, len(ids))
		var askers sync.WaitGroup
		for i, id := range ids {
			askers.Go(func() { answers[i] = n.measure(ctx, s.peers[id]) })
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

// measure asks one node, and returns nil if it does not answer.
func (n *Node) measure(ctx context.Context, peer wire.Peer) *protocol.Footprint {
	hopeless := peer.ID == 0 || peer.ID == n.ID()
	n.engine.do(func(c *core.Core) { hopeless = hopeless || c.Suspects(peer.ID) })
	var f protocol.Footprint
	if hopeless || n.ask(ctx, greetTimeout, peer, &protocol.Measure{}, &f) != nil || f.ID != uint64(peer.ID) || f.Weight == 0 {
		return nil
	}
	return &f
}

// ask makes one call, and gives up at the limit or when the peer falls silent.
func (n *Node) ask(ctx context.Context, limit time.Duration, peer wire.Peer, call wire.Message, reply wire.Body) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return protocol.Ask(ctx, n.endpoint.Link(peer), call, reply)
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
