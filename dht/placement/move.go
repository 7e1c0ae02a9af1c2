package placement

import (
	"cmp"
	"math"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

const (
	// leaps is how many positions are tried all round the ring. The rest are tried between their
	// neighbours.
	leaps = 8
	// leastGain is the fall in cost that is worth a move. Since the cost cannot fall for ever,
	// moving ends, even on a ring that cannot be made even.
	leastGain = 2e-4
)

// A Move takes one position of a node to another point.
type Move struct {
	Node     uint64
	From, To ring.Point
}

// Apply returns points, in order, as they are after the move.
func (m Move) Apply(points []ring.Point) []ring.Point {
	points = append(slices.DeleteFunc(slices.Clone(points), func(p ring.Point) bool { return p == m.From }), m.To)
	slices.Sort(points)
	return points
}

// NextMove returns the move that does most to even the ring out. It reports false if no node is
// overfull, or if no move would help enough.
func (v View) NextMove() (Move, bool) {
	l := newLayout(v)
	if !slices.ContainsFunc(l.shares(), Share.Overfull) || len(l.slots) < 2 {
		return Move{}, false
	}
	l.tariff = stern()
	now := l.cost()
	var move Move
	gain := max(leastGain, now/200)
	// try takes slot i out, asks where it should go, and returns what its absence would cost.
	try := func(i int, worth float64, where func(m int) cut) (absence float64) {
		s := l.remove(i)
		absence = l.cost() - now
		c := where(s.member)
		l.insert(i, s)
		if g := -(absence + c.change) * worth; g > gain+1e-9 && c.point != s.Point {
			move, gain = Move{s.Node, s.Point, c.point}, g
		}
		return absence
	}

	type candidate struct {
		slot    int
		absence float64
	}
	var movable []candidate
	for i := range len(l.slots) {
		if m := l.slots[i].member; m < len(v.Nodes) && !v.Nodes[m].Fixed {
			movable = append(movable, candidate{i, try(i, 1, func(m int) cut { return l.cutAt(i, m) })})
		}
	}
	// A leap moves whole arcs at both ends, so it must gain twice as much as a slide.
	slices.SortStableFunc(movable, func(a, b candidate) int { return cmp.Compare(math.Round(a.absence*1e9), math.Round(b.absence*1e9)) })
	for _, c := range movable[:min(len(movable), leaps)] {
		try(c.slot, 0.5, func(m int) cut { return l.bestCut(m, noCut()) })
	}
	return move, move.Node != 0
}
