package replica

import (
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/dht/store"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
)

// A cache keeps some slack on every holder. A write that would eat into it first evicts as much as it
// adds, and ticks win back what moves and other primaries have taken. Eviction is a delete by the
// primary, of the least recently used of the next few keys round the ring.

const (
	evictionSample = 16
	// Writes of more than largeGrowth evict only evictedPerTick keys between them, and then wait.
	largeGrowth    = 32 << 10
	evictedPerTick = 4096
)

// slack returns the memory that a cache keeps free, or zero for a store.
func (r *Replica) slack() int64 {
	if !r.room.Evict {
		return 0
	}
	return max(r.room.Bytes/128, 32<<10)
}

// A fit is whether eviction has made room for a write.
type fit uint8

const (
	fits fit = iota
	fitsLater
	neverFits
)

// evictFor evicts until an update leaves every holder its slack, or as much of that as it had.
func (r *Replica) evictFor(svc *service, u *update) fit {
	holders := append(append(make([]*stream.Out, 0, 8), nil), svc.backups...)
	hopeless := func(holder *stream.Out) bool { return u.growth > *r.freeOn(holder)+r.evictable(holder) }
	large := u.growth > largeGrowth
	if large && slices.ContainsFunc(holders, hopeless) {
		return neverFits
	}
	filling := r.filling
	r.filling = true // no waiting write may come between the update's decision and its order
	defer func() { r.filling = filling }()
	for _, holder := range holders {
		free := r.freeOn(holder)
		had := *free
		for *free-u.growth < min(had, r.slack()) {
			if large && r.room.evicted >= evictedPerTick {
				return fitsLater
			}
			if !r.evict(ring.Arc{}, holder, &u.change.Point) {
				break
			}
			if large {
				r.room.evicted++
			}
		}
		if *free-u.growth < min(had, 0) {
			return neverFits
		}
	}
	return fits
}

// freeOn returns the count of a backup's free memory, or for nil this node's.
func (r *Replica) freeOn(holder *stream.Out) *int64 {
	if holder == nil {
		return &r.room.free
	}
	return &holder.Free
}

// evictable returns the bytes that this node could evict from a backup, or for nil from itself.
func (r *Replica) evictable(holder *stream.Out) (bytes int64) {
	for arc, svc := range r.services.All() {
		if (*svc).servesWith(holder) {
			bytes += int64(r.table.Digest(arc).Bytes)
		}
	}
	return bytes
}

func (svc *service) servesWith(holder *stream.Out) bool {
	return svc != nil && svc.serving && (holder == nil || slices.Contains(svc.backups, holder))
}

// restoreSlack evicts for the holders that have lost much of their slack, and reports whether any has.
func (r *Replica) restoreSlack() (short bool) {
	holders := []*stream.Out{nil}
	for _, svc := range r.services.All() {
		if *svc != nil {
			for _, backup := range (*svc).backups {
				if backup.Free < r.slack()/2 && !slices.Contains(holders, backup) {
					holders = append(holders, backup)
				}
			}
		}
	}
	for _, holder := range holders {
		free := r.freeOn(holder)
		if *free >= r.slack()/2 {
			continue
		}
		goal := *free + (r.slack()-*free)/4 // other primaries are evicting for it too
		for n := 0; *free < goal && n < evictedPerTick && !r.inFlight.full() && r.evict(ring.Arc{}, holder, nil); n++ {
			short = true
		}
	}
	return short
}

// Thin evicts a sixteenth of a served arc that a newcomer had no room for, if the ring is a cache.
func (r *Replica) Thin(arc ring.Arc) {
	if r.room.Evict {
		for n := min(r.table.Count(arc)/16+1, evictedPerTick); n > 0 && r.evict(arc, nil, nil); n-- {
		}
	}
}

// evict deletes one key of an arc that this node serves and a backup holds, where nil is any backup,
// and reports whether there was one. It leaves the keys on a spared point alone.
func (r *Replica) evict(within ring.Arc, holder *stream.Out, spared *ring.Point) bool {
	var victim store.Entry
	var footprint int64
	sampled, longest := 0, -1
	stretches := []ring.Arc{within}
	if within.Whole() {
		stretches[0] = ring.Arc{From: r.room.hand, To: r.room.hand}
	} else if within.Splits(r.room.hand) {
		stretches = []ring.Arc{{From: r.room.hand, To: within.To}, {From: within.From, To: r.room.hand}}
	}
	for _, stretch := range stretches {
		for arc, svc := range r.services.Within(stretch) {
			if sampled == evictionSample {
				break
			}
			if !(*svc).servesWith(holder) {
				continue
			}
			r.table.WalkIdle(arc, func(e store.Entry, idle int) bool {
				if r.expired(e.ExpiresAt) {
					idle = 1 << 16 // beyond any that is alive
				}
				if idle > longest && (spared == nil || e.Point != *spared) {
					victim.Point, victim.Key, footprint, longest = e.Point, append(victim.Key[:0], e.Key...), e.Footprint(), idle
				}
				sampled, r.room.hand = sampled+1, e.Point
				return sampled < evictionSample
			})
		}
	}
	if longest < 0 {
		return false
	}
	svc := r.serving(victim.Point)
	r.env.Counters.Evicted++
	r.spend(svc, -footprint)
	r.delete(svc, victim.Point, victim.Key)
	return true
}
