package chord

import (
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Table is a copy of all that a router knows.
type Table struct {
	Positions []Pointers `json:"positions"`
	Fingers   []Entry    `json:"fingers"` // sorted by point
}

// Pointers are what one position knows.
type Pointers struct {
	Point       ring.Point `json:"point"`
	Predecessor Entry      `json:"predecessor"` // zero if unknown
	// Successors starts with the next position, which may be this node's own, and goes on with
	// the nearest position of each further node.
	Successors []Entry `json:"successors"`
}

// Wanted returns up to n wanted holders of p without sending a message. It reports false unless
// p is in the arc of one of our positions, and that position's predecessor is known.
func (r *Router) Wanted(p ring.Point, n int) (Route, bool) {
	target := place{Point: p}
	i := r.facing(target, behind)
	pred, ok := r.owns(i, target, 0)
	if !ok {
		return Route{}, false
	}
	return newRoute(pred, r.wanted(i, n, 0)), true
}

// Changes returns a number that rises whenever Wanted or Neighbours may have a new answer.
func (r *Router) Changes() uint64 { return r.changes }

// Neighbours returns the other nodes in the successor lists, once each: the first of every list,
// then the second, and so on. The caller may keep the slice, but must not change it.
func (r *Router) Neighbours() []Node {
	if r.neighbours != nil {
		return r.neighbours
	}
	nodes, seen := []Node{}, map[wire.NodeID]bool{}
	for rank := range r.cfg.Successors + r.cfg.Zones - 1 {
		for i := range r.positions {
			if list := r.link(i, ahead).list; rank < len(list) && !seen[list[rank].ID] {
				seen[list[rank].ID] = true
				nodes = append(nodes, list[rank].Node)
			}
		}
	}
	r.neighbours = slices.Clip(nodes)
	return r.neighbours
}

// Share returns the fraction of the ring that our positions own. It reports false unless all
// their predecessors are known.
func (r *Router) Share() (share float64, known bool) {
	for i := range r.positions {
		pred, ok := r.predecessor(i, 0)
		if !ok {
			return 0, false
		}
		if point := r.positions[i].point; pred.Point != point || pred.ID >= r.cfg.Self.ID { // else it lost a tie
			share += ring.Arc{From: pred.Point, To: point}.Share()
		}
	}
	return share, true
}

// Stretches returns, for each position, its predecessors, itself and its successors, in the order
// of the ring. Each other node is there once on each side, at its nearest position.
func (r *Router) Stretches() [][]Entry {
	stretches := make([][]Entry, len(r.positions))
	for i := range stretches {
		stretch, after := slices.Clone(r.link(i, behind).list), r.link(i, ahead).list
		slices.Reverse(stretch)
		if r.state == member {
			stretch = append(stretch, r.entry(i))
		}
		stretches[i] = append(stretch, after[:min(len(after), r.cfg.Successors)]...)
	}
	return stretches
}

// Table returns the router's pointers and fingers.
func (r *Router) Table() Table {
	var t Table
	for i := range r.positions {
		p := Pointers{Point: r.positions[i].point}
		if pred, ok := r.predecessor(i, 0); ok {
			p.Predecessor = pred
		}
		l := r.link(i, ahead)
		if len(l.near) == 0 && r.state == member {
			p.Successors = append(p.Successors, r.entry(r.step(i, ahead)))
		}
		p.Successors = append(p.Successors, l.list...)
		t.Positions = append(t.Positions, p)
		t.Fingers = append(t.Fingers, r.fingerEntries(i)...)
	}
	slices.SortFunc(t.Fingers, func(a, b Entry) int { return a.place().compare(b.place()) })
	t.Fingers = slices.Compact(t.Fingers)
	return t
}
