package stream

import "github.com/ringlet-dht/ringlet/transport/wire"

// An In is the receiving end of a stream. A promise remembers the In that it came through, so an
// old stream replayed from its start, which makes a new In, can act on nothing.
type In struct {
	Peer wire.Peer

	streams            *Streams
	id                 uint32
	received, answered uint64
	broken             bool
	shelf              map[uint64]shelved // parcels, by number
}

// Accept returns the stream in which op comes next. The caller carries op out, and either calls
// Answer or lets Flush acknowledge it. For a repeat, after a gap or without its parcel, Accept returns nil.
func (s *Streams) Accept(from wire.Peer, op Op) *In {
	in, h := s.ins.Get(from.ID), op.header()
	if (in == nil || in.id != h.stream) && h.seq == 1 {
		in = &In{Peer: from, streams: s, id: h.stream}
		s.ins.Set(from.ID, in)
	}
	if in != nil && in.id == h.stream && !in.broken {
		if h.seq <= in.received {
			return nil
		}
		if h.seq == in.received+1 && in.handOver(op) {
			in.Next()
			return in
		}
		in.broken, in.shelf = true, nil
	}
	s.env.Net.Send(from, wire.Data, &Broken{h.stream})
	return nil
}

// Next accepts the op that follows in a Run, of which Accept takes only the first.
func (in *In) Next() {
	if in.received == in.answered {
		in.streams.unanswered = append(in.streams.unanswered, in)
	}
	in.received++
}

// Answer answers the op that was accepted last, once everything saved so far is on disk.
func (in *In) Answer(a Answer) {
	*a.receipt() = Receipt{in.id, in.answered, in.received, in.streams.free}
	in.answered = in.received
	env := &in.streams.env
	env.Disk.Sync(func() { env.Net.Send(in.Peer, wire.Data, a) })
}

// Flush acknowledges every accepted op that has no answer yet, with one message per stream. Answers
// carry this node's free memory, and every sender is told when that has changed by much.
func (s *Streams) Flush(free int64) {
	const trifle = 16 << 10
	s.free = free
	if max(free-s.toldFree, s.toldFree-free) > max(min(free, s.toldFree), 0)/8+trifle {
		s.toldFree = free
		for in := range s.ins.All() {
			in.Answer(&Ack{})
		}
	}
	for _, in := range s.unanswered {
		if in.answered < in.received {
			in.Answer(&Ack{})
		}
	}
	clear(s.unanswered)
	s.unanswered = s.unanswered[:0]
}
