package replica

import (
	"encoding/binary"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/dht/store"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
)

const (
	maxCompared  = 64 // arcs in one comparison
	wideFanOut   = 16
	narrowFanOut = 4
	batchBytes   = 128 << 10 // sent before waiting for the answers, which callers' writes queue behind
	entryCost    = 20        // about what an entry costs beyond its key and value
)

// An Equalizer makes another node's copy of an arc equal to this one. It shares the stream with
// the arc's writes, so a part that is equal at some place in the stream stays equal.
type Equalizer struct {
	replica *Replica
	out     *stream.Out
	ballot  uint64
	done    func(refusal stream.Answer)

	unsure     []unsure  // to compare
	unequal    []unequal // to send
	unanswered int
	// Yields says that the copy can wait for callers.
	Yields bool
	// Sent counts the entries that were sent.
	Sent int
}

type unsure struct {
	arc   ring.Arc
	parts int
}

type unequal struct {
	arc   ring.Arc
	empty bool // on the other side, so there is nothing to prune
}

// Equalize starts making out's copy of arc equal to this one. It calls done later, unless it is
// stopped or the stream breaks: with nil once the copy is equal on disk, or with a refusal.
func (r *Replica) Equalize(arc ring.Arc, ballot uint64, out *stream.Out, done func(refusal stream.Answer)) *Equalizer {
	e := &Equalizer{replica: r, out: out, ballot: ballot, done: done, unsure: []unsure{{arc, 1}}}
	e.step(batchBytes)
	return e
}

// Stop abandons the work.
func (e *Equalizer) Stop() { e.done = nil }

// Answered implements stream.Waiter.
func (e *Equalizer) Answered(refusal stream.Answer) {
	e.unanswered--
	switch done := e.done; {
	case done == nil:
	case refusal != nil || e.unanswered == 0 && len(e.unsure)+len(e.unequal) == 0:
		e.Stop()
		done(refusal)
	case e.unanswered > 0:
	case e.Yields && len(e.unequal) > 0 && e.replica.pacing():
		e.replica.pace.yielding = append(e.replica.pace.yielding, e)
	default:
		e.step(batchBytes)
	}
}

// step sends one batch of about so many bytes.
func (e *Equalizer) step(budget int) {
	for budget > 0 && len(e.unequal) > 0 {
		budget -= e.sendEntries(budget)
	}
	if e.unanswered == 0 || len(e.unsure) > 0 && len(e.unequal) < maxCompared {
		e.compare()
	}
}

func (e *Equalizer) send(op stream.Op, w stream.Waiter) {
	e.unanswered++
	e.out.Send(op, w)
}

func (e *Equalizer) compare() {
	m := &compare{ballot: e.ballot}
	var parts []unsure
	rest := max(len(e.unsure)-maxCompared, 0) // the newest first, which keeps the list short
	for _, u := range e.unsure[rest:] {
		s := summary{arc: u.arc}
		for _, arc := range u.arc.Divide(u.parts) {
			digest := e.replica.table.Digest(arc)
			s.count, s.sums = s.count+digest.Count, binary.LittleEndian.AppendUint64(s.sums, digest.Sum)
			parts = append(parts, unsure{arc, fanOut(digest.Count)})
		}
		m.arcs = append(m.arcs, s)
	}
	e.unsure = e.unsure[:rest]
	e.send(m, stream.WaiterFunc(func(a stream.Answer) {
		d, ok := a.(*differences)
		if !ok || len(d.parts) != len(parts) {
			e.Answered(orRefusal(a))
			return
		}
		for i, p := range parts {
			switch like := d.parts[i]; {
			case like == same:
			case like == empty || p.arc.Span() == 0 || like == different && p.parts == 1:
				e.unequal = append(e.unequal, unequal{p.arc, like == empty})
			case like == crowded:
				e.unsure = append(e.unsure, unsure{p.arc, wideFanOut})
			default:
				e.unsure = append(e.unsure, p)
			}
		}
		e.Answered(nil)
	}))
}

// fanOut returns how many parts to cut an arc of so many entries into. Many parts save round
// trips, and few save bytes.
func fanOut(entries uint64) int {
	switch {
	case entries <= 1:
		return 1
	case entries <= 1024:
		return narrowFanOut
	}
	return wideFanOut
}

func orRefusal(a stream.Answer) stream.Answer {
	if a == nil {
		return &stream.Refusal{}
	}
	return a
}

// sendEntries sends about budget bytes of the last unequal arc, and returns how many it sent.
// What the other side should not have is pruned afterwards: a copy is never wiped first.
func (e *Equalizer) sendEntries(budget int) (sent int) {
	next := &e.unequal[len(e.unequal)-1]
	r, o, covered := e.replica, order{ballot: e.ballot}, prune{ballot: e.ballot}
	covered.arc = r.walk(next.arc, budget, func(entry store.Entry) int {
		o.change.Entry = entry
		r.replicate(&o, e, e.out)
		e.unanswered++
		e.Sent++
		sent += entrySize(entry)
		if !next.empty {
			covered.keep = append(covered.keep, entry.Sum())
		}
		return entrySize(entry)
	})
	if !next.empty {
		e.send(&covered, e)
	}
	if next.arc.From = covered.arc.To; covered.arc.To == next.arc.To {
		e.unequal = e.unequal[:len(e.unequal)-1]
	}
	return sent + entryCost
}
