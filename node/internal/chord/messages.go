package chord

import (
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	kindPing = wire.ChordKinds + iota
	kindPong
	kindUpdate
	kindDoubt
	kindLeave
	kindQuery
	kindAnswer
)

// Limits on the lists in messages.
const (
	maxReports = 64
	maxKnown   = 512
	maxSilent  = 32
)

// NewMessage returns an empty message to decode into, or nil if the kind is not this package's.
func NewMessage(kind wire.Kind) wire.Message {
	switch kind {
	case kindPing:
		return new(ping)
	case kindPong:
		return new(pong)
	case kindUpdate:
		return new(update)
	case kindDoubt:
		return new(doubt)
	case kindLeave:
		return new(leave)
	case kindQuery:
		return new(query)
	case kindAnswer:
		return new(answer)
	}
	return nil
}

// A term starts at a random even number and rises by one when its node withdraws or returns. It
// tells a node's return from a message that was sent before its goodbye.
type term uint32

func (t term) withdrawn() bool { return t%2 == 1 }

// A ping asks for a pong. A node that has withdrawn replies with a leave instead.
type ping struct {
	Term   term
	Digest uint64
	Lost   bool // the sender has dropped the receiver
}

type pong struct {
	Term   term
	Digest uint64
}

// A stamp orders the updates of one node, so that one that was overtaken does not undo another.
type stamp struct {
	Term   term
	Serial uint64
}

func (s stamp) before(t stamp) bool { return s.Term == t.Term && s.Serial < t.Serial }

// An update carries all that the sender's positions have to tell the receiver's.
type update struct {
	stamp
	From    Node
	Reports []report
	Absent  []ring.Point // the receiver believes that the sender stands here, but it does not
}

// A report is what one position tells another.
type report struct {
	Point  ring.Point // the sender's position
	Side   side       // the side of it that the receiver is on
	Facing Entry      // the receiver's position, or one between the two
	Beyond []Entry    // the sender's list on its other side
	Ask    bool       // the sender wants a report in return
}

// A doubt says that a node has been silent. The receiver finds out for itself.
type doubt struct {
	Node wire.NodeID
}

// A leave says that the sender has withdrawn.
type leave struct {
	Term  term
	Known []Entry
}

// A query is one step of a lookup.
type query struct {
	Lookup  uint64
	Target  place
	N       uint8
	Without bool          // answer as if the sender had no positions
	Silent  []wire.NodeID // leads that have not answered
}

// An answer has the wanted holders if the sender owns the target, and leads if not.
type answer struct {
	Term   term
	Lookup uint64
	Member bool

	Wanted      []Entry
	Predecessor Entry

	From, To place // only nodes between these know more than the sender, if it is a member
	Leads    []lead
}

// A lead is a node to ask next.
type lead struct {
	Entry
	Owner  bool // it follows the target and may own it; otherwise it precedes the target
	Finger bool
}

func (*ping) Kind() wire.Kind   { return kindPing }
func (*pong) Kind() wire.Kind   { return kindPong }
func (*update) Kind() wire.Kind { return kindUpdate }
func (*doubt) Kind() wire.Kind  { return kindDoubt }
func (*leave) Kind() wire.Kind  { return kindLeave }
func (*query) Kind() wire.Kind  { return kindQuery }
func (*answer) Kind() wire.Kind { return kindAnswer }

func (m *ping) Code(c *wire.Codec) {
	wire.Uint(c, &m.Term)
	wire.Uint(c, &m.Digest)
	c.Bool(&m.Lost)
}

func (m *pong) Code(c *wire.Codec) {
	wire.Uint(c, &m.Term)
	wire.Uint(c, &m.Digest)
}

func (m *update) Code(c *wire.Codec) {
	wire.Uint(c, &m.Term)
	wire.Uint(c, &m.Serial)
	m.From.Code(c)
	wire.List(c, &m.Reports, maxReports, (*report).code)
	wire.List(c, &m.Absent, maxReports, func(p *ring.Point, c *wire.Codec) { wire.Uint(c, p) })
}

func (rep *report) code(c *wire.Codec) {
	wire.Uint(c, &rep.Point)
	wire.Uint(c, &rep.Side)
	c.Require(rep.Side <= behind, "no such side")
	rep.Facing.codeKnown(c)
	wire.List(c, &rep.Beyond, maxList, (*Entry).codeKnown)
	c.Bool(&rep.Ask)
}

func (m *doubt) Code(c *wire.Codec) { wire.Uint(c, &m.Node) }

func (m *leave) Code(c *wire.Codec) {
	wire.Uint(c, &m.Term)
	wire.List(c, &m.Known, maxKnown, (*Entry).codeKnown)
}

func (m *query) Code(c *wire.Codec) {
	wire.Uint(c, &m.Lookup)
	m.Target.code(c)
	wire.Uint(c, &m.N)
	c.Bool(&m.Without)
	wire.List(c, &m.Silent, maxSilent, func(id *wire.NodeID, c *wire.Codec) { wire.Uint(c, id) })
}

func (m *answer) Code(c *wire.Codec) {
	wire.Uint(c, &m.Term)
	wire.Uint(c, &m.Lookup)
	c.Bool(&m.Member)
	wire.List(c, &m.Wanted, maxList+1, (*Entry).codeKnown)
	if len(m.Wanted) > 0 {
		c.Require(m.Member, "an owner must be a member")
		m.Predecessor.codeKnown(c)
		return
	}
	m.From.code(c)
	m.To.code(c)
	wire.List(c, &m.Leads, 2*leadsPerKind, func(l *lead, c *wire.Codec) {
		l.codeKnown(c)
		c.Bool(&l.Owner)
		c.Bool(&l.Finger)
	})
}

func (p *place) code(c *wire.Codec) {
	wire.Uint(c, &p.Point)
	wire.Uint(c, &p.Node)
}

// Code implements wire.Body.
func (n *Node) Code(c *wire.Codec) {
	n.Peer.Code(c)
	c.String(&n.Zone, protocol.MaxZone)
}

// Code implements wire.Body.
func (e *Entry) Code(c *wire.Codec) {
	wire.Uint(c, &e.Point)
	e.Node.Code(c)
}

func (e *Entry) codeKnown(c *wire.Codec) {
	e.Code(c)
	c.Require(e.ID != 0, "a position needs a node")
}
