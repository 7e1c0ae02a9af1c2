package store

import "github.com/ringlet-dht/ringlet/dht/ring"

const (
	warmedAtOnce = 32
	cacheLine    = 64
	warmedBytes  = 3 * cacheLine // of a record; the processor streams in the rest by itself
)

// Warm brings the entries at some points into the processor's cache, for calls that are about to
// follow. Finding an entry takes a chain of cache misses. Here each link of that chain is taken
// for many points in a row, so that their misses overlap.
func (t *Table) Warm(points []ring.Point) {
	for ; len(points) > 0; points = points[min(len(points), warmedAtOnce):] {
		t.warm(points[:min(len(points), warmedAtOnce)])
	}
}

// warm returns a sum of what it read, and is never inlined, so that the reads are kept.
//
//go:noinline
func (t *Table) warm(points []ring.Point) (sum byte) {
	var room [warmedAtOnce]struct {
		slots  slots
		tag    tag
		record record
	}
	steps := room[:len(points)]
	for i, p := range points {
		l := t.leafAt(p)
		steps[i].slots, steps[i].tag = t.slots(l.node), l.tag(p)
	}
	for i := range steps {
		if s := steps[i].slots; len(s) > 0 {
			at := s.guess(steps[i].tag) * slotSize // give or take a few slots
			sum += s[max(at-cacheLine/2, 0)] + s[min(at+cacheLine/2, len(s))-1]
		}
	}
	for i := range steps {
		s := steps[i].slots
		if j, found := s.find(steps[i].tag); found {
			steps[i].record = t.record(s.ref(j))
		}
	}
	for i := range steps {
		if r := steps[i].record; len(r) > 0 {
			sum += r.touch()
		}
	}
	return sum
}

// warmSlots does the same for the records that a walk is about to visit.
//
//go:noinline
func (t *Table) warmSlots(s slots) (sum byte) {
	for i := range s.len() {
		sum += t.record(s.ref(i)).touch()
	}
	return sum
}

// touch reads a byte from each of a record's first cache lines.
func (r record) touch() byte {
	last := min(len(r), warmedBytes) - 1
	return r[0] + r[last/2] + r[last]
}
