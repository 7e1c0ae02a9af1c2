package stream

import (
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// This package's kinds of message.
const (
	KindAck = wire.StreamKinds + iota
	kindRefusal
	kindProbe
	kindBroken
	kindDelivery
	kindShelved
	kindDiscard
)

// NewMessage returns an empty message of one of this package's kinds, or nil.
func NewMessage(kind wire.Kind) wire.Message {
	switch kind {
	case KindAck:
		return new(Ack)
	case kindRefusal:
		return new(Refusal)
	case kindProbe:
		return new(Probe)
	case kindBroken:
		return new(Broken)
	case kindDelivery:
		return new(Delivery)
	case kindShelved:
		return new(Shelved)
	case kindDiscard:
		return new(Discard)
	}
	return nil
}

// An Op is a message that travels in a stream. It embeds a Header.
type Op interface {
	wire.Message
	header() *Header
}

// A Header is an op's place in its stream.
type Header struct {
	stream uint32
	seq    uint64 // from one
}

func (h *Header) header() *Header { return h }

// Code implements wire.Body.
func (h *Header) Code(c *wire.Codec) {
	wire.Uint(c, &h.stream)
	wire.Uint(c, &h.seq)
}

// An Answer is a message back along a stream. It embeds a Receipt.
type Answer interface {
	wire.Message
	receipt() *Receipt
}

// A Receipt covers the ops in (from, to]. Its Answer is to the last; the others simply succeeded.
type Receipt struct {
	stream   uint32
	from, to uint64
	free     int64 // see Out.Free
}

func (r *Receipt) receipt() *Receipt { return r }

// Code implements wire.Body.
func (r *Receipt) Code(c *wire.Codec) {
	wire.Uint(c, &r.stream)
	wire.Uint(c, &r.from)
	wire.Uint(c, &r.to)
	wire.Int(c, &r.free)
}

// An Ack says that every op that it covers succeeded.
type Ack struct{ Receipt }

// Kind implements wire.Message.
func (*Ack) Kind() wire.Kind { return KindAck }

// A Refusal says that an op was not carried out.
type Refusal struct {
	Receipt
	// Promised is the ballot that stands in its way, on Arc. It is zero if the receiver declines
	// for a reason that a higher ballot would not cure.
	Promised protocol.Ballot
	Arc      ring.Arc
	NoRoom   bool // for the copy that it was offered
}

// Kind implements wire.Message.
func (*Refusal) Kind() wire.Kind { return kindRefusal }

// Code implements wire.Body.
func (m *Refusal) Code(c *wire.Codec) {
	m.Receipt.Code(c)
	m.Promised.Code(c)
	protocol.CodeArc(&m.Arc, c)
	c.Bool(&m.NoRoom)
}

// A Probe is an op that does nothing. Its answer shows that nothing before it was lost.
type Probe struct{ Header }

// Kind implements wire.Message.
func (*Probe) Kind() wire.Kind { return kindProbe }

// Broken says that the receiver missed an op, or has restarted.
type Broken struct{ stream uint32 }

// Kind implements wire.Message.
func (*Broken) Kind() wire.Kind { return kindBroken }

// Code implements wire.Body.
func (m *Broken) Code(c *wire.Codec) { wire.Uint(c, &m.stream) }

// A Label names a parcel.
type Label struct {
	stream uint32
	number uint64 // from one
}

// Code implements wire.Body.
func (l *Label) Code(c *wire.Codec) {
	wire.Uint(c, &l.stream)
	wire.Uint(c, &l.number)
}

// A Delivery brings a parcel. Without a value it only asks whether that parcel has come.
type Delivery struct {
	Label
	value []byte
}

// Kind implements wire.Message.
func (*Delivery) Kind() wire.Kind { return kindDelivery }

// Code implements wire.Body.
func (m *Delivery) Code(c *wire.Codec) {
	m.Label.Code(c)
	c.Bytes(&m.value, wire.MaxValue)
}

// Shelved answers a Delivery.
type Shelved struct {
	Label
	held bool
}

// Kind implements wire.Message.
func (*Shelved) Kind() wire.Kind { return kindShelved }

// Code implements wire.Body.
func (m *Shelved) Code(c *wire.Codec) {
	m.Label.Code(c)
	c.Bool(&m.held)
}

// A Claimant is an op whose value has gone ahead. It embeds a Claim.
type Claimant interface {
	Op
	claim() *Claim
}

// A Claim is the Header of an op, and the parcel that has its value.
type Claim struct {
	Header
	parcel uint64
	// Value is filled in by Accept.
	Value []byte
}

func (m *Claim) claim() *Claim { return m }

// Code implements wire.Body.
func (m *Claim) Code(c *wire.Codec) {
	m.Header.Code(c)
	wire.Uint(c, &m.parcel)
}

// Discard claims a parcel for nothing.
type Discard struct{ Claim }

// Kind implements wire.Message.
func (*Discard) Kind() wire.Kind { return kindDiscard }
