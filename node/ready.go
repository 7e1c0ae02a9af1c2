package node

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/node/internal/custody"
	"github.com/ringlet-dht/ringlet/node/internal/wait"
)

const (
	// readyTimeout bounds the lookups that Ready makes while the node is catching up.
	readyTimeout = time.Second
	// strandedAfter is the lease periods of catching up between searches for arcs that nobody serves.
	strandedAfter = 5
)

// ErrNotReady is wrapped by every error of Ready.
var ErrNotReady = errors.New("the node is not ready")

var (
	errStopping  = errors.New("it is stopping")
	errSmallJury = errors.New("its jury is not yet complete")
)

// readiness is what a node knows of its catching up.
type readiness struct {
	caughtUp atomic.Uint64              // one more than the incarnation that has
	stranded atomic.Pointer[[]ring.Arc] // nobody serves them, so waiting for them is no use
}

// Ready returns nil if the node serves and it is safe to stop the next one, and otherwise says why
// not. That takes a place on the ring, a lease, and having caught up since the node started or had
// a verdict: it has held every arc that it is wanted for, except any that nobody serves. What
// happens to other nodes after that does not count, as long as this one keeps its lease.
//
// Once the node has caught up Ready sends no message. Until then it may take a second.
func (n *Node) Ready() error {
	ctx, cancel := context.WithTimeout(context.Background(), readyTimeout)
	defer cancel()
	if err := n.checkReady(ctx); err != nil {
		return fmt.Errorf("%w: %w", ErrNotReady, err)
	}
	return nil
}

func (n *Node) checkReady(ctx context.Context) error {
	behind, err := n.standing()
	if behind == nil {
		return err
	}
	if err := n.holdsWanted(ctx, behind); err != nil {
		return err
	}
	n.readiness.caughtUp.Store(behind.Incarnation + 1)
	return nil
}

// standing says what keeps the node from serving. If nothing does but it may have yet to catch up,
// it returns the node's status.
func (n *Node) standing() (behind *protocol.Status, err error) {
	n.engine.lock()
	defer n.engine.unlock()
	switch c := n.engine.core; {
	case n.closing.Load() || n.stopping.Load():
		return nil, errStopping
	case c == nil:
		return nil, n.seeker.WaitsOn()
	case c.Unfit() != nil || n.readiness.caughtUp.Load() == c.Member().Incarnation+1:
		return nil, c.Unfit()
	case !c.JuryIsFull():
		return nil, errSmallJury
	default:
		return new(c.Outline()), nil
	}
}

// holdsWanted returns nil if the node has its role in every arc that routing wants it for. Those
// arcs run back without a gap from each of its positions, so it is enough to look there, and just
// before each stretch that it holds.
func (n *Node) holdsWanted(ctx context.Context, s *protocol.Status) error {
	var roles ring.Map[protocol.Role]
	held := false
	for _, arc := range s.Arcs {
		if arc.Role == protocol.Primary || arc.Role == protocol.Backup {
			roles.Set(arc.Arc, arc.Role)
			held = true
		}
	}
	// To a node that is cut off from its ring, and holds nothing, every arc looks stranded.
	if stranded := n.readiness.stranded.Load(); stranded != nil && held {
		for _, arc := range *stranded {
			roles.Set(arc, protocol.Primary)
		}
	}
	var points []ring.Point
	for _, position := range s.Positions {
		points = append(points, position.Point)
	}
	for arc, role := range roles.All() {
		if _, before := roles.At(arc.From); *role != "" && *before == "" {
			points = append(points, arc.From)
		}
	}
	for _, p := range points {
		wish, err := n.wish(ctx, p)
		if err != nil {
			return err
		}
		rank := protocol.IndexPeer(wish.Holders, s.ID)
		for arc, role := range roles.Within(wish.Arc) {
			switch {
			case rank >= 0 && *role == "":
				return fmt.Errorf("it is catching up, and waits for a copy of arc %s", arc)
			case rank == 0 && *role != protocol.Primary:
				return fmt.Errorf("it is catching up, and has yet to take over arc %s", arc)
			}
		}
	}
	return nil
}

func (n *Node) wish(ctx context.Context, p ring.Point) (custody.Wish, error) {
	answer := make(chan *custody.Wish, 1)
	running := n.engine.do(func(c *core.Core) {
		c.Wish(p, func(wish custody.Wish, found bool) {
			if found {
				answer <- &wish
			}
			close(answer)
		})
	})
	if !running {
		return custody.Wish{}, errStopping
	}
	select {
	case wish := <-answer:
		if wish != nil {
			return *wish, nil
		}
	case <-ctx.Done():
	}
	return custody.Wish{}, fmt.Errorf("it is catching up, and cannot tell yet who is to hold point %s", p)
}

// watchReadiness notes when the node has caught up, whether or not anybody asks: a first question
// that came during another node's failure would otherwise find every node behind.
func (n *Node) watchReadiness(period time.Duration) {
	for since, rest := time.Now(), period/4; wait.For(n.life, rest); {
		if n.checkReady(n.life) == nil {
			since, rest = time.Now(), period
			n.readiness.stranded.Store(nil)
			continue
		}
		if rest = period / 4; time.Since(since) > strandedAfter*period {
			n.readiness.stranded.Store(n.findStranded())
			since = time.Now()
		}
	}
}

func (n *Node) findStranded() *[]ring.Arc {
	if behind, _ := n.standing(); behind == nil {
		return nil
	}
	plan, err := n.client.PlanRecovery(n.life)
	if err != nil {
		return nil
	}
	arcs := make([]ring.Arc, len(plan.Arcs))
	for i, stranded := range plan.Arcs {
		arcs[i] = stranded.Arc
	}
	return &arcs
}
