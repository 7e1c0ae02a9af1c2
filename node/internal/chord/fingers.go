package chord

import (
	"math/bits"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// The node's finger table is kept in parts, one for each gap. A lookup always leaves from the
// nearest of our positions, so a position needs only the fingers that land in its own gap and
// beyond its successor list: about log2(N/Successors) of them.

// A finger leads to a point that lies a power of two after a position.
type finger struct {
	target ring.Point
	// The point's owner and the next wanted holder, so that a dead owner does not cost a walk
	// half its stride. An entry is zero if it was not found, or is outside the gap.
	nodes [2]Entry
}

// fingerWork is the upkeep of the finger table, which takes one lookup at a time.
type fingerWork struct {
	missing bool       // a finger may have to be added or removed
	looking bool       // a lookup is under way
	last    ring.Point // the target refreshed last
}

// fingerBits returns the powers of two, from low up to but not including high, at which
// position i needs fingers.
func (r *Router) fingerBits(i int) (low, high int) {
	point, near := r.positions[i].point, r.link(i, ahead).near
	if len(near) < r.cfg.Successors {
		return 0, 0
	}
	gap := ring.Arc{From: point, To: r.positions[r.step(i, ahead)].point}
	return bits.Len64(uint64(near[r.cfg.Successors-1].Point - point)), bits.Len64(gap.Span())
}

// fillFingers discards the fingers that are no longer needed, and looks up one that is missing.
func (r *Router) fillFingers() {
	if !r.fingers.missing || r.fingers.looking || r.state != member {
		return
	}
	for i := range r.positions {
		p := &r.positions[i]
		low, high := r.fingerBits(i)
		p.fingers = slices.DeleteFunc(p.fingers, func(f finger) bool {
			bit := bits.TrailingZeros64(uint64(f.target - p.point))
			return bit < low || bit >= high
		})
		for bit := high - 1; bit >= low && len(p.fingers) < high-low; bit-- {
			if target := p.point + 1<<bit; p.finger(target) < 0 {
				r.lookUpFinger(i, target)
				return
			}
		}
	}
	r.fingers.missing = false
}

// refreshFinger looks the next finger up again, and reports whether there is one. It takes one
// round trip if the finger is still right.
func (r *Router) refreshFinger() bool {
	at, last, next := -1, r.fingers.last, ring.Point(0)
	for i := range r.positions {
		for _, f := range r.positions[i].fingers {
			if at < 0 || f.target-last-1 < next-last-1 {
				at, next = i, f.target
			}
		}
	}
	if at < 0 || r.fingers.looking {
		return false
	}
	r.fingers.last = next
	r.lookUpFinger(at, next)
	return true
}

func (r *Router) lookUpFinger(i int, target ring.Point) {
	r.fingers.looking = true
	point := r.positions[i].point
	r.start(&lookup{target: place{Point: target}, n: len(finger{}.nodes), done: func(a *answer, _ []Hop) {
		r.fingers.looking = false
		if r.positions[i].point != point {
			return // a position has moved meanwhile
		}
		f := finger{target: target}
		if a != nil {
			copy(f.nodes[:], r.believable(i, a.Wanted))
		}
		p := &r.positions[i]
		if k := p.finger(target); k >= 0 {
			p.fingers[k] = f
		} else {
			p.fingers = append(p.fingers, f)
		}
	}})
}

func (p *position) finger(target ring.Point) int {
	return slices.IndexFunc(p.fingers, func(f finger) bool { return f.target == target })
}

func (r *Router) removeFingers(i int, gone func(Entry) bool) {
	p := &r.positions[i]
	n := len(p.fingers)
	p.fingers = slices.DeleteFunc(p.fingers, func(f finger) bool { return slices.ContainsFunc(f.nodes[:], gone) })
	r.fingers.missing = r.fingers.missing || len(p.fingers) < n
}

func (r *Router) fingerEntries(i int) (entries []Entry) {
	for _, f := range r.positions[i].fingers {
		for _, e := range f.nodes {
			if e.ID != 0 {
				entries = append(entries, e)
			}
		}
	}
	return entries
}
