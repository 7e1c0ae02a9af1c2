package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/balance"
)

// ringGoneAfter is how long a joiner looks for any node of its ring before it starts again.
const ringGoneAfter = 10 * time.Second

// errRingGone means that every known node of a ring went away while this one was joining it.
var errRingGone = errors.New("the ring went away before this node had joined it")

// enterRing founds a ring or joins one, and returns when the node has its place.
func (n *Node) enterRing(ctx context.Context) error {
	switch seed, err := n.seeker.Find(ctx); {
	case err != nil:
		return err
	case seed.Settings.RingID == 0:
		return n.found()
	default:
		return n.join(ctx, seed)
	}
}

func (n *Node) found() error {
	settings := n.cfg.founds()
	n.endpoint.SetGroup(uint64(settings.RingID))
	if id := &n.identity; !id.fixed {
		id.points = placement.Spaced(len(id.points))
	}
	c := n.newCore(settings)
	joined, err := n.run(c, settings, c.Found)
	if err != nil {
		return err
	}
	select {
	case <-joined:
	case <-n.life.Done():
	}
	if err := n.stoppedEarly(); err != nil {
		return err
	}
	n.started(settings).Msg("founded a ring")
	return nil
}

func (n *Node) join(ctx context.Context, seed protocol.Greeting) error {
	settings := seed.Settings
	n.endpoint.SetGroup(uint64(settings.RingID))
	reserved := n.choosePositions(ctx, seed)
	if ctx.Err() != nil {
		return noPlace(seed, ctx.Err())
	}
	c := n.newCore(settings)
	joined, err := n.run(c, settings, func() {
		if c.Join(seed.Node); !reserved {
			c.Reconsider()
		}
	})
	if err != nil {
		return err
	}
	if err := n.awaitPlace(ctx, joined, seed); err != nil {
		return err
	}
	n.awaitWelcome(ctx, settings.Lease)
	if err := n.stoppedEarly(); err != nil {
		return err
	}
	n.started(settings).Str("through", seed.Node.Addr).Msg("joined the ring")
	return nil
}

// choosePositions settles a joiner's points, and reports whether another node has reserved them. If
// the ring gives no help the random points stand, since joiners in the same plight would choose alike.
func (n *Node) choosePositions(ctx context.Context, seed protocol.Greeting) (reserved bool) {
	id := &n.identity
	if id.fixed {
		return false
	}
	points, reserved := balance.Choose(ctx, n.endpoint, seed, &protocol.Reserve{Node: n.ID(), Weight: id.weight, Zone: id.zone, Positions: len(id.points)})
	if points != nil {
		id.points = points
	} else if ctx.Err() == nil {
		n.cfg.Log.Info().Msg("no node helped to choose positions: standing on random ones, until rebalancing moves them")
	}
	return reserved
}

// awaitPlace waits for the core to join, and turns to other seeds if the first has gone.
func (n *Node) awaitPlace(ctx context.Context, joined <-chan struct{}, seed protocol.Greeting) error {
	const slowAfter = 5 // turns
	for turn, lastSeen := 1, time.Now(); ; turn++ {
		select {
		case <-joined:
			return nil
		case <-n.life.Done():
			return n.stoppedEarly()
		case <-ctx.Done():
			return noPlace(seed, ctx.Err())
		case <-time.After(time.Second):
		}
		if turn == slowAfter {
			n.cfg.Log.Warn().Str("through", seed.Node.Addr).Msg("still joining: a node of the ring does not answer; check that UDP passes between all nodes")
		}
		if time.Since(lastSeen) > ringGoneAfter+seed.Settings.Lease {
			n.cfg.Log.Warn().Stringer("ring", seed.Settings.RingID).Msg(errRingGone.Error() + ": asking the seeds again")
			return errRingGone
		}
		for _, member := range n.seeker.Members(ctx, seed.Settings.RingID, seed.Node.Addr) {
			lastSeen = time.Now()
			(*router)(n).Meet(member)
		}
	}
}

func noPlace(seed protocol.Greeting, cause error) error {
	return fmt.Errorf("could not find a place on the ring of %s: %w", seed.Node, cause)
}

// awaitWelcome waits, for a while, until the nodes of a small ring have heard of this one.
func (n *Node) awaitWelcome(ctx context.Context, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(n.life, cancel)()
	n.seeker.AwaitWelcome(ctx, (*router)(n))
}

// stoppedEarly says why a node has stopped before Start could return it, if it has.
func (n *Node) stoppedEarly() error {
	if !n.stopping.Load() {
		return nil
	}
	return cmp.Or(n.Err(), errors.New("the node was told to leave while it was starting, and has left"))
}
