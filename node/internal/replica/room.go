package replica

import (
	"math"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
)

// An ordered write is never refused, so the primary makes sure of room on every holder first. Backups
// report their free memory in each answer, and between answers the primary keeps count.

const (
	// pageMargin is kept free, since a table grows by whole pages.
	pageMargin = 128 << 10
	// Other primaries write to the same holders, so each has in flight at most this fraction of the
	// free memory, or else one write.
	freeShare = 8
	// A few bytes of Append or SetRange can have 16 MiB copied before it turns out that there is no
	// room. Past this many bytes of refused values, those two wait for the next tick.
	maxWasted = 64 << 20
)

// A Limit is how much a replica may hold, and what it does then.
type Limit struct {
	Bytes int64 // of the table; zero is no limit
	Evict bool  // instead of refusing writes
}

// room is the state of a replica's memory.
type room struct {
	Limit
	free         int64 // as last measured, less the writes since
	reservations []reservation
	hand         ring.Point // where eviction looks next
	evicted      int        // since the last tick, for large writes
	wasted       int        // bytes of values since the last tick, for which there was no room
	short        bool       // some holder had too little free at the last tick
}

// A reservation is room for the copy of an arc that this node is being given.
type reservation struct {
	arc   ring.Arc
	bytes int64
	// until is set if the copy was declined, and the reservation only makes primaries evict.
	until time.Duration
}

// Free measures how many more bytes this node may be sent. It can be below zero.
func (r *Replica) Free() int64 {
	r.room.free = r.measure(true)
	return r.room.free
}

func (r *Replica) measure(withDeclined bool) int64 {
	if r.room.Bytes == 0 {
		return math.MaxInt64 / 2
	}
	unused := r.room.Bytes - pageMargin - r.table.Bytes()
	free := unused
	for _, res := range r.room.reservations {
		free -= res.bytes
	}
	if free > r.room.Bytes/2 { // which spares finding out how much of each copy has come
		return free
	}
	for _, res := range r.room.reservations {
		if withDeclined || res.until == 0 {
			unused -= r.lacks(res)
		}
	}
	return unused
}

func (r *Replica) lacks(res reservation) int64 {
	return max(res.bytes-int64(r.table.Digest(res.arc).Bytes), 0)
}

// Reserve sets room aside for a copy of arc that has so many bytes, and reports whether there is any.
func (r *Replica) Reserve(arc ring.Arc, bytes uint64) bool {
	r.Unreserve(arc)
	res := reservation{arc: arc, bytes: int64(min(bytes, math.MaxInt64/(2*protocol.MaxArcs)))}
	need := r.lacks(res)
	granted := need == 0 || need+need/16 <= r.measure(false) // with its share of the index
	if !granted {
		res.bytes, res.until = res.bytes+need/16, r.env.Now()+r.env.Period
	}
	if need > 0 && (granted || r.room.Evict && need < r.room.Bytes/2) {
		r.room.reservations = append(r.room.reservations, res)
	}
	return granted
}

// Unreserve ends the reservations on arc, since its copy is complete or given up.
func (r *Replica) Unreserve(arc ring.Arc) {
	r.room.reservations = slices.DeleteFunc(r.room.reservations, func(res reservation) bool { return res.arc.Overlaps(arc) })
}

// leastFree returns the free memory of the service's fullest holder.
func (r *Replica) leastFree(svc *service) int64 {
	least := r.room.free
	for _, backup := range svc.backups {
		least = min(least, backup.Free)
	}
	return least
}

// spend counts a change in the size of every copy of the service's arc.
func (r *Replica) spend(svc *service, bytes int64) {
	r.room.free -= bytes
	for _, backup := range svc.backups {
		backup.Free -= bytes
	}
}

// admit finds room on every holder for an update, and notes its growth. Failing that, it answers
// the call or makes it wait.
func (r *Replica) admit(c *call, svc *service, u *update) bool {
	if u.change.Deletes {
		return true
	}
	u.growth = u.change.Footprint()
	if r.leastFree(svc) < freeShare*(r.inFlight.growth+u.growth)+r.slack() {
		r.Free()
		if old, found := r.table.Get(c.point, u.change.Key); found {
			if u.growth -= old.Footprint(); len(u.change.Value) <= len(old.Value) {
				u.growth = 0 // a lifetime can always be set
			}
		}
	}
	if u.growth <= 0 {
		return true
	}
	switch free := r.leastFree(svc); {
	case r.room.Evict && free-u.growth < r.slack():
		switch r.evictFor(svc, u) {
		case fits:
			r.spend(svc, u.growth)
			u.growth = 0
			return true
		case fitsLater:
			r.postpone(c, &r.waiting.room)
		case neverFits:
			r.refuseAsFull(c, svc, u)
		}
		return false
	case r.inFlight.growth > 0 && (free < freeShare*(r.inFlight.growth+u.growth) || len(r.waiting.room) > 0 && !r.filling && c.parcels == nil):
		r.postpone(c, &r.waiting.room)
		return false
	case free < u.growth:
		r.refuseAsFull(c, svc, u)
		return false
	}
	r.spend(svc, u.growth)
	return true
}

func (r *Replica) refuseAsFull(c *call, svc *service, u *update) {
	r.room.wasted += len(u.change.Value) - len(c.request.Value)
	for _, backup := range svc.backups {
		backup.Poll() // in case word of its new room was lost
	}
	r.answer(c.caller, c.point, c.request.Searching, protocol.Reply{Outcome: protocol.Full})
}

func (r *Replica) tickRoom() {
	r.room.reservations = slices.DeleteFunc(r.room.reservations, func(res reservation) bool { return res.until != 0 && res.until < r.tickedAt })
	r.Free()
	r.room.evicted, r.room.wasted = 0, 0
	r.room.short = r.room.Evict && r.custody.LeaseHeld() && r.restoreSlack()
}
