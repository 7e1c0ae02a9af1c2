package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport"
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

// rivalMemory is how long a rival that has fallen silent holds a founder back, unless it is a seed.
const rivalMemory = 15 * time.Second

// Why a node neither joins a ring nor founds one.
var (
	errSilentSeed = errors.New("a seed does not answer, and may be on a ring")
	errFewSeeds   = errors.New("fewer seeds answer than are expected")
	errNotListed  = errors.New("no seed is on a ring yet, and this node is not among them, so it founds none")
	errOtherFirst = errors.New("another node is to go first")
	errTwoRings   = errors.New("the seeds are on different rings; name the seeds of one")
)

// A candidacy is the state of a node that has no ring yet. It is under the engine's lock.
type candidacy struct {
	stage   protocol.Stage
	outbid  bool // a lower candidate has canvassed this node during its round
	rivals  []rival
	waitsOn error // for Ready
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

// withCandidacy runs f under the engine's lock.
func (n *Node) withCandidacy(f func(*candidacy)) {
	n.engine.lock()
	defer n.engine.unlock()
	f(&n.candidacy)
}

// answerCanvass runs under the engine's lock.
func (n *Node) answerCanvass(call *protocol.Canvass, caller protocol.Caller) {
	own := &n.candidacy
	stance := protocol.Stance{Greeting: protocol.Greeting{Node: n.endpoint.Self()}, Stage: own.stage}
	switch other := call.Candidate; {
	case n.engine.core != nil:
		stance.Greeting, stance.Stage = n.engine.core.Greeting(), protocol.Entering
		if stance.Settings.RingID != 0 {
			stance.Stage = protocol.OnRing
		}
	case n.identity.settings.RingID != 0 || len(n.cfg.Seeds) == 0: // bound for a ring from its first instant
		stance.Stage = protocol.Entering
	case other.ID != 0 && other.ID != n.ID():
		stance.Rivals = own.recent()
		own.remember(other)
		own.outbid = own.outbid || other.ID < n.ID()
	}
	caller.Reply(&stance)
}

// A round is one canvass of all who may know of a ring.
type round struct {
	self          wire.Peer
	seeds, rivals []answer
}

// canvassAll makes a round. Only one that is made as a candidate can lead to founding a ring.
func (n *Node) canvassAll(ctx context.Context, asCandidate bool) *round {
	r := &round{self: n.endpoint.Self()}
	var call protocol.Canvass
	var rivals []wire.Peer
	if asCandidate {
		call.Candidate = r.self
		n.withCandidacy(func(c *candidacy) { c.stage, c.outbid, rivals = protocol.Candidate, false, c.recent() })
	}
	r.seeds = n.canvass(ctx, n.cfg.Seeds, call)
	r.excuseSilences()
	for asCandidate && !slices.ContainsFunc(r.all(), answer.onRing) && len(r.rivals) < transport.MaxResolved {
		addrs := r.unasked(rivals)
		if len(addrs) == 0 {
			break
		}
		r.rivals = append(r.rivals, n.canvass(ctx, addrs, call)...)
	}
	r.rivals = withoutOtherFamily(r.rivals)
	n.withCandidacy(func(c *candidacy) {
		for _, a := range r.all() {
			if a.err == nil && a.Stage != protocol.Waiting && a.Node.ID != r.self.ID && a.Node.Addr != "" {
				c.remember(a.Node)
			}
		}
	})
	return r
}

func (r *round) all() []answer { return slices.Concat(r.seeds, r.rivals) }

// unasked returns the addresses of the rivals, these and the answers', that the round has yet to ask.
func (r *round) unasked(rivals []wire.Peer) (addrs []string) {
	all, rivals := r.all(), slices.Clone(rivals)
	for _, a := range all {
		rivals = append(rivals, a.Rivals...)
	}
	for _, p := range rivals {
		asked := func(a answer) bool { return a.Node.ID == p.ID || a.asked == p.Addr || a.at.String() == p.Addr }
		if p.ID != r.self.ID && !slices.Contains(addrs, p.Addr) && !slices.ContainsFunc(all, asked) {
			addrs = append(addrs, p.Addr)
		}
	}
	return addrs
}

// excuseSilences finds the seed addresses whose silence hides no other node.
func (r *round) excuseSilences() {
	for i, a := range r.seeds {
		// A port mapping may not work from the inside.
		if own := a.asked == r.self.Addr || a.at.String() == r.self.Addr; own && a.err != nil && !protocol.Incompatible(a.err) {
			r.seeds[i].Node, r.seeds[i].err = r.self, nil
		}
	}
	r.seeds = withoutOtherFamily(r.seeds)
}

// withoutOtherFamily drops a name's addresses in an IP family in which nothing answers, if
// something does in the other. They are most likely the same hosts.
func withoutOtherFamily(answers []answer) []answer {
	answersIn := func(name string, ipv6 bool) bool {
		return slices.ContainsFunc(answers, func(a answer) bool { return a.err == nil && a.asked == name && a.at.Addr().Is6() == ipv6 })
	}
	return slices.DeleteFunc(slices.Clone(answers), func(a answer) bool {
		ipv6 := a.at.Addr().Is6()
		return a.err != nil && !answersIn(a.asked, ipv6) && answersIn(a.asked, !ipv6)
	})
}

// members returns the greetings of the nodes that are on a ring, which must all be the same one.
func (r *round) members() (members []protocol.Greeting, err error) {
	for _, a := range r.all() {
		if !a.onRing() {
			continue
		}
		if members = append(members, a.Greeting); a.Settings.RingID != members[0].Settings.RingID {
			return nil, fmt.Errorf("%w: %s is on %s, and %s on %s", errTwoRings,
				members[0].Node.Addr, members[0].Settings.RingID, a.Node.Addr, a.Settings.RingID)
		}
	}
	return members, nil
}

// listed reports whether the node is among its own seeds.
func (r *round) listed() bool {
	return slices.ContainsFunc(r.seeds, func(a answer) bool { return a.err == nil && a.Node.ID == r.self.ID })
}

// obstacle says why a round that found no ring does not allow founding one, or returns nil.
func (r *round) obstacle(expect int) error {
	all := r.all()
	if i := slices.IndexFunc(all, func(a answer) bool { return a.Stage == protocol.Entering && a.Node.ID != r.self.ID }); i >= 0 {
		return fmt.Errorf("%w: %s knows of a ring, but is not on it yet", errOtherFirst, all[i].at)
	}
	if i := slices.IndexFunc(all, func(a answer) bool { return a.err != nil }); i >= 0 {
		return fmt.Errorf("%w: %w", errSilentSeed, all[i].err)
	}
	if !r.listed() {
		return errNotListed
	}
	seeds := map[wire.NodeID]bool{}
	for _, a := range r.seeds {
		seeds[a.Node.ID] = true
	}
	if len(seeds) < expect {
		return fmt.Errorf("%w: %d of %d", errFewSeeds, len(seeds), expect)
	}
	for _, a := range all {
		if a.Stage == protocol.Candidate && a.Node.ID < r.self.ID {
			return fmt.Errorf("%w: %s has a lower identity, and its log says what it waits for", errOtherFirst, a.at)
		}
	}
	return nil
}

// claimFounding commits the node to founding a ring, unless it was outbid during its round.
func (n *Node) claimFounding() (err error) {
	n.withCandidacy(func(c *candidacy) {
		if c.stage != protocol.Candidate || c.outbid {
			err = errOtherFirst
		} else {
			c.stage = protocol.Entering
		}
	})
	return err
}
