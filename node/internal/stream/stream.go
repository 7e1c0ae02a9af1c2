// Package stream carries a primary's ops to another node in order, once each, and brings the
// answers back once their effects are on disk.
//
// Nothing is sent twice. If a message is lost either way the stream breaks, and every promise
// made through it is closed: only a higher ballot on a new stream can go on.
package stream

import (
	"time"

	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// giveUpAfter is how many lease periods a stream waits for a suspect that gets no verdict.
const giveUpAfter = 5

// A Waiter is told how an op ended, unless its stream breaks first.
type Waiter interface {
	// Answered gets nil if the op simply succeeded.
	Answered(a Answer)
}

// WaiterFunc is a function as a Waiter.
type WaiterFunc func(Answer)

// Answered implements Waiter.
func (f WaiterFunc) Answered(a Answer) { f(a) }

// Streams are a node's streams: at most one to each peer, and one from it.
type Streams struct {
	env       host.Env
	silentFor func(wire.NodeID) time.Duration
	broke     func(*Out)

	outs           host.Roster[Out]
	ins            host.Roster[In]
	unanswered     []*In
	gathering      []*Out
	free, toldFree int64
}

// New returns a node's streams. It calls broke when one that it sends on breaks.
func New(env host.Env, silentFor func(wire.NodeID) time.Duration, broke func(*Out)) *Streams {
	return &Streams{env: env, silentFor: silentFor, broke: broke}
}

// An Out is the sending end of a stream.
type Out struct {
	Peer wire.Peer
	// Free is the memory that the receiver had left at its last answer. The sender may keep count
	// in it until the next.
	Free int64

	streams        *Streams
	id             uint32
	sent, answered uint64
	waiters        []Waiter // a circular queue, by sequence number; its length is a power of two
	broken         bool
	run            Run // gathered, and not sent yet

	parcelled uint64    // the number of the last parcel
	underWay  []*Parcel // in order
	chasedAt  time.Duration

	// For noticing that answers have stopped.
	answeredAtTick uint64
	movedAt        time.Duration
}

// To returns the stream to a peer, opening one if need be.
func (s *Streams) To(peer wire.Peer) *Out {
	out := s.outs.Get(peer.ID)
	if out == nil {
		out = &Out{Peer: peer, streams: s, id: s.env.Rand.Uint32(), waiters: make([]Waiter, 8)}
		s.outs.Set(peer.ID, out)
	}
	return out
}

// Send sends op, and tells w, which may be nil, how it ended. It never calls w before it returns.
func (o *Out) Send(op Op, w Waiter) {
	if o.broken {
		return
	}
	o.sendRun()
	*op.header() = o.next(w)
	o.streams.env.Net.Send(o.Peer, wire.Data, op)
}

// next gives an op its place in the stream.
func (o *Out) next(w Waiter) Header {
	if size := uint64(len(o.waiters)); o.sent-o.answered == size {
		// Doubling by repetition leaves every waiter where its number finds it.
		o.waiters = append(o.waiters[:size:size], o.waiters...)
	}
	o.sent++
	*o.waiter(o.sent) = w
	return Header{o.id, o.sent}
}

// Poll brings Free up to date, unless an answer is on its way.
func (o *Out) Poll() {
	if o.answered == o.sent {
		o.Send(&Probe{}, nil)
	}
}

// Broken reports whether the stream has ended.
func (o *Out) Broken() bool { return o.broken }

func (o *Out) waiter(seq uint64) *Waiter { return &o.waiters[seq&uint64(len(o.waiters)-1)] }

// OnAnswer passes an answer to the waiters that it covers.
func (s *Streams) OnAnswer(from wire.Peer, a Answer) {
	out, r := s.outs.Get(from.ID), *a.receipt()
	if out == nil || out.id != r.stream || r.to < out.answered {
		return
	}
	if out.Free = r.free; r.to == out.answered {
		return
	}
	if r.from != out.answered || r.to > out.sent {
		s.Break(from.ID)
		return
	}
	if a.Kind() == KindAck {
		a = nil
	}
	for out.answered < r.to && !out.broken {
		out.answered++
		slot := out.waiter(out.answered)
		w := *slot
		switch *slot = nil; {
		case w == nil:
		case out.answered == r.to:
			w.Answered(a)
		default:
			w.Answered(nil)
		}
	}
}

// OnBroken takes the receiver's word that a stream is broken.
func (s *Streams) OnBroken(from wire.Peer, m *Broken) {
	if out := s.outs.Get(from.ID); out != nil && out.id == m.stream {
		s.Break(from.ID)
	}
}

// Break ends the stream to a node.
func (s *Streams) Break(id wire.NodeID) {
	if out := s.outs.Get(id); out != nil {
		s.env.Log.Debug().Stringer("peer", out.Peer).Msg("stream broke")
		out.broken = true
		s.outs.Delete(id)
		s.broke(out)
	}
}

// Forget ends the streams to and from a node.
func (s *Streams) Forget(id wire.NodeID) {
	s.ins.Delete(id)
	s.Break(id)
}

// Reset ends every stream, so that nothing meant for an earlier incarnation acts on the next.
func (s *Streams) Reset() {
	s.ins = host.Roster[In]{}
	for out := range s.outs.All() {
		s.Break(out.Peer.ID)
	}
}

// Tick probes the streams whose answers have stopped, and reports whether any is waiting.
func (s *Streams) Tick() (busy bool) {
	now, period := s.env.Now(), s.env.Period
	s.clearShelves(now)
	for out := range s.outs.All() {
		silence := s.silentFor(out.Peer.ID)
		out.chaseParcels(now, silence > 0)
		pause := period / 8
		if silence > period {
			pause = period
		}
		switch {
		case out.answered == out.sent:
			out.movedAt = 0
			continue
		case silence > giveUpAfter*period:
			s.Break(out.Peer.ID)
		case out.answered != out.answeredAtTick || out.movedAt == 0:
			out.answeredAtTick, out.movedAt = out.answered, now
		case now-out.movedAt >= pause:
			out.movedAt = now
			out.Send(&Probe{}, nil)
		}
		busy = busy || silence <= period
	}
	return busy
}
