package chord

import (
	"cmp"
	"sort"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A place is a spot in the order of ring.Position: by point, then by node. With no node it is
// the point itself, which comes just before every position that stands on it.
type place struct {
	Point ring.Point
	Node  wire.NodeID
}

func (p place) compare(q place) int {
	if p.Point != q.Point {
		return cmp.Compare(p.Point, q.Point)
	}
	return cmp.Compare(p.Node, q.Node)
}

func (e Entry) place() place { return place{e.Point, e.ID} }

// A side is a direction round the ring.
type side uint8

const (
	ahead  side = iota // toward successors
	behind             // toward predecessors
)

func (s side) other() side { return 1 - s }

func (s side) String() string { return [...]string{"successor", "predecessor"}[s] }

// order compares p and q by how soon a walk from origin meets them. It meets origin last.
func (s side) order(origin, p, q place) int {
	sign := 1 - 2*int(s)
	pWraps, qWraps := sign*p.compare(origin) <= 0, sign*q.compare(origin) <= 0
	switch {
	case pWraps == qWraps:
		return sign * p.compare(q)
	case pWraps:
		return 1
	}
	return -1
}

// between reports whether a walk from origin meets p before end.
func (s side) between(origin, p, end place) bool { return s.order(origin, p, end) < 0 }

// at returns the place of our position i.
func (r *Router) at(i int) place { return place{r.positions[i].point, r.cfg.Self.ID} }

// entry returns our position i as others know it.
func (r *Router) entry(i int) Entry { return Entry{r.positions[i].point, r.cfg.Self} }

// step returns our next position after i on side s.
func (r *Router) step(i int, s side) int {
	n := len(r.positions)
	return (i + n + 1 - 2*int(s)) % n
}

// facing returns our position that has p in the gap on its side s.
func (r *Router) facing(p place, s side) int {
	i := sort.Search(len(r.positions), func(i int) bool { return r.at(i).compare(p) >= 0 })
	i %= len(r.positions)
	if s == ahead {
		return r.step(i, behind)
	}
	return i
}

// inGap reports whether p lies between our position i and our next on side s.
func (r *Router) inGap(i int, s side, p place) bool {
	return s.between(r.at(i), p, r.at(r.step(i, s)))
}

// standsOn reports whether one of our positions is at point.
func (r *Router) standsOn(point ring.Point) bool {
	return r.positions[r.facing(place{Point: point}, behind)].point == point
}
