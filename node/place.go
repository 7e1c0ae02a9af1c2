package node

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Nodes that join together would all choose the same points. So each asks the owner of point zero,
// which chooses for one after another. That node is only a meeting place: it keeps nothing for more
// than a few seconds, and a joiner can do without it.
const (
	maxWaitingJoiners = 256
	reserveTimeout    = 30 * time.Second
	// reserveSilence is how long that node may seem dead. A crowd on one machine starves it.
	reserveSilence = 5 * time.Second
	// reservedFor is how long points are kept for a joiner that is not yet seen on them.
	reservedFor = 30 * time.Second
	// crowdFor is how long a survey serves for further joiners.
	crowdFor = 10 * time.Second
	// largeFor is how long a ring that was too large to survey is taken to stay so.
	largeFor = time.Minute
)

// A placer is a node's part in choosing and moving positions.
type placer struct {
	joiners chan asked[protocol.Reserve]
	shifts  chan asked[protocol.Shift]
	lookDue chan struct{}
	// vouched means that this node's points were reserved by one that will see to the ring afterwards.
	vouched  bool
	reserved []reservation // under the engine's lock
	stored   identity      // as the data directory had it before any move
	shifting atomic.Bool
}

type asked[T any] struct {
	call   *T
	caller protocol.Caller
}

type reservation struct {
	placement.Node
	until time.Time
}

func newPlacer() placer {
	return placer{
		joiners: make(chan asked[protocol.Reserve], maxWaitingJoiners),
		shifts:  make(chan asked[protocol.Shift], 1),
		lookDue: make(chan struct{}, 1),
	}
}

// startBalancing starts the worker that keeps the ring even. It runs under the engine's lock.
func (n *Node) startBalancing(c *core.Core, stored identity) {
	n.placer.stored = stored
	if !n.placer.vouched {
		c.Reconsider()
	}
	n.workers.Go(func() { n.balance(stored.settings) })
}

// wake tells that worker that a look is due.
func (p *placer) wake() { offer(p.lookDue, struct{}{}) }

// offer sends without waiting, and reports whether there was room.
func offer[T any](queue chan<- T, item T) bool {
	select {
	case queue <- item:
		return true
	default:
		return false
	}
}

// choosePositions settles n.identity.points for a new node. A founder's seed is zero. If the ring
// gives no help the random points stand, since joiners in the same plight would choose alike.
func (n *Node) choosePositions(ctx context.Context, seed protocol.Greeting) error {
	id := &n.identity
	if id.fixed {
		return nil
	}
	if seed.Settings.RingID == 0 {
		id.points = placement.Spaced(len(id.points))
		return nil
	}
	var first protocol.Footprint
	switch reply := n.reserve(ctx, seed); {
	case len(reply.Points) == len(id.points):
		id.points, n.placer.vouched = reply.Points, true
	case reply.Large && n.ask(ctx, greetTimeout, seed.Node, &protocol.Measure{}, &first) == nil && first.Weight > 0:
		joiner := placement.Node{ID: uint64(n.ID()), Weight: id.weight, Zone: id.zone}
		id.points = n.survey(ctx, seed.Settings.Replicas, &first).Join(joiner, len(id.points))
	default:
		n.cfg.Log.Info().Msg("no node helped to choose positions: standing on random ones, until rebalancing moves them")
	}
	return ctx.Err()
}

// reserve returns the answer of the owner of point zero, or an empty one.
func (n *Node) reserve(ctx context.Context, seed protocol.Greeting) protocol.Reservation {
	ctx, cancel := context.WithTimeout(ctx, reserveTimeout)
	defer cancel()
	var walk protocol.Walk
	if err := n.askPatiently(ctx, seed.Node, &protocol.Lookup{}, &walk); err != nil {
		return protocol.Reservation{}
	}
	if len(walk.Wanted) == 0 {
		walk.Wanted = []wire.Peer{seed.Node} // other joiners may well have the same seed
	}
	n.endpoint.SetGroup(uint64(seed.Settings.RingID)) // so that connections made from here on last
	id := &n.identity
	var reply protocol.Reservation
	call := &protocol.Reserve{Node: n.ID(), Weight: id.weight, Zone: id.zone, Positions: len(id.points)}
	if err := n.askPatiently(ctx, walk.Wanted[0], call, &reply); err != nil {
		return protocol.Reservation{}
	}
	return reply
}

