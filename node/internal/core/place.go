package core

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/custody"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/node/internal/lease"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	// restartPeriods is how many lease periods a node with a disk has to come back from a crash
	// before positions move. Its copies are made again without waiting.
	restartPeriods = 5
	// movesPerPeriod bounds how often one node moves a position.
	movesPerPeriod = 4
)

// A footing is what a node knows of whether positions should move.
//
// A ring becomes uneven only when a node comes or goes. One that comes has the ring looked at, and
// one that goes leaves its arcs to others. So it is enough to look when our own arcs have grown.
type footing struct {
	zones map[wire.NodeID]string // of neighbours and jurors
	share float64                // of the ring that routing gives us; zero until that is known

	due, looking bool
	moving       bool
	stillUntil   time.Duration                 // no position should move before then
	movedAt      time.Duration                 // when one of ours last did
	away         map[wire.NodeID]time.Duration // neighbours that mean to return, and by when
}

// rerouted follows a change of routing, while c.neighbours are still the old ones.
func (c *Core) rerouted() {
	f := &c.footing
	for _, p := range c.neighbours {
		if c.lease.Intent(p.ID) == lease.Away {
			f.away[p.ID] = c.env.Now() + custody.AwayFor
		}
	}
	jury := c.lease.Standing().Jury
	maps.DeleteFunc(f.zones, func(id wire.NodeID, _ string) bool { return protocol.IndexPeer(jury, id) < 0 })
	f.zones[c.env.Self.ID] = c.cfg.Zone
	for _, n := range c.router.Neighbours() {
		f.zones[n.ID] = n.Zone
		if !c.lease.Leaving(n.ID) {
			delete(f.away, n.ID)
		}
	}
	if share, known := c.router.Share(); known {
		if f.share != 0 && share > f.share {
			c.Reconsider()
		}
		f.share = share
	}
}

// tickFooting stops expecting the nodes that have been away for too long.
func (c *Core) tickFooting(now time.Duration) {
	away := c.footing.away
	expected := len(away)
	if maps.DeleteFunc(away, func(_ wire.NodeID, until time.Duration) bool { return now >= until }); len(away) < expected {
		c.Reconsider()
	}
}

// awaitRestart holds positions still for nodes that may be starting again. Others are taken to
// have disks if this node has one.
func (c *Core) awaitRestart() {
	if _, forgets := c.env.Disk.(host.NoDisk); !forgets {
		c.footing.stillUntil = c.env.Now() + restartPeriods*c.env.Period
	}
}

func (l *links) ZoneOf(id wire.NodeID) (zone string, known bool) {
	zone, known = l.footing.zones[id]
	return zone, known
}

// Reconsider has the node's owner look whether the ring is even, if it is one that does.
func (c *Core) Reconsider() {
	if c.cfg.LookDue != nil {
		c.footing.due = true
		c.cfg.LookDue()
	}
}

// BeginLook begins a look if one is due and could be of use now, and then EndLook must follow.
// Otherwise it reports whether one is due.
func (c *Core) BeginLook() (began, due bool) {
	f := &c.footing
	if f.looking = f.due && c.steady(c.custody.Status()); f.looking {
		f.due = false
	}
	return f.looking, f.due
}

// EndLook ends a look, and reports whether another is due, as it is after one that was not final.
func (c *Core) EndLook(final bool) (due bool) {
	f := &c.footing
	f.looking, f.due = false, f.due || !final
	return f.due
}

// steady reports whether this node has its place, and nothing to repair, hand over or wait for.
func (c *Core) steady(arcs []protocol.ArcStatus) bool {
	return c.router.Joined() && c.departure == nil && !c.footing.moving && c.env.Now() >= c.footing.stillUntil &&
		c.lease.Held() && c.ServesItsOwn() &&
		!slices.ContainsFunc(arcs, func(a protocol.ArcStatus) bool { return a.Move != "" || len(a.Awaited) > 0 || !a.Role.Holds() })
}

// Footprint says where this node stands, for a survey.
func (c *Core) Footprint() protocol.Footprint {
	arcs := c.custody.Status()
	f := protocol.Footprint{Steady: c.steady(arcs), Due: c.footing.due, Expecting: len(c.footing.away) > 0}
	f.Node = placement.Node{ID: uint64(c.env.Self.ID), Weight: c.cfg.Weight, Zone: c.cfg.Zone, Fixed: c.cfg.Fixed}
	if c.router.Joined() {
		f.Points = c.router.Points()
	}
	for _, a := range arcs {
		if a.Role == protocol.Primary {
			f.Load.Primary += a.Share()
		}
		if a.Role.Holds() {
			f.Load.Copies += a.Share()
		}
	}
	named := map[wire.NodeID]bool{}
	for _, entries := range c.router.Stretches() {
		stretch := make([]ring.Position, len(entries))
		for i, e := range entries {
			stretch[i] = ring.Position{Point: e.Point, Node: uint64(e.ID), Zone: e.Zone}
			if !named[e.ID] {
				named[e.ID], f.Peers = true, append(f.Peers, e.Peer)
			}
		}
		f.Around = append(f.Around, stretch)
	}
	return f
}

// Suspects reports whether a node has stopped answering this one.
func (c *Core) Suspects(id wire.NodeID) bool { return c.reach.Suspects(id) }

// Judged reports whether this node knows of a verdict on another, in any incarnation.
func (c *Core) Judged(id wire.NodeID) bool {
	return c.lease.HasVerdict(protocol.Member{Peer: wire.Peer{ID: id}, Incarnation: 1})
}

// PointsAfter returns where this node would stand after a move, or why it will not make it now.
func (c *Core) PointsAfter(m placement.Move) ([]ring.Point, error) {
	points := c.router.Points()
	switch f := &c.footing; {
	case c.cfg.Fixed:
		return nil, errors.New("this node's positions were given, and never move")
	case !slices.Contains(points, m.From) || slices.Contains(points, m.To):
		return nil, errors.New("this node does not stand where the move supposes")
	case f.movedAt != 0 && c.env.Now()-f.movedAt < c.env.Period/movesPerPeriod || !c.steady(c.custody.Status()):
		return nil, errors.New("this node is busy")
	}
	return m.Apply(points), nil
}

// Move moves one of this node's positions and calls done. Custody follows, as it does any change of
// routing, so this is safe at any time. The caller sees to it that a restart finds the new point.
func (c *Core) Move(m placement.Move, done func()) {
	f := &c.footing
	f.moving, c.busy = true, true
	c.router.Move(m.From, m.To, func() {
		f.moving, f.movedAt = false, c.env.Now()
		c.env.Log.Info().Stringer("from", m.From).Stringer("to", m.To).Msg("moved a position")
		done()
	})
}
