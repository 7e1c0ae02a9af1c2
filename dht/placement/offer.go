package placement

import (
	"math"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

const (
	// searchBudget is about how many arcs one search looks at.
	searchBudget = 4096
	// leastCut is the fraction of an arc that is left on each side of a new position.
	leastCut = 1.0 / 1024
	// leastArc is the shortest arc that is cut.
	leastArc = 0x1p-44
)

// An offer is what would change if a member stood in some slot's arc. Who holds what depends only
// on the order of positions, so each load is linear in how much of the arc the member takes.
type offer struct {
	member  int
	made    int // the layout's clock; zero if never
	depth   int // how many arcs it depends on, from the slot's own backwards
	effects []effect
}

// An effect changes a gauge by fixed, and by slope times what is taken.
type effect struct {
	gauge        int
	fixed, slope float64
}

func (o *offer) add(e effect) {
	for i := range o.effects {
		if sum := &o.effects[i]; sum.gauge == e.gauge {
			sum.fixed, sum.slope = sum.fixed+e.fixed, sum.slope+e.slope
			return
		}
	}
	o.effects = append(o.effects, e)
}

// offerAt returns the offer of slot i to member m, which is kept until an arc near it changes.
func (l *layout) offerAt(i, m int) *offer {
	owner := l.at(i)
	o := &owner.offer
	fresh := o.made != 0 && o.member == m
	for back := 0; fresh && back < o.depth; back++ {
		fresh = back < len(l.slots) && l.at(i-back).changed <= o.made
	}
	if fresh {
		return o
	}

	*o = offer{member: m, made: l.clock, depth: 1, effects: slices.Grow(o.effects[:0], 3+l.view.Replicas)}
	o.add(effect{gauge: primaryOf(m), slope: 1})
	o.add(effect{gauge: primaryOf(owner.member), slope: -1})
	newcomer := &l.trial
	*newcomer = l.newSlot(m, owner.Point)
	l.displace(o, owner.holders, 0, effect{slope: 1})
	for ; o.depth <= len(l.slots); o.depth++ {
		s := l.at(i - o.depth)
		nearer := 1
		for nearer < len(s.holders) && s.holders[nearer].Point-s.Point <= owner.Point-s.Point-1 {
			nearer++
		}
		change := effect{fixed: s.share}
		if s == owner { // all the way round, to what is left of the arc that is cut
			change.slope = -1
		}
		if !l.displace(o, s.holders, nearer, change) {
			break
		}
	}
	o.depth = min(o.depth+1, len(l.slots))
	return o
}

// displace adds to o what happens to an arc of the given size if the trial slot comes after the
// nearest so many of its holders. It reports whether that slot would hold the arc.
func (l *layout) displace(o *offer, holders []*slot, nearer int, size effect) bool {
	if nearer == l.view.Replicas && len(l.zones) == 1 && l.trial.Zone == holders[0].Zone {
		return false
	}
	rivals := append(append(append(l.scratch[:0], holders[:nearer]...), &l.trial), holders[nearer:]...)
	l.scratch = rivals
	chosen := ring.Choose(l.view.Replicas, len(l.zones)+1, len(rivals), func(k int) (*slot, ring.Position) { return rivals[k], rivals[k].Position })
	if !slices.Contains(chosen, &l.trial) {
		return false
	}
	o.add(effect{copiesOf(o.member), size.fixed, size.slope})
	for _, holder := range holders {
		if !slices.Contains(chosen, holder) {
			o.add(effect{copiesOf(holder.member), -size.fixed, -size.slope})
		}
	}
	return true
}

// A cut is a place for a new position.
type cut struct {
	slot   int // whose arc it is in
	point  ring.Point
	change float64 // in the layout's cost; infinite if there is no such place
}

func noCut() cut { return cut{change: math.Inf(1)} }

// cutAt returns the best place for member m in the arc of slot i.
func (l *layout) cutAt(i, m int) cut {
	s := l.at(i)
	if s.share < leastArc {
		return noCut()
	}
	effects := l.offerAt(i, m).effects
	// The cost is convex and piecewise quadratic in what is taken, so Newton's method is quick.
	take := s.share / 2
	for range 4 {
		slope, curve := l.ragged*(2*take-s.share), 2*l.ragged
		for _, e := range effects {
			if e.slope == 0 {
				continue
			}
			g := &l.gauges[e.gauge]
			first, second := l.tariff.rise(g.excess(e.fixed + e.slope*take))
			rate := e.slope * g.scale
			slope, curve = slope+first*rate, curve+second*rate*rate
		}
		if curve == 0 {
			break
		}
		last := take
		if take = min(max(take-slope/curve, s.share*leastCut), s.share*(1-leastCut)); math.Abs(take-last) < s.share*leastCut {
			break
		}
	}
	c := cut{slot: i, point: l.at(i-1).Point + ring.Point(take*0x1p64), change: -2 * l.ragged * take * (s.share - take)}
	for _, e := range effects {
		g := &l.gauges[e.gauge]
		c.change += l.tariff.price(g.excess(e.fixed+e.slope*take)) - l.tariff.price(g.excess(0))
	}
	return c
}

// bestCut returns the better of best and the best place for member m that the budget finds. In a
// sample only the arcs of the nodes that were asked are known for sure.
func (l *layout) bestCut(m int, best cut) cut {
	const stride = 1_000_003 // a prime, so that a search that is cut short is spread round the ring
	step := stride % len(l.slots)
	l.turn %= len(l.slots)
	for seen, spent := 0, 0; seen < len(l.slots) && spent < searchBudget; seen++ {
		if l.turn += step; l.turn >= len(l.slots) {
			l.turn -= len(l.slots)
		}
		if s := l.slots[l.turn]; s.member < len(l.view.Nodes) {
			if c := l.cutAt(l.turn, m); c.better(best) {
				best = c
			}
			spent += s.offer.depth
		}
	}
	return best
}

// better ignores differences that are only rounding, which depends on the order of the nodes.
func (c cut) better(d cut) bool { return c.change < d.change-1e-9 }
