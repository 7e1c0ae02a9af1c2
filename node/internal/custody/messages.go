package custody

import (
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/lease"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	kindFence = wire.CustodyKinds + iota
	kindPromise
	kindInstall
	kindGiveUp
	kindOffer
	kindInquiry
	kindReport
	kindClaimEntry
)

// NewMessage returns an empty message or disk entry of one of this package's kinds, or nil.
func NewMessage(kind wire.Kind) wire.Message {
	switch kind {
	case kindFence:
		return new(fence)
	case kindPromise:
		return new(promise)
	case kindInstall:
		return new(install)
	case kindGiveUp:
		return new(giveUp)
	case kindOffer:
		return new(offer)
	case kindInquiry:
		return new(inquiry)
	case kindReport:
		return new(report)
	case kindClaimEntry:
		return new(claimEntry)
	}
	return nil
}

// scope is what each of this package's ops starts with.
type scope struct {
	stream.Header
	arc    ring.Arc
	ballot protocol.Ballot
}

func (s *scope) Code(c *wire.Codec) {
	s.Header.Code(c)
	protocol.CodeArc(&s.arc, c)
	s.ballot.Code(c)
}

// A purpose is why a promise is asked for.
type purpose uint8

const (
	toTakeOver purpose = iota
	toAdd
	toRecover
)

// fence asks for a promise.
type fence struct {
	scope
	purpose purpose
	epoch   protocol.Epoch // of the sender's record
	bytes   uint64         // of the copy that an add will bring
}

func (*fence) Kind() wire.Kind { return kindFence }

func (m *fence) Code(c *wire.Codec) {
	m.scope.Code(c)
	wire.Uint(c, &m.purpose)
	c.Require(m.purpose <= toRecover, "unknown purpose")
	m.epoch.Code(c)
	wire.Uint(c, &m.bytes)
}

// promise answers a fence.
type promise struct {
	stream.Receipt
	jury   lease.Jury // says which member this is, and how to get a verdict on it
	holder bool
	// until is the end of the arc, unless holder is true of only the points up to here.
	until ring.Point
}

func (*promise) Kind() wire.Kind { return kindPromise }

func (m *promise) Code(c *wire.Codec) {
	m.Receipt.Code(c)
	m.jury.Code(c)
	c.Bool(&m.holder)
	wire.Uint(c, &m.until)
}

// install gives a member a new record.
type install struct {
	scope
	counter uint64
	juries  []lease.Jury // of the record's members, in order
	mark    uint64
	away    wire.NodeID // whose place in the record is being kept, if anyone's
}

func (*install) Kind() wire.Kind { return kindInstall }

func (m *install) Code(c *wire.Codec) {
	m.scope.Code(c)
	wire.Uint(c, &m.counter)
	wire.List(c, &m.juries, protocol.MaxPeers, (*lease.Jury).Code)
	wire.Uint(c, &m.mark)
	wire.Uint(c, &m.away)
}

// giveUp tells a member that it is being dropped.
type giveUp struct{ scope }

func (*giveUp) Kind() wire.Kind { return kindGiveUp }

// offer tells a member that the primary has stopped, with no write in flight, for it to take over.
type offer struct{ scope }

func (*offer) Kind() wire.Kind { return kindOffer }

// inquiry asks for a report. It is outside any stream, and changes nothing.
type inquiry struct {
	incarnation uint64
	arc         ring.Arc
}

func (*inquiry) Kind() wire.Kind { return kindInquiry }

func (m *inquiry) Code(c *wire.Codec) {
	wire.Uint(c, &m.incarnation)
	protocol.CodeArc(&m.arc, c)
}

// report says how the sender stands on each piece of an arc.
type report struct {
	incarnation uint64
	pieces      []piece
}

type piece struct {
	arc ring.Arc
	custodyState
	standing standing
}

// A standing is a node's part in an arc. Each includes those before it.
type standing uint8

const (
	outside standing = iota
	holding
	leading // it has a term: it serves, or is taking over
	serving
	content // the arc is on its wanted holders
)

func (*report) Kind() wire.Kind { return kindReport }

func (m *report) Code(c *wire.Codec) {
	wire.Uint(c, &m.incarnation)
	wire.List(c, &m.pieces, protocol.MaxArcs, func(p *piece, c *wire.Codec) {
		protocol.CodeArc(&p.arc, c)
		p.Code(c)
		wire.Uint(c, &p.standing)
	})
}

// custodyState is what a node must not forget about a point.
type custodyState struct {
	promised  protocol.Ballot
	installed protocol.Epoch   // the record's, and it outlives the record
	record    protocol.Members // nil if none; never changed in place
	keeping   bool             // it has a copy: it has a record, is being added, or was away
	listed    bool             // some record may name it: from the start of an add until a drop is known to be done
}

func (s *custodyState) Code(c *wire.Codec) {
	s.promised.Code(c)
	s.installed.Code(c)
	s.record.Code(c)
	c.Bool(&s.keeping)
	c.Bool(&s.listed)
}

// claimEntry is the state of an arc on disk.
type claimEntry struct {
	arc ring.Arc
	custodyState
	mark uint64
}

func (*claimEntry) Kind() wire.Kind { return kindClaimEntry }

func (e *claimEntry) Code(c *wire.Codec) {
	protocol.CodeArc(&e.arc, c)
	e.custodyState.Code(c)
	wire.Uint(c, &e.mark)
}
