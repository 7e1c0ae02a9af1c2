package node

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	greetTimeout = 2 * time.Second
	// resolveTimeout outlasts a resolver's move to its second server.
	resolveTimeout = 8 * time.Second
	// dissentGrace is how long the other seeds have to name another ring, once one has named its own.
	dissentGrace = 100 * time.Millisecond
	// seedInterval is how often a node on a ring meets one of its seeds again, which merges the
	// sides of a partition that has healed.
	seedInterval = 5 * time.Second
)

// An answer is what came of canvassing one address.
type answer struct {
	asked string         // host:port, as it was given
	at    netip.AddrPort // one of its addresses; zero if it has none
	protocol.Stance
	err error
}

func (a answer) onRing() bool { return a.err == nil && a.Stage == protocol.OnRing }

// canvass asks every address of every name at once. It stops soon after one is found on a ring.
func (n *Node) canvass(ctx context.Context, addrs []string, call protocol.Canvass) (answers []answer) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var lock sync.Mutex
	var enough *time.Timer
	note := func(a answer) {
		lock.Lock()
		defer lock.Unlock()
		if answers = append(answers, a); a.onRing() && enough == nil {
			enough = time.AfterFunc(dissentGrace, cancel)
		}
	}
	n.eachAddress(ctx, addrs, func(asked string, at netip.AddrPort, err error) {
		a := answer{asked: asked, at: at, err: err}
		if err == nil {
			a.err = n.call(ctx, at.String(), &call, &a.Stance)
		}
		note(a)
	})
	if enough != nil {
		enough.Stop()
	}
	return answers
}

// eachAddress resolves addrs afresh, and visits all that they stand for at once. One that does
// not resolve is visited with the error.
func (n *Node) eachAddress(ctx context.Context, addrs []string, visit func(asked string, at netip.AddrPort, err error)) {
	var visits sync.WaitGroup
	defer visits.Wait()
	for _, addr := range addrs {
		visits.Go(func() {
			found, err := n.resolve(ctx, addr)
			if err != nil {
				visit(addr, netip.AddrPort{}, err)
			}
			for _, at := range found {
				visits.Go(func() { visit(addr, at, nil) })
			}
		})
	}
}

func (n *Node) resolve(ctx context.Context, addr string) ([]netip.AddrPort, error) {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	return n.endpoint.Resolve(ctx, addr)
}

// call makes one call to whoever is at addr.
func (n *Node) call(ctx context.Context, addr string, req wire.Message, reply wire.Body) error {
	return callWithin(ctx, greetTimeout, n.endpoint, wire.Peer{Addr: addr}, req, reply)
}

// callWithin makes one call, and leaves out of its error what only a request's caller needs.
func callWithin(ctx context.Context, limit time.Duration, from *transport.Endpoint, to wire.Peer, req wire.Message, reply wire.Body) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	link := from.Link(to)
	switch err := link.Call(ctx, req, reply); {
	case err != nil && link.Err() != nil:
		return link.Err()
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s: %w", to.Addr, protocol.ErrSilent)
	default:
		return err
	}
}

// meetSeeds keeps trying the seeds, and the nodes remembered from its last run, for as long as the
// node lives: one at a time, but all that are missing just after a restart, when the whole ring
// may be coming back.
func (n *Node) meetSeeds(ringID wire.NodeID) {
	addrs, eagerUntil := slices.Concat(n.cfg.Seeds, n.remembered), time.Now()
	if n.identity.settings.RingID != 0 {
		eagerUntil = eagerUntil.Add(time.Minute)
	}
	for turn := 0; len(addrs) > 0; turn++ {
		if neighbours := n.neighbours(); time.Now().Before(eagerUntil) && len(neighbours) < smallRing {
			if !pause(n.life, maxSeedPause) {
				return
			}
			n.meetMissing(ringID, addrs, neighbours)
		} else if !pause(n.life, seedInterval) {
			return
		} else if found, err := n.resolve(n.life, addrs[turn%len(addrs)]); err == nil {
			n.meet(ringID, found[0]) // a different one each time, of a name with many
		}
	}
}

func (n *Node) meetMissing(ringID wire.NodeID, addrs []string, neighbours []wire.Peer) {
	met := func(addr string) bool {
		return slices.ContainsFunc(neighbours, func(p wire.Peer) bool { return p.Addr == addr })
	}
	n.eachAddress(n.life, slices.DeleteFunc(slices.Clone(addrs), met), func(_ string, at netip.AddrPort, err error) {
		if err == nil && !met(at.String()) {
			n.meet(ringID, at)
		}
	})
}

func (n *Node) meet(ringID wire.NodeID, at netip.AddrPort) {
	var g protocol.Greeting
	if err := n.call(n.life, at.String(), &protocol.Greet{}, &g); err == nil && g.Settings.RingID == ringID && g.Node.ID != n.ID() {
		n.engine.do(func(c *core.Core) { c.Meet(g.Node) })
	}
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
