package protocol

import (
	"slices"

	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Limits on what is said of placement.
const (
	MaxZone    = 255 // bytes in the name of a zone
	maxStretch = 64  // positions
)

// Measure asks a node where it stands. The reply is a Footprint.
type Measure struct{}

// Kind implements wire.Message.
func (*Measure) Kind() wire.Kind { return KindMeasure }

// Code implements wire.Body.
func (*Measure) Code(*wire.Codec) {}

// A Footprint is a node's answer to a survey. It has no points unless the node is on the ring.
type Footprint struct {
	placement.Report
	Peers     []wire.Peer // the nodes in Around
	Steady    bool        // it has nothing to repair, hand over or wait for
	Due       bool        // it is going to make a survey of its own, and even the ring out
	Expecting bool        // a neighbour has stopped, and means to return
}

// Code implements wire.Body.
func (f *Footprint) Code(c *wire.Codec) {
	wire.Uint(c, &f.ID)
	codeClaim(&f.Weight, &f.Zone, c)
	CodePoints(&f.Points, c)
	c.Bool(&f.Fixed)
	for _, share := range []*float64{&f.Load.Primary, &f.Load.Copies} {
		c.Float(share)
		c.Require(*share >= 0 && *share < 2, "a share is a fraction of the ring")
	}
	wire.List(c, &f.Around, MaxPositions, func(stretch *[]ring.Position, c *wire.Codec) {
		wire.List(c, stretch, maxStretch, func(p *ring.Position, c *wire.Codec) {
			wire.Uint(c, &p.Point)
			wire.Uint(c, &p.Node)
			c.String(&p.Zone, MaxZone)
		})
	})
	wire.List(c, &f.Peers, MaxPositions*maxStretch, (*wire.Peer).Code)
	c.Bool(&f.Steady)
	c.Bool(&f.Due)
	c.Bool(&f.Expecting)
}

// codeClaim passes a node's weight and zone to c.
func codeClaim(weight *float64, zone *string, c *wire.Codec) {
	c.Float(weight)
	c.Require(*weight >= 0 && *weight <= placement.MaxWeight, "an impossible weight")
	c.String(zone, MaxZone)
}

// CodePoints passes a node's points to c.
func CodePoints(points *[]ring.Point, c *wire.Codec) {
	wire.List(c, points, MaxPositions, func(p *ring.Point, c *wire.Codec) { wire.Uint(c, p) })
}

// Reserve asks a node to choose positions for a joiner, and to bear them in mind when it chooses
// for the next. The reply is a Reservation.
type Reserve struct {
	Node      wire.NodeID
	Weight    float64
	Zone      string
	Positions int
}

// Kind implements wire.Message.
func (*Reserve) Kind() wire.Kind { return KindReserve }

// Code implements wire.Body.
func (r *Reserve) Code(c *wire.Codec) {
	wire.Uint(c, &r.Node)
	codeClaim(&r.Weight, &r.Zone, c)
	wire.Int(c, &r.Positions)
	c.Require(r.Positions >= 0 && r.Positions <= MaxPositions, "an impossible number of positions")
}

// A Reservation has the joiner's points, if any were chosen.
type Reservation struct {
	Points []ring.Point
	// Large means that the joiner should choose from a sample of its own. Samples seldom overlap.
	Large bool
}

// Code implements wire.Body.
func (r *Reservation) Code(c *wire.Codec) {
	CodePoints(&r.Points, c)
	c.Bool(&r.Large)
}

// Shift asks a node to move one of its positions. The reply is a Result, sent when it has.
type Shift struct{ From, To ring.Point }

// Kind implements wire.Message.
func (*Shift) Kind() wire.Kind { return KindShift }

// Code implements wire.Body.
func (s *Shift) Code(c *wire.Codec) {
	wire.Uint(c, &s.From)
	wire.Uint(c, &s.To)
}

// View returns the nodes of a whole ring as package placement takes them.
func View(statuses []Status) placement.View {
	var v placement.View
	for _, s := range statuses {
		n := placement.Node{ID: uint64(s.ID), Weight: s.Weight, Zone: s.Zone, Fixed: s.Fixed}
		for _, p := range s.Positions {
			n.Points = append(n.Points, p.Point)
		}
		v.Replicas, v.Nodes = s.Replicas, append(v.Nodes, n)
	}
	return v
}

// mayMove reports whether a position may be about to move: some node is going to look at the ring,
// and would find it uneven.
func mayMove(statuses []Status) bool {
	return slices.ContainsFunc(statuses, func(s Status) bool { return s.Balancing }) &&
		slices.ContainsFunc(statuses, func(s Status) bool { return !s.Fixed }) && !View(statuses).Even()
}
