package replica

import (
	"math"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/dht/store"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// sweptPerTick bounds how long deleting a discarded arc keeps the node from other work.
const sweptPerTick = 8192

// Every change to the table goes through this file, and so to the disk.

// Restore takes back one entry that was saved to disk.
func (r *Replica) Restore(entry wire.Message) {
	switch m := entry.(type) {
	case *Stored:
		m.applyTo(r)
	case *prune:
		m.applyTo(r)
	}
}

// apply makes a change, and reports whether it stored a value in the place of one that was alive.
func (r *Replica) apply(m *Stored) (overwrote bool) {
	overwrote = m.applyTo(r)
	r.env.Disk.Save(m)
	return overwrote
}

func (m *Stored) applyTo(r *Replica) (overwrote bool) {
	r.RaiseMark(m.Version)
	if m.Deletes {
		r.table.Delete(m.Point, m.Key)
		return false
	}
	r.reaper.mortal = r.reaper.mortal || m.ExpiresAt != 0
	replaced, expiresAt := r.table.Put(m.Entry)
	return replaced && !r.expired(expiresAt)
}

func (r *Replica) prune(m *prune) {
	m.applyTo(r)
	r.env.Disk.Save(m)
}

func (m *prune) applyTo(r *Replica) {
	slices.Sort(m.keep)
	r.table.DeleteFunc(m.arc, func(e store.Entry) bool {
		if len(m.keep) == 0 {
			return true
		}
		_, kept := slices.BinarySearch(m.keep, e.Sum())
		return !kept
	})
}

// SaveKeys saves about so many bytes of the entries that follow a point, so that older disk
// entries can be forgotten. It returns the last point done, and whether that is the ring's top.
func (r *Replica) SaveKeys(after ring.Point, bytes int) (last ring.Point, wrapped bool) {
	var entry Stored
	done := r.walk(ring.Arc{From: after, To: math.MaxUint64}, bytes, func(e store.Entry) int {
		entry.Entry = e
		r.env.Disk.Save(&entry)
		return entrySize(e)
	})
	return done.To, done.To == math.MaxUint64
}

// walk visits entries from the start of arc until their costs use up a budget, and returns the part
// of arc that it has covered. Keys that share a point stay together.
func (r *Replica) walk(arc ring.Arc, budget int, visit func(store.Entry) (cost int)) (covered ring.Arc) {
	covered = arc
	last, first := arc.From, true
	r.table.Walk(arc, func(e store.Entry) bool {
		if budget <= 0 && !first && e.Point != last {
			covered.To = last
			return false
		}
		budget -= visit(e)
		last, first = e.Point, false
		return true
	})
	return covered
}

// entrySize is about what an entry takes on the wire or on disk.
func entrySize(e store.Entry) int { return len(e.Key) + len(e.Value) + entryCost }

// Discard deletes this node's copy of arc, a little at each tick.
func (r *Replica) Discard(arc ring.Arc) {
	r.trash.Set(arc, true)
	r.littered = true
}

// Keep stops the discarding of arc, since a primary is about to make what is left equal to its own.
func (r *Replica) Keep(arc ring.Arc) {
	if r.littered {
		r.trash.Set(arc, false)
	}
}

// Clear deletes this node's copy of arc at once.
func (r *Replica) Clear(arc ring.Arc) {
	r.Keep(arc)
	r.prune(&prune{arc: arc})
}

func (r *Replica) sweep() {
	left := r.sweepQuota()
	for r.littered && left > 0 {
		var arc ring.Arc
		r.littered = false
		for piece, discarded := range r.trash.All() {
			if *discarded {
				arc, r.littered = piece, true
				break
			}
		}
		if !r.littered {
			r.trash = ring.Map[bool]{}
			return
		}
		r.table.Walk(arc, func(e store.Entry) bool {
			if left--; left == 0 {
				arc.To = e.Point
			}
			return left > 0
		})
		r.Clear(arc)
	}
}
