package bootstrap

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/wait"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// dissentGrace is how long the other seeds have to name another ring, once one has named its own.
const dissentGrace = 100 * time.Millisecond

// An answer is what came of canvassing one address.
type answer struct {
	asked string         // host:port, as it was given
	at    netip.AddrPort // one of its addresses; zero if it has none
	protocol.Stance
	err error
}

func (a answer) onRing() bool { return a.err == nil && a.Stage == protocol.OnRing }

// canvass asks every address of every name at once. It stops soon after one is found on a ring.
func (s *Seeker) canvass(ctx context.Context, addrs []string, call protocol.Canvass) (answers []answer) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var lock sync.Mutex
	var enough *time.Timer
	s.eachAddress(ctx, addrs, func(asked string, at netip.AddrPort, err error) {
		a := answer{asked: asked, at: at, err: err}
		if err == nil {
			a.err = wait.Call(ctx, s.linkTo(at), inFull(greetTimeout), &call, &a.Stance)
		}
		lock.Lock()
		defer lock.Unlock()
		if answers = append(answers, a); a.onRing() && enough == nil {
			enough = time.AfterFunc(dissentGrace, cancel)
		}
	})
	if enough != nil {
		enough.Stop()
	}
	return answers
}

// A round is one canvass of all who may know of a ring.
type round struct {
	self          wire.Peer
	seeds, rivals []answer
}

// canvassAll makes a round. Only one that is made as a candidate can lead to founding a ring.
func (s *Seeker) canvassAll(ctx context.Context, asCandidate bool) *round {
	r := &round{self: s.cfg.Endpoint.Self()}
	var call protocol.Canvass
	var rivals []wire.Peer
	if asCandidate {
		call.Candidate, rivals = r.self, s.stand()
	}
	r.seeds = s.canvass(ctx, s.cfg.Seeds, call)
	r.excuseSilences()
	for asCandidate && !slices.ContainsFunc(r.all(), answer.onRing) && len(r.rivals) < transport.MaxResolved {
		addrs := r.unasked(rivals)
		if len(addrs) == 0 {
			break
		}
		r.rivals = append(r.rivals, s.canvass(ctx, addrs, call)...)
	}
	r.rivals = withoutOtherFamily(r.rivals)
	s.locked(func() {
		for _, a := range r.all() {
			if a.err == nil && a.Stage != protocol.Waiting && a.Node.ID != r.self.ID && a.Node.Addr != "" {
				s.candidacy.remember(a.Node)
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

// addresses returns those of the seeds, this node's own first.
func (r *round) addresses() (addrs []string) {
	for _, a := range r.seeds {
		switch {
		case !a.at.IsValid():
		case a.Node.ID == r.self.ID:
			addrs = slices.Insert(addrs, 0, a.at.String())
		default:
			addrs = append(addrs, a.at.String())
		}
	}
	return addrs
}
