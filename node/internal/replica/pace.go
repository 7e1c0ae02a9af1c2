package replica

import "time"

// busyRate is the calls a second from which a node is busy.
const busyRate = 5_000

// pace makes the copies that can wait give way to callers. It remembers those for a lease period:
// otherwise copies that once held them up would find the node idle, and go on doing so.
type pace struct {
	yielding               []*Equalizer // that wait for a tick
	calls                  uint64       // at the last tick
	calledUntil, busyUntil time.Duration
	hurry                  bool
}

func (r *Replica) calls() uint64 { return r.env.Counters.Reads + r.env.Counters.Writes }

// Hurry says whether some copy cannot wait. Then none does, since it may be queued behind the others.
func (r *Replica) Hurry(hurry bool) { r.pace.hurry = hurry }

// pacing reports whether the copies that can wait must do so.
func (r *Replica) pacing() bool {
	return !r.pace.hurry && (r.tickedAt < r.pace.calledUntil || r.calls() > r.pace.calls)
}

func (r *Replica) busyWithCallers() bool { return r.tickedAt < r.pace.busyUntil }

// sweepQuota returns how many discarded entries to delete at this tick. A busy node with memory to
// spare takes its time, and finishes its copies first.
func (r *Replica) sweepQuota() int {
	switch {
	case !r.busyWithCallers() || r.room.free < r.room.Bytes/4:
		return sweptPerTick
	case len(r.pace.yielding) > 0:
		return 0
	}
	return sweptPerTick / 16
}

// tickPace lets each equalizer that has yielded send a double batch, or on a busy node only the first
// a single one. With the default lease that is 10 MB a second for each, or 5 in all.
func (r *Replica) tickPace(sinceLastTick time.Duration) {
	p := &r.pace
	if calls := r.calls() - p.calls; calls > 0 {
		p.calls, p.calledUntil = r.calls(), r.tickedAt+r.env.Period
		if float64(calls) > busyRate*sinceLastTick.Seconds() {
			p.busyUntil = p.calledUntil
		}
	}
	for busy := r.busyWithCallers(); len(p.yielding) > 0; {
		e := p.yielding[0]
		switch p.yielding = p.yielding[1:]; {
		case e.done == nil:
		case busy:
			e.step(batchBytes)
			return
		default:
			e.step(2 * batchBytes)
		}
	}
}
