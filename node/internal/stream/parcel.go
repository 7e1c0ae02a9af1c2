package stream

import (
	"bytes"
	"maps"
	"time"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A large value would hold up every op behind it. So it can go ahead of its op as a parcel, on the Bulk
// lane, and wait at the receiver until the op claims it. A parcel has no effect by itself.

const (
	// maxShelved bounds the bytes of parcels that wait at a node. Beyond it they are declined.
	maxShelved = 64 << 20
	// shelfLife is the lease periods after which a receiver drops a parcel that nothing has claimed.
	shelfLife = 2 * giveUpAfter
)

// A Parcel is a value that was sent ahead, as its sender sees it.
type Parcel struct {
	out       *Out
	number    uint64
	held      bool // the receiver has said that it has the value, and nothing has claimed it since
	discarded bool
}

// SendAhead sends value, which must not be empty, to wait for an op.
func (o *Out) SendAhead(value []byte) *Parcel {
	o.parcelled++
	p := &Parcel{out: o, number: o.parcelled}
	if !o.broken {
		o.underWay = append(o.underWay, p)
		o.streams.env.Net.Send(o.Peer, wire.Bulk, &Delivery{Label{o.id, p.number}, value})
	}
	return p
}

// UnderWay reports whether it is still worth waiting for the receiver's word.
func (p *Parcel) UnderWay() bool {
	return !p.out.broken && len(p.out.underWay) > 0 && p.out.underWay[0].number <= p.number
}

// HeldAt reports whether an op on o can claim the parcel.
func (p *Parcel) HeldAt(o *Out) bool { return p.held && p.out == o }

// Claim sends op on the parcel's stream, to be given the value there. The parcel must be held.
func (p *Parcel) Claim(op Claimant, w Waiter) {
	p.held, op.claim().parcel = false, p.number
	p.out.Send(op, w)
}

// Discard frees the receiver of the value, now or once it has arrived, unless it was claimed.
func (p *Parcel) Discard() {
	if p.discarded = true; p.held {
		p.Claim(&Discard{}, nil)
	}
}

// OnShelved takes a receiver's word on a parcel. Earlier ones that have had none are lost.
func (s *Streams) OnShelved(from wire.Peer, m *Shelved) {
	out := s.outs.Get(from.ID)
	for out != nil && out.id == m.stream && len(out.underWay) > 0 && out.underWay[0].number <= m.number {
		p := out.underWay[0]
		p.held, out.underWay = m.held && p.number == m.number, out.underWay[1:]
		if p.discarded {
			p.Discard()
		}
	}
}

// chaseParcels asks after those under way, from behind them, and gives up on a receiver that is a suspect.
func (o *Out) chaseParcels(now time.Duration, suspect bool) {
	env := &o.streams.env
	switch {
	case suspect || len(o.underWay) == 0:
		o.underWay, o.chasedAt = nil, now
	case now-o.chasedAt >= env.Period/8:
		o.chasedAt = now
		env.Net.Send(o.Peer, wire.Bulk, &Delivery{Label: Label{o.id, o.parcelled}})
	}
}

// A shelved value is a parcel as its receiver sees it.
type shelved struct {
	value []byte
	since time.Duration
}

// OnDelivery keeps a parcel if there is room, and says whether it has it.
func (s *Streams) OnDelivery(from wire.Peer, m *Delivery) {
	in := s.ins.Get(from.ID)
	if in == nil || in.id != m.stream || in.broken {
		s.env.Net.Send(from, wire.Data, &Broken{m.stream})
		return
	}
	if len(m.value) > 0 && s.shelvedBytes()+len(m.value) <= maxShelved {
		if in.shelf == nil {
			in.shelf = map[uint64]shelved{}
		}
		in.shelf[m.number] = shelved{bytes.Clone(m.value), s.env.Now()}
	}
	_, held := in.shelf[m.number]
	s.env.Net.Send(from, wire.Data, &Shelved{m.Label, held})
}

func (s *Streams) shelvedBytes() (n int) {
	for in := range s.ins.All() {
		for _, parcel := range in.shelf {
			n += len(parcel.value)
		}
	}
	return n
}

// handOver gives op the value that it claims, if it claims one, or reports false if that is gone.
func (in *In) handOver(op Op) bool {
	claimant, ok := op.(Claimant)
	if !ok {
		return true
	}
	claim := claimant.claim()
	claim.Value = in.shelf[claim.parcel].value
	delete(in.shelf, claim.parcel)
	return claim.Value != nil
}

func (s *Streams) clearShelves(now time.Duration) {
	oldest := now - shelfLife*s.env.Period
	for in := range s.ins.All() {
		maps.DeleteFunc(in.shelf, func(_ uint64, parcel shelved) bool { return parcel.since < oldest })
	}
}
