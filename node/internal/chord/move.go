package chord

import (
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// Points returns where this node stands, in order.
func (r *Router) Points() []ring.Point {
	points := make([]ring.Point, len(r.positions))
	for i := range points {
		points[i] = r.positions[i].point
	}
	return points
}

// Move takes our position at from to a point on which we do not stand, and then calls done,
// perhaps before it returns. It looks the point up first, so that the position starts with the
// right neighbours. If that fails it moves all the same, and stabilization finds them.
func (r *Router) Move(from, to ring.Point, done func()) {
	r.start(&lookup{target: place{to, r.cfg.Self.ID}, n: r.cfg.Successors, done: func(a *answer, _ []Hop) {
		if r.standsOn(from) && !r.standsOn(to) {
			var found []Entry
			if a != nil {
				found = append([]Entry{a.Predecessor}, a.Wanted...)
			}
			r.move(from, to, found)
		}
		done()
	}})
	r.flush()
}

func (r *Router) move(from, to ring.Point, found []Entry) {
	r.postReports() // touched goes by index, and the indexes are about to change
	r.addPosition(to, found)
	r.dropPosition(r.facing(place{Point: from}, behind))
	for s := ahead; s <= behind; s++ {
		r.rebuild(s)
	}
	r.neighbours, r.fingers.missing = nil, true
	r.changes++
	r.touched = r.touched[:0]
	for i := range r.positions {
		r.positions[i].touched = false
		r.touch(i)
	}
	r.postReports() // unpaced: a neighbour should hear of the new point together with the old
}

// addPosition splits the gap that has point, and shares out what is known of it.
func (r *Router) addPosition(point ring.Point, found []Entry) {
	before := r.facing(place{point, r.cfg.Self.ID}, ahead)
	known := slices.Concat(found, r.link(before, ahead).near, r.link(r.step(before, ahead), behind).near)
	i, _ := slices.BinarySearch(r.Points(), point)
	r.positions = slices.Insert(r.positions, i, position{point: point})
	for s := ahead; s <= behind; s++ {
		j := r.step(i, s)
		gap := [...]int{ahead: i, behind: j}[s]
		inGap := r.believable(gap, known)
		r.relink(i, s, inGap)
		if kept := r.believable(gap, r.link(j, s.other()).near); len(kept) > 0 {
			r.relink(j, s.other(), kept)
		} else {
			r.relink(j, s.other(), inGap)
		}
	}
	r.link(i, behind).guessed = len(r.link(i, behind).near) > 0 // until the predecessor agrees
}

// dropPosition joins the gaps on both sides of position i, and tells its neighbours.
func (r *Router) dropPosition(i int) {
	for s := ahead; s <= behind; s++ {
		gone, j := r.link(i, s), r.step(i, s.other())
		if len(r.link(j, s).near) == 0 {
			r.link(j, s).guessed = gone.guessed
		}
		r.relink(j, s, slices.Concat(r.link(j, s).near, gone.near))
		if head := gone.head(); head.ID != 0 && r.state == member {
			p := r.parcel(head.Peer)
			p.Absent = append(p.Absent, r.positions[i].point)
			r.watch(head.Peer)
		}
	}
	r.positions = slices.Delete(r.positions, i, i+1)
}

// relink gives a link other nodes, in any order, and has it exchange reports afresh. Its list is
// left for rebuild.
func (r *Router) relink(i int, s side, entries []Entry) {
	l := r.link(i, s)
	near := r.trim(r.nearestFirst(i, s, slices.Clone(entries)), s)
	*l = link{near: near, filtered: l.filtered, guessed: l.guessed && len(near) > 0}
}

// rebuild makes every list on one side again from the gaps.
func (r *Router) rebuild(s side) {
	for i := range r.positions {
		r.link(i, s).list = nil
	}
	for i := range r.positions {
		for j := i; r.extend(j, s); {
			j = r.step(j, s.other())
		}
	}
}
