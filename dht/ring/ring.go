package ring

import (
	"cmp"
	"iter"
	"slices"
)

// A Position is a point that a node stands on. A node usually has several.
type Position struct {
	Point Point
	Node  uint64 // the node's identity
	Zone  string // the node's failure domain; the empty name is a zone like any other
}

// Compare orders positions by point and then by node, so that everyone breaks a tie alike.
func (a Position) Compare(b Position) int {
	if a.Point != b.Point {
		return cmp.Compare(a.Point, b.Point)
	}
	return cmp.Compare(a.Node, b.Node)
}

// A Ring is a set of positions. Each owns the arc from the position before it up to itself. Of
// several on one point, that of the lowest node owns the arc and the others have none.
//
// A Ring never changes, so it is safe for concurrent use.
type Ring struct {
	positions []Position // sorted
	points    []Point    // of positions, packed for searching
	nodes     int
	zones     int
}

// New returns the ring of the given positions, whose order does not matter.
func New(positions []Position) *Ring {
	sorted := slices.SortedFunc(slices.Values(positions), Position.Compare)
	r := &Ring{positions: slices.CompactFunc(sorted, func(a, b Position) bool { return a.Compare(b) == 0 })}
	nodes, zones := map[uint64]bool{}, map[string]bool{}
	for _, p := range r.positions {
		r.points = append(r.points, p.Point)
		nodes[p.Node], zones[p.Zone] = true, true
	}
	r.nodes, r.zones = len(nodes), len(zones)
	return r
}

// Owner returns the first position at or after p, and its arc. On an empty ring both are zero.
func (r *Ring) Owner(p Point) (Position, Arc) {
	if len(r.points) == 0 {
		return Position{}, Arc{}
	}
	i := r.index(p)
	return r.positions[i], r.arc(i)
}

// Wanted returns a position for each of the n nodes that should hold p, as Choose picks them,
// or for every node if there are fewer.
func (r *Ring) Wanted(p Point, n int) []Position {
	first := r.index(p)
	return Choose(min(n, r.nodes), r.zones, len(r.positions), func(i int) (Position, Position) {
		position := r.positions[(first+i)%len(r.positions)]
		return position, position
	})
}

// Arcs yields every arc and its owner, in the order of their points.
func (r *Ring) Arcs() iter.Seq2[Arc, Position] {
	return func(yield func(Arc, Position) bool) {
		for i, position := range r.positions {
			tied := i > 0 && r.points[i-1] == position.Point
			if !tied && !yield(r.arc(i), position) {
				return
			}
		}
	}
}

// Choose picks up to n holders on distinct nodes from a stretch of a ring, for callers that do
// not know the whole of it. The stretch has length items; at(0) is the owner, and at(i) returns
// the i-th item after it with its position.
//
// The owner comes first, then the first node of each further zone, then the nearest of the other
// nodes. So the choice for n starts with the choice for n-1. The search for further zones ends
// once it has as many as zones says; pass n if their number is not known.
func Choose[T any](n, zones, length int, at func(i int) (T, Position)) []T {
	if n <= 0 || length <= 0 {
		return nil
	}
	var room [8]Position
	taken, chosen := room[:0], make([]T, 0, min(n, length))
	pick := func(limit int, newZone bool) {
		for i := 0; i < length && len(chosen) < limit; i++ {
			item, p := at(i)
			clash := func(q Position) bool { return q.Node == p.Node || newZone && q.Zone == p.Zone }
			if !slices.ContainsFunc(taken, clash) {
				taken, chosen = append(taken, p), append(chosen, item)
			}
		}
	}
	pick(min(n, zones), true)
	pick(n, false)
	return chosen
}

func (r *Ring) index(p Point) int {
	i, _ := slices.BinarySearch(r.points, p)
	if i == len(r.points) {
		return 0
	}
	return i
}

func (r *Ring) arc(i int) Arc {
	return Arc{r.points[(i+len(r.points)-1)%len(r.points)], r.points[i]}
}
