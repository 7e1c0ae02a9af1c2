package placement

import (
	"math"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

const (
	// secondThoughts is how many times, at most, a joiner chooses one of its positions again in the
	// light of the others: first by the gentle tariff, and then by the stern one.
	secondThoughts, sternThoughts = 16, 64
	// margin is how far below its limit a joiner tries to leave every node.
	margin = 0.01
	// raggedness is the price of an arc of the mean length: see layout.ragged.
	raggedness = 0.002
)

// Join returns count points, in order, for a node that is not in the view yet. They even out the
// ring as far as they can while no other node moves.
func (v View) Join(joiner Node, count int) []ring.Point {
	if len(v.Nodes) == 0 {
		return Spaced(count)
	}
	before := append(v.targets(), Load{})
	joiner.Points, joiner.Load = nil, Load{}
	m := len(v.Nodes)
	v.Nodes = append(slices.Clip(v.Nodes), joiner)
	l := newLayout(v)
	after := l.shares()
	var served, arcs float64
	for i, s := range after {
		served, arcs = served+s.Target.Primary, arcs+float64(len(v.Nodes[i].Points))
	}
	meanArc := served / (arcs + float64(count))
	l.ragged = raggedness / (meanArc * meanArc)

	// The targets move by steps, or the first positions would take all that they could.
	placed := make([]*slot, count)
	for k := range placed {
		done := float64(k+1) / float64(count)
		for i, from := range before {
			l.gauges[primaryOf(i)].target = from.Primary + done*(after[i].Target.Primary-from.Primary)
			l.gauges[copiesOf(i)].target = from.Copies + done*(after[i].Target.Copies-from.Copies)
		}
		c := l.bestCut(m, noCut())
		if math.IsInf(c.change, 1) { // a sample with no room in it
			return Spaced(count)
		}
		placed[k] = new(l.newSlot(m, c.point))
		l.insert(c.slot, placed[k])
	}

	for k := range min(secondThoughts, count) {
		l.rethink(placed[k])
	}
	l.tariff = stern()
	nearlyOverfull := func(s Share) bool { return s.Fullness() > s.Limit-margin }
	for k := 0; k < min(sternThoughts, 4*count) && slices.ContainsFunc(l.shares(), nearlyOverfull); k++ {
		l.rethink(placed[k%count])
	}
	return l.points(m)
}

// rethink moves s to the best place for it.
func (l *layout) rethink(s *slot) {
	i := slices.Index(l.slots, s)
	l.remove(i)
	if c := l.bestCut(s.member, l.cutAt(i, s.member)); !math.IsInf(c.change, 1) {
		i, s.Point = c.slot, c.point
	}
	l.insert(i, s)
}
