package bootstrap

import (
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Who founds a ring, when nodes start together and their seed lists may differ.
//
// A node that is among its own seeds is a candidate. It canvasses in rounds: its seeds, the rivals
// that it remembers, and the rivals that those remember. It founds a ring after a round in which
// all of them answered, none knew of a ring or was a candidate with a lower identity, and no such
// candidate canvassed it. Seeing to that last and becoming Entering are one step.
//
// Whoever is canvassed remembers the candidate. So if two candidates have any node in common, the
// later to ask it learns of the other, and canvasses it. The other is then either Entering, or
// lower, or outbid for this round and bound to ask back in its next. They cannot both found.
//
// That holds while each remembers the other. Nodes that are not each other's seeds, and lose touch
// for longer than rivalMemory just then, can found a ring each.

// rivalMemory is how long a rival that has fallen silent holds a founder back, unless it is a seed.
const rivalMemory = 15 * time.Second

// A candidacy is the state of a node that has no ring yet.
type candidacy struct {
	stage  protocol.Stage
	outbid bool // a lower candidate has canvassed this node during its round
	rivals []rival
}

type rival struct {
	wire.Peer
	heardAt time.Time
}

func (c *candidacy) remember(p wire.Peer) {
	c.rivals = slices.DeleteFunc(c.rivals, func(r rival) bool { return r.ID == p.ID || r.Addr == p.Addr })
	c.rivals = append(c.rivals, rival{p, time.Now()})
	c.rivals = c.rivals[max(len(c.rivals)-protocol.MaxPeers, 0):]
}

func (c *candidacy) recent() (peers []wire.Peer) {
	for _, r := range c.rivals {
		if time.Since(r.heardAt) < rivalMemory {
			peers = append(peers, r.Peer)
		}
	}
	return peers
}

// Answer answers a canvass, for a node that has yet to run on a ring.
func (s *Seeker) Answer(call *protocol.Canvass) *protocol.Stance {
	self := s.cfg.Endpoint.Self()
	s.mu.Lock()
	defer s.mu.Unlock()
	own := &s.candidacy
	stance := &protocol.Stance{Greeting: protocol.Greeting{Node: self}, Stage: own.stage}
	if other := call.Candidate; other.ID != 0 && other.ID != self.ID {
		stance.Rivals = own.recent()
		own.remember(other)
		own.outbid = own.outbid || other.ID < self.ID
	}
	return stance
}

// stand begins a round as a candidate, and returns the rivals to ask in it.
func (s *Seeker) stand() []wire.Peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.candidacy.stage, s.candidacy.outbid = protocol.Candidate, false
	return s.candidacy.recent()
}

// claimFounding commits the node to founding a ring, unless it was outbid during its round.
func (s *Seeker) claimFounding() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.candidacy.stage != protocol.Candidate || s.candidacy.outbid {
		return errOtherFirst
	}
	s.candidacy.stage = protocol.Entering
	return nil
}
