package replica

import (
	"encoding/binary"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/dht/store"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// This package's kinds of message.
const (
	KindWrites = wire.ReplicaKinds + iota
	kindCompare
	kindDifferences
	kindPrune
	KindStored
	kindStagedWrite
)

// NewMessage returns an empty message or disk entry of one of this package's kinds, or nil.
func NewMessage(kind wire.Kind) wire.Message {
	switch kind {
	case KindWrites:
		return new(Writes)
	case kindCompare:
		return new(compare)
	case kindDifferences:
		return new(differences)
	case kindPrune:
		return new(prune)
	case KindStored:
		return new(Stored)
	case kindStagedWrite:
		return new(stagedWrite)
	}
	return nil
}

// Each op carries the number of its ballot. The stream says whose ballot that is.

// Stored is the disk entry that sets or deletes one key.
type Stored struct {
	store.Entry
	Deletes bool
}

// Kind implements wire.Message.
func (*Stored) Kind() wire.Kind { return KindStored }

// Code implements wire.Body.
func (s *Stored) Code(c *wire.Codec) {
	c.Bytes(&s.Key, wire.MaxKey)
	c.Bytes(&s.Value, wire.MaxValue)
	wire.Uint(c, &s.Version)
	wire.Int(c, &s.ExpiresAt)
	c.Bool(&s.Deletes)
	if c.Decoding() {
		s.Point = ring.Hash(s.Key)
	}
}

// An order sets or deletes one key on another node's copy.
type order struct {
	ballot uint64
	change Stored
}

func (m *order) Code(c *wire.Codec) {
	wire.Uint(c, &m.ballot)
	m.change.Code(c)
}

// maxOrders is more than a run can hold, since an order takes eight bytes at least.
const maxOrders = 1 << 12

// Writes is a run of orders, as its receiver sees it. The sender has only a stream.Run of this kind.
type Writes struct {
	stream.Run
	orders []order
	codec  wire.Codec
}

// Kind implements wire.Message.
func (*Writes) Kind() wire.Kind { return KindWrites }

// Code implements wire.Body.
func (m *Writes) Code(c *wire.Codec) {
	if m.Run.Code(c); !c.Decoding() {
		return
	}
	m.orders = m.orders[:0]
	rest, err := m.Ops, error(nil)
	for n := 0; len(rest) > 0 && n < maxOrders; n++ {
		m.orders = slices.Grow(m.orders, 1)[:n+1]
		rest, err = m.codec.DecodePrefix(rest, &m.orders[n])
	}
	c.Require(err == nil && len(rest) == 0 && len(m.orders) > 0, "a bad run of writes")
}

// Release lets go of the frame that m was decoded from, so that m can be kept for the next.
func (m *Writes) Release() {
	clear(m.orders)
	m.Ops, m.orders = nil, m.orders[:0]
}

// A stagedWrite is an order whose value has gone ahead.
type stagedWrite struct {
	stream.Claim
	order order
}

func (*stagedWrite) Kind() wire.Kind { return kindStagedWrite }

func (m *stagedWrite) Code(c *wire.Codec) {
	m.Claim.Code(c)
	m.order.Code(c)
}

// compare asks which parts of some arcs differ from the sender's copy, at this place in the stream.
type compare struct {
	stream.Header
	ballot uint64
	arcs   []summary
}

// A summary has the sum of each of an arc's equal parts, which is all that most of a comparison is.
type summary struct {
	arc   ring.Arc
	count uint64 // of entries in all of it
	sums  []byte // sumSize each
}

const sumSize = 8

func (s *summary) parts() []ring.Arc { return s.arc.Divide(len(s.sums) / sumSize) }

func (s *summary) sum(part int) uint64 { return binary.LittleEndian.Uint64(s.sums[part*sumSize:]) }

func (*compare) Kind() wire.Kind { return kindCompare }

func (m *compare) Code(c *wire.Codec) {
	m.Header.Code(c)
	wire.Uint(c, &m.ballot)
	wire.List(c, &m.arcs, maxCompared, func(s *summary, c *wire.Codec) {
		protocol.CodeArc(&s.arc, c)
		wire.Uint(c, &s.count)
		c.Bytes(&s.sums, wideFanOut*sumSize)
		c.Require(len(s.sums) >= sumSize, "an arc in no parts")
	})
}

// likeness is how a part of one copy compares with another's.
type likeness = byte

const (
	same likeness = iota
	empty
	different
	crowded // by far more entries than the sender has, too many to prune at once
)

// differences answers compare with a likeness for each part.
type differences struct {
	stream.Receipt
	parts []likeness
}

func (*differences) Kind() wire.Kind { return kindDifferences }

func (m *differences) Code(c *wire.Codec) {
	m.Receipt.Code(c)
	c.Bytes(&m.parts, maxCompared*wideFanOut)
}

// prune deletes every entry of an arc except those with the given sums. It is a disk entry too.
type prune struct {
	stream.Header
	ballot uint64
	arc    ring.Arc
	keep   []uint64
}

func (*prune) Kind() wire.Kind { return kindPrune }

func (m *prune) Code(c *wire.Codec) {
	m.Header.Code(c)
	wire.Uint(c, &m.ballot)
	protocol.CodeArc(&m.arc, c)
	wire.List(c, &m.keep, wire.MaxFrame, func(sum *uint64, c *wire.Codec) { wire.Uint(c, sum) })
}
