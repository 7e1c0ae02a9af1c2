package replica

import (
	"slices"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
)

// Past either limit, a Watch that would have to wait is refused as overloaded.
const (
	maxWatchers     = 1 << 17
	maxWatcherBytes = 32 << 20
)

// watchers are the calls that wait for a key to change. Waking one only makes it read again, so
// nothing here bears on what it is shown.
type watchers struct {
	at           map[ring.Point][]*call
	count, bytes int
}

// watch answers a Watch whose key is as its caller last saw it: when that changes, or time is up.
func (r *Replica) watch(c *call, svc *service, unchanged protocol.Reply) {
	w := &r.watchers
	if c.watched != 0 && r.env.Now() >= c.watched+protocol.WatchHold || !r.custody.LeaseHeld() {
		r.answerRead(c, svc, unchanged)
		return
	}
	if w.count >= maxWatchers || w.bytes >= maxWatcherBytes {
		c.caller.Reply(&protocol.Reply{Outcome: protocol.Overloaded})
		return
	}
	kept := *c
	if kept.result, kept.since = unchanged, 0; c.watched == 0 {
		kept.request, kept.watched = c.request.Clone(), r.env.Now()
	}
	w.at[c.point] = append(w.at[c.point], &kept)
	w.count, w.bytes = w.count+1, w.bytes+kept.request.Size()
}

// wake has the watchers of a point read again.
func (r *Replica) wake(p ring.Point) {
	w := &r.watchers
	calls := w.at[p]
	delete(w.at, p)
	for _, c := range calls {
		w.count, w.bytes = w.count-1, w.bytes-c.request.Size()
		r.do(c)
	}
}

// wakeIf wakes the points that have a watcher which is due, in order, to keep the core deterministic.
func (r *Replica) wakeIf(due func(*call) bool) {
	var points []ring.Point
	for p, calls := range r.watchers.at {
		if slices.ContainsFunc(calls, due) {
			points = append(points, p)
		}
	}
	slices.Sort(points)
	for _, p := range points {
		r.wake(p)
	}
}

// tickWatchers wakes those whose time is up, whose value has expired, or whose primary may have changed.
func (r *Replica) tickWatchers() {
	if r.watchers.count == 0 {
		return
	}
	oldest, leased := r.env.Now()-protocol.WatchHold, r.custody.LeaseHeld()
	r.wakeIf(func(c *call) bool { return c.watched <= oldest || !leased || r.expired(c.result.ExpiresAt) })
}
