package replica

import (
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
)

// Past either limit, new writes wait for those in flight.
const (
	maxWritesInFlight = 1 << 16
	maxBytesInFlight  = 32 << 20
)

// hopeless is the lease periods after which a caller stops waiting for the backups.
const hopeless = 4

// inFlight is the writes that are ordered but not yet acknowledged.
type inFlight struct {
	all     []*write
	latest  latest
	bytes   int   // theirs, and those of staged values
	ordered int64 // bytes, ever
	growth  int64
	spare   []*write
}

func (f *inFlight) full() bool { return len(f.all) >= maxWritesInFlight || f.bytes >= maxBytesInFlight }

func (f *inFlight) add(bytes int) { f.bytes, f.ordered = f.bytes+bytes, f.ordered+int64(bytes) }

// WrittenBytes returns the total size of the writes that were ever ordered, and of those that have ended.
func (r *Replica) WrittenBytes() (ordered, ended int64) {
	return r.inFlight.ordered, r.inFlight.ordered - int64(r.inFlight.bytes)
}

// release gives a write's room to others.
func (f *inFlight) release(w *write) {
	f.bytes, f.growth, w.size, w.growth = f.bytes-w.size, f.growth-w.growth, 0, 0
}

type write struct {
	replica *Replica
	synced  func() // made once, and kept when the write is reused

	point     ring.Point
	ballot    uint64
	result    protocol.Reply // if it is acknowledged
	size      int
	growth    int64
	since     time.Duration // the last tick before it
	caller    protocol.Caller
	searching bool
	readers   []*call

	next    *write // in its bucket of inFlight.latest
	index   int    // in inFlight.all; -1 once the write has ended
	missing int    // backups, and our own disk, that do not have it yet
}

func (r *Replica) newWrite(u *update, ballot uint64) *write {
	f := &r.inFlight
	var w *write
	if n := len(f.spare); n > 0 {
		w, f.spare = f.spare[n-1], f.spare[:n-1]
	} else {
		w = &write{replica: r}
		w.synced = func() { w.Answered(nil) }
	}
	w.point, w.ballot, w.result, w.growth = u.change.Point, ballot, u.result, max(u.growth, 0)
	w.size, w.index = len(u.change.Key)+len(u.change.Value)+len(u.result.Value), len(f.all)
	w.since = r.tickedAt
	f.all = append(f.all, w)
	f.latest.set(w)
	f.add(w.size)
	f.growth += w.growth
	return w
}

// Answered implements stream.Waiter. A write that is refused, or whose stream breaks, stays in
// flight until a take over decides it.
func (w *write) Answered(refusal stream.Answer) {
	r := w.replica
	if refusal != nil {
		r.custody.Refused(w.point, w.ballot, refusal)
		return
	}
	if w.missing--; w.missing > 0 {
		return
	}
	if w.index >= 0 {
		r.remove(w)
		r.conclude(w, protocol.Done)
		r.fillRoom()
	}
	r.inFlight.spare = append(r.inFlight.spare, w)
}

// giveUpOnWrites tells callers that the fate of their writes is unknown, once the lease is gone or
// no verdict is coming. The writes stay in flight, but leave their room to other arcs.
func (r *Replica) giveUpOnWrites() {
	cutOff := r.tickedAt-r.leasedAt > r.env.Period/4
	for _, w := range r.inFlight.all {
		if age := r.tickedAt - w.since; age > hopeless*r.env.Period || cutOff && age > r.env.Period {
			r.tell(w, protocol.Unknown)
			r.inFlight.release(w)
		}
	}
	r.fillRoom()
}

// endWrites ends every write in flight on arc.
func (r *Replica) endWrites(arc ring.Arc, outcome protocol.Outcome) {
	r.drains = slices.DeleteFunc(r.drains, func(d drain) bool { return d.arc.Overlaps(arc) })
	ended := slices.DeleteFunc(slices.Clone(r.inFlight.all), func(w *write) bool { return !arc.Contains(w.point) })
	for _, w := range ended {
		r.remove(w)
	}
	for _, w := range ended {
		r.conclude(w, outcome)
	}
}

func (r *Replica) remove(w *write) {
	f := &r.inFlight
	last := f.all[len(f.all)-1]
	f.all[w.index], last.index = last, w.index
	f.all, w.index = f.all[:len(f.all)-1], -1
	f.release(w)
	f.latest.remove(w)
}

// tell answers a write's caller, if it still has one.
func (r *Replica) tell(w *write, outcome protocol.Outcome) {
	if w.caller.Via != nil {
		w.result.Outcome = outcome
		r.answer(w.caller, w.point, w.searching, w.result)
		w.caller, w.result.Value = protocol.Caller{}, nil
	}
}

// conclude answers a write's caller, and then those who waited for it.
func (r *Replica) conclude(w *write, outcome protocol.Outcome) {
	r.tell(w, outcome)
	for _, c := range r.waiting.take(&w.readers) {
		r.finishRead(c)
	}
	if r.watchers.count > 0 {
		r.wake(w.point)
	}
	for i := range r.drains {
		if d := &r.drains[i]; d.arc.Contains(w.point) {
			if d.left--; d.left == 0 {
				then := d.then
				r.drains = slices.Delete(r.drains, i, i+1)
				then()
			}
			return
		}
	}
}

type drain struct {
	arc  ring.Arc
	left int
	then func()
}

// Drain holds arc, and calls then once its writes in flight are acknowledged, unless the arc is
// served again or resigned first.
func (r *Replica) Drain(arc ring.Arc, then func()) {
	r.Hold(arc)
	d := drain{arc: arc, then: then}
	for _, w := range r.inFlight.all {
		if arc.Contains(w.point) {
			d.left++
		}
	}
	if d.left == 0 {
		then()
		return
	}
	r.drains = append(r.drains, d)
}
