package bootstrap

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/wait"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	// meetInterval is how often a node on a ring meets one of its seeds again.
	meetInterval = 5 * time.Second
	// eagerFor is how long after a restart the whole ring may be coming back.
	eagerFor = time.Minute
	// smallRing is the number of neighbours below which a node's neighbours are the whole ring.
	smallRing    = 8
	welcomePause = 5 * time.Millisecond
)

// A Router is the routing of a node that runs on a ring.
type Router interface {
	// Neighbours returns the nodes that follow this one's positions.
	Neighbours() []wire.Peer
	// Meet joins through a node of the same ring that has just answered, or merges with its side.
	Meet(wire.Peer)
}

// Members returns those of a ring's nodes that answer now, among the seeds and one more address.
func (s *Seeker) Members(ctx context.Context, ring wire.NodeID, addr string) (members []wire.Peer) {
	for _, a := range s.canvass(ctx, append([]string{addr}, s.cfg.Seeds...), protocol.Canvass{}) {
		if a.onRing() && a.Settings.RingID == ring {
			members = append(members, a.Node)
		}
	}
	return members
}

// KeepMeeting tries the seeds and some other addresses until ctx ends: one at a time, but all that
// are missing just after a restart.
func (s *Seeker) KeepMeeting(ctx context.Context, router Router, ring wire.NodeID, others []string) {
	meet := func(at netip.AddrPort) {
		var g protocol.Greeting
		err := wait.Call(ctx, s.linkTo(at), inFull(greetTimeout), &protocol.Greet{}, &g)
		if err == nil && g.Settings.RingID == ring && g.Node.ID != s.cfg.Endpoint.Self().ID {
			router.Meet(g.Node)
		}
	}
	addrs, began := slices.Concat(s.cfg.Seeds, others), time.Now()
	for turn := 0; len(addrs) > 0; turn++ {
		if s.cfg.Returning && time.Since(began) < eagerFor && len(router.Neighbours()) < smallRing {
			if !wait.For(ctx, maxPause) {
				return
			}
			s.eachMissing(ctx, addrs, router.Neighbours(), meet)
			continue
		}
		if !wait.For(ctx, meetInterval) {
			return
		}
		if found, err := s.resolve(ctx, addrs[turn%len(addrs)]); err == nil {
			meet(found[0]) // a different one each time, of a name with many
		}
	}
}

// eachMissing visits those of addrs at which there is no neighbour.
func (s *Seeker) eachMissing(ctx context.Context, addrs []string, neighbours []wire.Peer, visit func(netip.AddrPort)) {
	met := func(addr string) bool {
		return slices.ContainsFunc(neighbours, func(p wire.Peer) bool { return p.Addr == addr })
	}
	s.eachAddress(ctx, slices.DeleteFunc(slices.Clone(addrs), met), func(_ string, at netip.AddrPort, err error) {
		if err == nil && !met(at.String()) {
			visit(at)
		}
	})
}

// AwaitWelcome waits until the nodes of a small ring have heard of this one, or until ctx ends.
// Until then, one that is told to stop could take itself for the last, and stop without
// handing its keys over.
func (s *Seeker) AwaitWelcome(ctx context.Context, router Router) {
	for len(router.Neighbours()) == 0 { // routing takes a moment to merge a returning node in
		if !wait.For(ctx, welcomePause) {
			return
		}
	}
	neighbours := router.Neighbours()
	if len(neighbours) >= smallRing {
		return
	}
	var greeters sync.WaitGroup
	defer greeters.Wait()
	for _, peer := range neighbours {
		greeters.Go(func() {
			for !s.welcomed(ctx, peer) && wait.For(ctx, welcomePause) {
			}
		})
	}
}

// welcomed reports whether there is no need or no use in waiting for a peer to hear of this node.
func (s *Seeker) welcomed(ctx context.Context, peer wire.Peer) bool {
	var g protocol.Greeting
	err := protocol.Ask(ctx, s.cfg.Endpoint.Link(peer), &protocol.Greet{}, &g)
	return err != nil || len(g.Neighbours) >= smallRing || protocol.IndexPeer(g.Neighbours, s.cfg.Endpoint.Self().ID) >= 0
}
