package protocol

import (
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Inspect asks a node about itself. The reply is a Status.
type Inspect struct{}

// Kind implements wire.Message.
func (*Inspect) Kind() wire.Kind { return KindInspect }

// Code implements wire.Body.
func (*Inspect) Code(*wire.Codec) {}

// Status is one node's view of itself.
type Status struct {
	Member
	Settings
	Weight    float64     `json:"weight"`
	Zone      string      `json:"zone"`
	Backend   string      `json:"backend,omitempty"` // the server that it offers to the proxies
	Joined    bool        `json:"joined"`
	Leaving   bool        `json:"leaving"`
	Fixed     bool        `json:"fixed_positions"` // they were given, and never move
	Balancing bool        `json:"balancing"`       // it has yet to see that the ring is as even as it can be
	Positions []Pointers  `json:"positions"`
	Fingers   []Position  `json:"fingers"`
	Standing  Standing    `json:"lease"`
	Arcs      []ArcStatus `json:"arcs"`
	Era       uint64      `json:"era"`          // the highest number of any that it has met
	Keys      uint64      `json:"keys"`         // copies held
	Memory    int64       `json:"memory_bytes"` // of the table
	MaxMemory int64       `json:"max_memory_bytes"`
	Counters  Counters    `json:"counters"`
}

// Code implements wire.Body.
func (s *Status) Code(c *wire.Codec) {
	s.Member.Code(c)
	s.Settings.Code(c)
	c.Float(&s.Weight)
	c.String(&s.Zone, wire.MaxText)
	c.String(&s.Backend, wire.MaxText)
	c.Bool(&s.Joined)
	c.Bool(&s.Leaving)
	c.Bool(&s.Fixed)
	c.Bool(&s.Balancing)
	wire.List(c, &s.Positions, MaxPositions, (*Pointers).Code)
	wire.List(c, &s.Fingers, MaxArcs, (*Position).Code)
	s.Standing.Code(c)
	wire.List(c, &s.Arcs, MaxArcs, (*ArcStatus).Code)
	wire.Uint(c, &s.Era)
	wire.Uint(c, &s.Keys)
	wire.Int(c, &s.Memory)
	wire.Int(c, &s.MaxMemory)
	s.Counters.Code(c)
}

// Counters are what a node has done since it started.
type Counters struct {
	Reads     uint64 `json:"reads"` // requests received, served or not
	Writes    uint64 `json:"writes"`
	Lookups   uint64 `json:"lookups"`  // that succeeded, for callers and for moves
	Hops      uint64 `json:"hops"`     // of those lookups
	Verdicts  uint64 `json:"verdicts"` // that it has learned of, on nodes that failed
	TakeOvers uint64 `json:"take_overs"`
	Adds      uint64 `json:"adds"`
	Drops     uint64 `json:"drops"`
	Evicted   uint64 `json:"evicted"` // keys, as their primary
	Expired   uint64 `json:"expired"`
}

// Code implements wire.Body.
func (n *Counters) Code(c *wire.Codec) {
	for _, counter := range []*uint64{&n.Reads, &n.Writes, &n.Lookups, &n.Hops, &n.Verdicts, &n.TakeOvers, &n.Adds, &n.Drops, &n.Evicted, &n.Expired} {
		wire.Uint(c, counter)
	}
}

// A Position is a point and the node that stands on it.
type Position struct {
	Point ring.Point `json:"point"`
	wire.Peer
}

// Code implements wire.Body.
func (p *Position) Code(c *wire.Codec) {
	wire.Uint(c, &p.Point)
	p.Peer.Code(c)
}

// Pointers are the neighbours of one of a node's own positions.
type Pointers struct {
	Point       ring.Point `json:"point"`
	Predecessor Position   `json:"predecessor"` // zero if unknown
	Successors  []Position `json:"successors"`
}

// Code implements wire.Body.
func (p *Pointers) Code(c *wire.Codec) {
	wire.Uint(c, &p.Point)
	p.Predecessor.Code(c)
	wire.List(c, &p.Successors, MaxArcs, (*Position).Code)
}

// Standing is the state of a node's lease.
type Standing struct {
	Held     bool        `json:"held"`
	Jury     []wire.Peer `json:"jury"`
	Version  uint64      `json:"jury_version"`
	Changing bool        `json:"changing_jury"`
}

// Code implements wire.Body.
func (s *Standing) Code(c *wire.Codec) {
	c.Bool(&s.Held)
	CodePeers(&s.Jury, c)
	wire.Uint(c, &s.Version)
	c.Bool(&s.Changing)
}

// A Role is what a node is to an arc of which it has a copy.
type Role string

// The roles.
const (
	Primary  Role = "primary"  // serves the arc whenever it holds its lease
	Backup   Role = "backup"   // any other holder
	Stale    Role = "stale"    // held the arc in an earlier incarnation
	Newcomer Role = "newcomer" // has some of the keys, but no record
)

// Holds reports whether a node in this role is a holder.
func (r Role) Holds() bool { return r == Primary || r == Backup }

// ArcStatus describes a node's copy of one arc.
type ArcStatus struct {
	ring.Arc
	Role    Role        `json:"role"`
	Epoch   Epoch       `json:"epoch"`
	Members Members     `json:"members"`
	Keys    uint64      `json:"keys"`
	Move    string      `json:"move,omitempty"`    // the operation under way, in words
	Awaited []wire.Peer `json:"awaited,omitempty"` // members that do not answer, and that the arc waits for
}

// Code implements wire.Body.
func (a *ArcStatus) Code(c *wire.Codec) {
	CodeArc(&a.Arc, c)
	c.String((*string)(&a.Role), wire.MaxText)
	a.Epoch.Code(c)
	a.Members.Code(c)
	wire.Uint(c, &a.Keys)
	c.String(&a.Move, wire.MaxText)
	CodePeers(&a.Awaited, c)
}
