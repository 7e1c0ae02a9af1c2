package protocol

import (
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Settings are fixed by a ring's founder.
type Settings struct {
	// RingID tells rings apart. It is random, like a node's identity, and prints like one.
	RingID   wire.NodeID   `json:"ring_id"`
	Replicas int           `json:"replicas"`
	Lease    time.Duration `json:"lease_ns"`
	// Cache means that nodes evict keys when full, and restart arcs that cannot come back.
	Cache bool `json:"cache"`
}

// Code implements wire.Body.
func (s *Settings) Code(c *wire.Codec) {
	wire.Uint(c, &s.RingID)
	wire.Int(c, &s.Replicas)
	wire.Int(c, &s.Lease)
	c.Bool(&s.Cache)
	c.Require(s.RingID == 0 || s.Replicas >= 1 && s.Replicas <= MaxReplicas && s.Lease > 0, "impossible ring settings")
}

// Greet is the first call of a client, or of a node that returns to its ring. The reply is a Greeting.
type Greet struct{}

// Kind implements wire.Message.
func (*Greet) Kind() wire.Kind { return KindGreet }

// Code implements wire.Body.
func (*Greet) Code(*wire.Codec) {}

// A Greeting says who a node is and which ring it is on.
type Greeting struct {
	Node       wire.Peer
	Settings   Settings // zero: no ring yet
	Durable    bool     // its copies are on disk
	Neighbours []wire.Peer
}

// Code implements wire.Body.
func (g *Greeting) Code(c *wire.Codec) {
	g.Node.Code(c)
	g.Settings.Code(c)
	c.Bool(&g.Durable)
	CodePeers(&g.Neighbours, c)
}

// Lookup asks a node to walk the ring to a point's owner. The reply is a Walk.
type Lookup struct{ Point ring.Point }

// Kind implements wire.Message.
func (*Lookup) Kind() wire.Kind { return KindLookup }

// Code implements wire.Body.
func (l *Lookup) Code(c *wire.Codec) { wire.Uint(c, &l.Point) }

// A Walk is the way that a lookup took.
type Walk struct {
	Result
	Path   []Hop
	Wanted []wire.Peer
}

// Code implements wire.Body.
func (w *Walk) Code(c *wire.Codec) {
	const maxHops = 1024
	w.Result.Code(c)
	wire.List(c, &w.Path, maxHops, (*Hop).Code)
	CodePeers(&w.Wanted, c)
}

// A Hop is one node on a Walk.
type Hop struct {
	wire.Peer
	Via string `json:"via"` // ViaFinger or ViaSuccessor
}

// The tables that can lead to a Hop.
const (
	ViaFinger    = "finger"
	ViaSuccessor = "successor"
)

// Code implements wire.Body.
func (h *Hop) Code(c *wire.Codec) {
	h.Peer.Code(c)
	c.String(&h.Via, len(ViaSuccessor))
}

// Leave asks a node to hand everything over and stop. The reply is a Result, sent when it has.
type Leave struct{}

// Kind implements wire.Message.
func (*Leave) Kind() wire.Kind { return KindLeave }

// Code implements wire.Body.
func (*Leave) Code(*wire.Codec) {}

// Restart tells a node to start a new era on some arcs, and first to go on as a new incarnation
// if it has no lease. The reply is a Result.
type Restart struct {
	AboveEra uint64
	Arcs     []ring.Arc // each from the node's own copy, or empty if it has none
}

// Kind implements wire.Message.
func (*Restart) Kind() wire.Kind { return KindRestart }

// Code implements wire.Body.
func (r *Restart) Code(c *wire.Codec) {
	wire.Uint(c, &r.AboveEra)
	c.Require(r.AboveEra < 1<<62, "the era leaves no room for versions")
	wire.List(c, &r.Arcs, MaxArcs, CodeArc)
}

// A Result says why a node did not do what it was asked, if it did not.
type Result struct{ Problem string }

// Code implements wire.Body.
func (r *Result) Code(c *wire.Codec) { c.String(&r.Problem, wire.MaxText) }

// NewCall returns an empty call of the given kind, or nil if there is none.
func NewCall(kind wire.Kind) wire.Message {
	switch kind {
	case KindRequest:
		return new(Request)
	case KindGreet:
		return new(Greet)
	case KindLookup:
		return new(Lookup)
	case KindInspect:
		return new(Inspect)
	case KindLeave:
		return new(Leave)
	case KindRestart:
		return new(Restart)
	case KindMeasure:
		return new(Measure)
	case KindReserve:
		return new(Reserve)
	case KindShift:
		return new(Shift)
	case KindCanvass:
		return new(Canvass)
	case KindCallBack:
		return new(CallBack)
	}
	return nil
}
