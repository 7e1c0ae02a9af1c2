package replica

import (
	"bytes"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
)

// Past either limit, a request that would have to wait is refused as overloaded.
const (
	maxWaitingCalls = 1 << 16
	maxWaitingBytes = 64 << 20
)

// patience is the fraction of a lease period after which a waiting call is sent back to its
// client, which may find that another node has taken over.
const patience = 4

// waiting is the calls that have had no effect and no answer yet.
type waiting struct {
	turn         []*call // for a take over or a lease
	room         []*call // for room in flight, first come first served; the rest wait on some write
	count, bytes int
}

func (c *call) size() int { return c.request.Size() + len(c.result.Value) }

// take empties a queue of waiting calls.
func (w *waiting) take(queue *[]*call) []*call {
	calls := *queue
	*queue = nil
	for _, c := range calls {
		w.forget(c)
	}
	return calls
}

func (w *waiting) forget(c *call) { w.count, w.bytes = w.count-1, w.bytes-c.size() }

// turnAway tells a call's client to look elsewhere.
func (r *Replica) turnAway(c *call) {
	if c.batch != nil {
		c.leaveOut()
		return
	}
	r.custody.Redirect(c.request, c.caller)
}

// postpone makes a call that cannot start yet wait, unless it came in a batch.
func (r *Replica) postpone(c *call, queue *[]*call) {
	if c.batch != nil {
		c.leaveOut()
		return
	}
	r.wait(c, queue)
}

// wait puts a copy of the call in a queue.
func (r *Replica) wait(c *call, queue *[]*call) {
	if r.waiting.count >= maxWaitingCalls || r.waiting.bytes >= maxWaitingBytes {
		c.caller.Reply(&protocol.Reply{Outcome: protocol.Overloaded})
		return
	}
	kept := c.keep(r.env.Now())
	*queue = append(*queue, kept)
	r.waiting.count++
	r.waiting.bytes += kept.size()
}

// keep returns a copy of the call that outlasts the event.
func (c *call) keep(now time.Duration) *call {
	kept := *c
	kept.result.Value = bytes.Clone(c.result.Value)
	if c.since == 0 {
		kept.request, kept.since = c.request.Clone(), now
	}
	return &kept
}

// Resume tries the calls that wait for their turn again.
func (r *Replica) Resume() {
	for _, c := range r.waiting.take(&r.waiting.turn) {
		r.do(c)
	}
	r.fillRoom()
}

// fillRoom starts as many waiting writes as there is room for.
func (r *Replica) fillRoom() {
	if r.filling {
		return
	}
	r.filling = true
	for w := &r.waiting; len(w.room) > 0 && !r.inFlight.full(); {
		c, n := w.room[0], len(w.room)
		w.forget(c)
		r.do(c)
		if last := len(w.room) - 1; last >= n { // it has to wait again, and keeps its place
			w.room[0], w.room = w.room[last], w.room[:last]
			break
		}
		w.room[0], w.room = nil, w.room[1:]
	}
	r.filling = false
}

func (r *Replica) expireWaiting() {
	if r.waiting.count == 0 {
		return
	}
	oldest := r.env.Now() - r.env.Period/patience
	expire := func(c *call) bool {
		if c.since > oldest {
			return false
		}
		r.waiting.forget(c)
		r.turnAway(c)
		return true
	}
	r.waiting.turn = slices.DeleteFunc(r.waiting.turn, expire)
	r.waiting.room = slices.DeleteFunc(r.waiting.room, func(c *call) bool {
		if c.since > oldest {
			return false
		}
		r.waiting.forget(c)
		c.caller.Reply(&protocol.Reply{Outcome: protocol.Overloaded})
		return true
	})
	for _, w := range r.inFlight.all {
		w.readers = slices.DeleteFunc(w.readers, expire)
	}
}
