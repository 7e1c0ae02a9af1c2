package replica

import (
	"bytes"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/dht/store"
)

// reapedPerTick is how many entries one tick looks at for expiry.
const reapedPerTick = 4096

// A reaper goes round the served arcs, so that keys which expire unread give their memory back.
type reaper struct {
	mortal bool // some entry has had a lifetime
	after  ring.Point
	busy   bool // the last tick found many
}

func (r *Replica) wallMillis() int64 { return int64(r.env.Clock.Now().Wall / time.Millisecond) }

func (r *Replica) expired(expiresAt int64) bool { return expiresAt != 0 && expiresAt <= r.wallMillis() }

// expire deletes a key on every copy, or a next primary with a slower clock would bring it back.
func (r *Replica) expire(svc *service, p ring.Point, key []byte) {
	r.env.Counters.Expired++
	r.delete(svc, p, key)
}

// delete orders a delete that no caller asked for.
func (r *Replica) delete(svc *service, p ring.Point, key []byte) {
	r.order(svc, &update{change: Stored{store.Entry{Point: p, Key: key}, true}}, nil)
}

func (r *Replica) reap() {
	r.reaper.busy = false
	if !r.reaper.mortal || r.inFlight.full() || !r.custody.LeaseHeld() {
		return
	}
	var dead []store.Entry
	left := reapedPerTick
	for arc, svc := range r.services.Within(ring.Arc{From: r.reaper.after, To: r.reaper.after}) {
		if *svc != nil && (*svc).serving && left > 0 {
			r.table.Walk(arc, func(e store.Entry) bool {
				if r.expired(e.ExpiresAt) {
					dead = append(dead, store.Entry{Point: e.Point, Key: bytes.Clone(e.Key)})
				}
				left, r.reaper.after = left-1, e.Point
				return left > 0
			})
		}
	}
	for _, e := range dead {
		// One delete may let waiting writes through, to the other keys too.
		now, _ := r.table.Get(e.Point, e.Key)
		if svc := r.serving(e.Point); svc != nil && r.expired(now.ExpiresAt) {
			r.expire(svc, e.Point, e.Key)
		}
	}
	r.reaper.busy = len(dead) > reapedPerTick/10
}