// askPatiently makes one call, and gives up only after reserveSilence without a sign of life.
func (n *Node) askPatiently(ctx context.Context, peer wire.Peer, req wire.Message, reply wire.Body) error {
	link := n.endpoint.Link(peer)
	call, err := link.Start(ctx, req, reply)
	if err != nil {
		return err
	}
	for heard := time.Now(); time.Since(heard) < reserveSilence; {
		if err := call.Wait(ctx); !errors.Is(err, transport.ErrPending) {
			return err
		}
		if !link.Silent() {
			heard = time.Now()
		}
	}
	return protocol.Abandon(call, protocol.ErrSilent)
}

// answerPlacement answers or queues a call about positions. It runs under the engine's lock.
func (n *Node) answerPlacement(c *core.Core, call wire.Message, caller protocol.Caller) {
	switch call := call.(type) {
	case *protocol.Measure:
		caller.Reply(n.footprint(c))
	case *protocol.Reserve:
		if call.Node == 0 || call.Weight == 0 || !offer(n.placer.joiners, asked[protocol.Reserve]{call, caller}) {
			caller.Reply(&protocol.Reservation{})
		}
	case *protocol.Shift:
		n.shiftFor(call, caller)
	}
}

// footprint runs under the engine's lock.
func (n *Node) footprint(c *core.Core) *protocol.Footprint {
	f := c.Footprint()
	f.Steady = f.Steady && len(n.placer.pending(nil)) == 0
	return &f
}

// pending returns the reservations that are still needed, and forgets those that have run out or
// whose nodes a survey has found. It runs under the engine's lock.
func (p *placer) pending(found *survey) []reservation {
	p.reserved = slices.DeleteFunc(p.reserved, func(r reservation) bool {
		return time.Now().After(r.until) || found != nil && found.stands(r.ID)
	})
	return slices.Clone(p.reserved)
}

// serveJoiners chooses positions for joiners for as long as the node lives.
func (n *Node) serveJoiners(replicas int) {
	var view placement.View
	var surveyed time.Time
	for {
		var joiner asked[protocol.Reserve]
		select {
		case <-n.life.Done():
			return
		case joiner = <-n.placer.joiners:
		}
		// Joiners that come in a crowd share a survey.
		var crowd bool
		n.engine.do(func(*core.Core) { crowd = len(n.placer.pending(nil)) > 0 })
		if age := time.Since(surveyed); view.Whole() && (!crowd || age > crowdFor) || age > largeFor {
			view, surveyed = n.viewWithJoiners(replicas), time.Now()
		}
		reply := protocol.Reservation{Large: !view.Whole()}
		if view.Whole() && len(view.Nodes) > 0 {
			reply.Points = n.chooseFor(joiner.call, &view)
		}
		joiner.caller.Reply(&reply)
	}
}

// viewWithJoiners surveys the ring as it will be when the joiners that have points stand on them.
func (n *Node) viewWithJoiners(replicas int) placement.View {
	var reserved []reservation
	n.engine.do(func(*core.Core) { reserved = n.placer.pending(nil) })
	s := n.surveyFromHere(replicas)
	for _, r := range reserved {
		if !s.stands(r.ID) {
			s.Nodes = append(without(s.Nodes, r.ID), r.Node)
		}
	}
	return s.View
}

// chooseFor reserves points for a joiner, and adds it to the view.
func (n *Node) chooseFor(call *protocol.Reserve, view *placement.View) (points []ring.Point) {
	joiner := placement.Node{ID: uint64(call.Node), Weight: call.Weight, Zone: call.Zone}
	view.Nodes = without(view.Nodes, joiner.ID)
	joiner.Points = view.Join(joiner, call.Positions)
	n.engine.do(func(c *core.Core) {
		if len(n.placer.reserved) < maxWaitingJoiners {
			points, view.Nodes = joiner.Points, append(view.Nodes, joiner)
			n.placer.reserved = append(n.placer.reserved, reservation{joiner, time.Now().Add(reservedFor)})
			c.Reconsider()
		}
	})
	return points
}

func without(nodes []placement.Node, id uint64) []placement.Node {
	return slices.DeleteFunc(nodes, func(n placement.Node) bool { return n.ID == id })
}
