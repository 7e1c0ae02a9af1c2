package core

import (
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/dht/store"
	"github.com/ringlet-dht/ringlet/node/internal/chord"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Greeting introduces this node. Until it has joined, it is on no ring yet.
func (c *Core) Greeting() protocol.Greeting {
	g := protocol.Greeting{Node: c.env.Self, Neighbours: protocol.AddPeers(nil, c.neighbours...)}
	if c.router.Joined() || c.departure != nil {
		g.Settings = c.cfg.Settings
	}
	return g
}

// Table returns this node's entries, for reading.
func (c *Core) Table() *store.Table { return c.replica.Table() }

// Status describes this node.
func (c *Core) Status() protocol.Status {
	s := c.Outline()
	for i := range s.Arcs {
		s.Arcs[i].Keys = c.Table().Count(s.Arcs[i].Arc)
		s.Keys += s.Arcs[i].Keys
	}
	return s
}

// Outline is Status without the numbers of keys, which take a few hundred entries an arc to count.
func (c *Core) Outline() protocol.Status {
	s := protocol.Status{
		Member: c.lease.Self(), Settings: c.cfg.Settings, Weight: c.cfg.Weight, Zone: c.cfg.Zone, Backend: c.cfg.Backend,
		MaxMemory: c.cfg.MaxMemory, Counters: *c.env.Counters,
		Joined: c.router.Joined(), Leaving: c.departure != nil, Fixed: c.cfg.Fixed, Balancing: c.footing.due || c.footing.looking,
		Standing: c.lease.Standing(), Arcs: c.custody.Status(), Era: c.custody.HighestEra(), Memory: c.Table().Bytes(),
	}
	table := c.router.Table()
	for _, p := range table.Positions {
		predecessor := protocol.Position{Point: p.Predecessor.Point, Peer: p.Predecessor.Peer}
		s.Positions = append(s.Positions, protocol.Pointers{Point: p.Point, Predecessor: predecessor, Successors: positions(p.Successors)})
	}
	s.Fingers = positions(table.Fingers)
	return s
}

func positions(entries []chord.Entry) []protocol.Position {
	out := make([]protocol.Position, len(entries))
	for i, e := range entries {
		out[i] = protocol.Position{Point: e.Point, Peer: e.Peer}
	}
	return out
}

// Walk looks a point up, and answers with the way that it took.
func (c *Core) Walk(req *protocol.Lookup, caller protocol.Caller) {
	c.busy = true
	c.lookup(req.Point, func(route chord.Route, err error) {
		walk := protocol.Walk{Wanted: nodePeers(route.Wanted)}
		if err != nil {
			walk.Problem = err.Error()
		}
		for _, hop := range route.Path {
			via := protocol.ViaSuccessor
			if hop.Finger {
				via = protocol.ViaFinger
			}
			walk.Path = append(walk.Path, protocol.Hop{Peer: hop.Peer, Via: via})
		}
		caller.Reply(&walk)
	})
}

func (c *Core) lookup(p ring.Point, done func(chord.Route, error)) {
	c.router.Lookup(p, c.cfg.Settings.Replicas, func(route chord.Route, err error) {
		if err == nil {
			c.env.Counters.Lookups++
			c.env.Counters.Hops += uint64(len(route.Path))
		}
		done(route, err)
	})
}

// Restart carries out an operator's recover on this node.
func (c *Core) Restart(req *protocol.Restart, caller protocol.Caller) {
	if len(req.Arcs) > 0 && !c.router.Joined() && c.departure == nil { // those that it was joining have gone
		c.router.Found()
	}
	restart := func() {
		c.custody.Restart(req.Arcs, req.AboveEra)
		caller.Reply(&protocol.Result{})
	}
	if !c.lease.Lapsed() {
		restart()
		return
	}
	c.env.Log.Warn().Msg("recover: giving up on this node's jury and going on as a new incarnation")
	c.lease.Reincarnate(restart)
}

// ServesItsOwn reports whether this node holds its lease and serves every arc that routing gives it.
func (c *Core) ServesItsOwn() bool {
	for _, p := range c.router.Points() {
		if route, ok := c.router.Wanted(p, 1); ok && !c.replica.ServingAll(route.Arc) {
			return false
		}
	}
	return !c.lease.Lapsed()
}

// Neighbours returns the nodes that follow this one's positions.
func (c *Core) Neighbours() []wire.Peer { return c.neighbours }
