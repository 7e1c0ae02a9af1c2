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

const (
	firstSeedPause = 20 * time.Millisecond
	maxSeedPause   = 500 * time.Millisecond
	// newReasonAfter is how long a further reason to wait must last to be worth a line in the log.
	newReasonAfter = 5 * time.Second
)

// findRing returns the greeting of a node that is on a ring and can reach this one, or a zero one
// if this node is to found the ring.
func (n *Node) findRing(ctx context.Context) (protocol.Greeting, error) {
	if len(n.cfg.Seeds) == 0 {
		return protocol.Greeting{}, n.locate(ctx)
	}
	wait, candidate := waitLog{since: time.Now()}, false
	for rest := firstSeedPause; ; rest = min(2*rest, maxSeedPause) {
		r := n.canvassAll(ctx, candidate)
		seed, err := n.conclude(ctx, r)
		if err == nil || errors.Is(err, ErrConfig) {
			return seed, err
		}
		candidate = r.listed() && !slices.ContainsFunc(r.all(), answer.onRing)
		if ctx.Err() == nil || wait.reason == nil {
			n.withCandidacy(func(c *candidacy) { c.waitsOn = err })
			if wait.isNews(err) {
				n.cfg.Log.Warn().Strs("seeds", n.cfg.Seeds).AnErr("cause", err).Msg("waiting for a seed that is on a ring")
			}
		}
		if !pause(ctx, rest) {
			return protocol.Greeting{}, fmt.Errorf("no ring found at %v: %w: %w", n.cfg.Seeds, wait.reason, ctx.Err())
		}
	}
}

// conclude is findRing for one round. Its error is a reason to wait, unless it wraps ErrConfig.
func (n *Node) conclude(ctx context.Context, r *round) (none protocol.Greeting, err error) {
	members, err := r.members()
	if len(members) > 0 || err != nil {
		n.withCandidacy(func(c *candidacy) { c.stage = protocol.Entering })
		if err != nil {
			return none, err
		}
		return n.chooseMember(ctx, members)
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
		n.withCandidacy(func(c *candidacy) { c.stage = protocol.Waiting })
	} else if err := n.locateOffLoopback(ctx, r.addresses()); err != nil {
		return none, err
	}
	if err := r.obstacle(n.cfg.Expect); err != nil {
		return none, err
	}
	return none, n.claimFounding()
}

// chooseMember returns one through which to join.
func (n *Node) chooseMember(ctx context.Context, members []protocol.Greeting) (none protocol.Greeting, err error) {
	if err := n.cfg.agrees(members[0].Settings); err != nil {
		return none, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	peers, addrs := make([]wire.Peer, len(members)), make([]string, len(members))
	for i, m := range members {
		peers[i], addrs[i] = m.Node, m.Node.Addr
	}
	if err := n.locate(ctx, addrs...); err != nil {
		return none, err
	}
	i, err := n.checkAddress(ctx, peers)
	return members[i], err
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

// A waitLog picks the reasons to wait that are worth telling: each kind once, if it lasts.
type waitLog struct {
	reason error
	since  time.Time // when that kind of reason began, or for the first to be told, the wait
	told   []error
}

func (w *waitLog) isNews(reason error) bool {
	kind, after := kindOfWait(reason), maxSeedPause
	if len(w.told) > 0 {
		if after = newReasonAfter; !errors.Is(kindOfWait(w.reason), kind) {
			w.since = time.Now()
		}
	}
	if w.reason = reason; time.Since(w.since) <= after || slices.Contains(w.told, kind) {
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
