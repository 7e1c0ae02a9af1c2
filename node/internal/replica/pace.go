package replica

import "time"

// Copies that can wait give way to callers: a node that has any sends only so many batches of them
// at each tick. With the default lease that is 20 MB a second, or 5 while it is busy.
const (
	batchesWhileCalled = 4
	batchesWhileBusy   = 1
	busyRate           = 5_000 // calls a second
)

// pace remembers callers for a lease period. Otherwise copies that once held them up would find
// the node idle, and go on doing so.
type pace struct {
	yielding               []*Equalizer // that wait for a tick
	calls                  uint64       // at the last tick
	calledUntil, busyUntil time.Duration
}

func (r *Replica) calls() uint64 { return r.env.Counters.Reads + r.env.Counters.Writes }

func (r *Replica) hasCallers() bool {
	return r.tickedAt < r.pace.calledUntil || r.calls() > r.pace.calls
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

// tickPace lets the equalizers that have yielded longest send their next batches.
func (r *Replica) tickPace(sinceLastTick time.Duration) {
	p := &r.pace
	if calls := r.calls() - p.calls; calls > 0 {
		p.calls, p.calledUntil = r.calls(), r.tickedAt+r.env.Period
		if float64(calls) > busyRate*sinceLastTick.Seconds() {
			p.busyUntil = p.calledUntil
		}
	}
	batches := batchesWhileCalled
	if r.busyWithCallers() {
		batches = batchesWhileBusy
	}
	for batches > 0 && len(p.yielding) > 0 {
		e := p.yielding[0]
		if p.yielding = p.yielding[1:]; e.done != nil {
			e.step()
			batches--
		}
	}
}
