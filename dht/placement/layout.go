package placement

import (
	"cmp"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// A layout is a View that can be changed a position at a time, and keeps every load up to date.
type layout struct {
	view    View
	tariff  tariff
	slots   []*slot  // in the order of the ring, from any point of it
	members []member // view.Nodes, and then the nodes of view.Others
	// ragged is the price of the square of an arc's length. Without one, neighbouring arcs that are
	// too long for a joiner to copy would never be cut, and would only get longer by comparison.
	ragged float64
	gauges []gauge // two for each member: see primaryOf and copiesOf

	mean     Load           // of the targets
	standing int            // members that have a slot
	zones    map[string]int // slots in each zone that has any
	clock    int            // counts changes
	turn     int            // where the next search starts

	// Room for working out an offer.
	trial   slot
	scratch []*slot
}

type member struct {
	id    uint64
	zone  string
	slots int
}

// A slot is a position and the arc that ends at it.
type slot struct {
	ring.Position
	member  int
	share   float64
	holders []*slot // in the order of the ring
	changed int     // the clock when either of those was last set
	offer   offer
}

// A gauge is one load of one member.
type gauge struct {
	load, target float64
	scale        float64 // turns a difference between them into a fraction of the target
}

func primaryOf(member int) int { return 2 * member }
func copiesOf(member int) int  { return 2*member + 1 }

func newLayout(v View) *layout {
	l := &layout{view: v, tariff: gentle(), zones: map[string]int{}}
	slots, index := make([]slot, 0, len(v.Others)+PositionsPerWeight*len(v.Nodes)), map[uint64]int{}
	for i, n := range v.Nodes {
		l.members = append(l.members, member{id: n.ID, zone: n.Zone})
		for _, point := range n.Points {
			slots = append(slots, l.newSlot(i, point))
		}
	}
	for _, p := range v.Others {
		if _, met := index[p.Node]; !met {
			index[p.Node] = len(l.members)
			l.members = append(l.members, member{id: p.Node, zone: p.Zone})
		}
		slots = append(slots, l.newSlot(index[p.Node], p.Point))
	}
	for i := range slots {
		l.slots = append(l.slots, &slots[i])
		l.count(&slots[i], 1)
	}
	slices.SortFunc(l.slots, func(a, b *slot) int { return a.Compare(b.Position) })
	l.gauges = make([]gauge, 2*len(l.members))
	for i := range l.slots {
		l.refresh(i)
	}
	l.aim()
	return l
}

// aim sets the targets. In a sample, a node is believed about its own load, and one that was not
// asked is taken to be at its target.
func (l *layout) aim() {
	targets := l.view.targets()
	mean := &l.mean
	for _, t := range targets {
		mean.Primary += t.Primary / float64(len(targets))
		mean.Copies += t.Copies / float64(len(targets))
	}
	set := func(g *gauge, target, mean float64) {
		// A tiny node is far from its target whatever is done, and must not outweigh the rest.
		g.target, g.scale = target, 1/max(target, mean/4)
	}
	for m := range l.members {
		primary, copies := &l.gauges[primaryOf(m)], &l.gauges[copiesOf(m)]
		target := *mean
		if m >= len(targets) {
			primary.load, copies.load = mean.Primary, mean.Copies
		} else if target = targets[m]; !l.view.Whole() {
			primary.load, copies.load = l.view.Nodes[m].Load.Primary, l.view.Nodes[m].Load.Copies
		}
		set(primary, target.Primary, mean.Primary)
		set(copies, target.Copies, mean.Copies)
	}
}

func (l *layout) shares() []Share {
	shares := make([]Share, len(l.view.Nodes))
	for m := range shares {
		primary, copies := l.gauges[primaryOf(m)], l.gauges[copiesOf(m)]
		shares[m] = Share{Load{primary.load, copies.load}, Load{primary.target, copies.target}, l.limit(m)}
	}
	return shares
}

// limit returns how full a member may be. A joiner relieves a node of about one arc or of nothing,
// so one with few arcs cannot be kept close to its target, and a tiny one may have a few arcs too many.
func (l *layout) limit(m int) float64 {
	switch positions := max(l.members[m].slots, 1); {
	case positions < PositionsPerWeight/2:
		return 1 + max(1/float64(positions), l.mean.Primary/8/l.gauges[primaryOf(m)].target)
	case l.view.Whole():
		return wholeLimit
	}
	return sampleLimit
}

func (l *layout) newSlot(m int, point ring.Point) slot {
	return slot{Position: ring.Position{Point: point, Node: l.members[m].id, Zone: l.members[m].zone}, member: m}
}

// at returns slot i, where i may be up to once round the ring out of range.
func (l *layout) at(i int) *slot {
	if i < 0 {
		i += len(l.slots)
	} else if i >= len(l.slots) {
		i -= len(l.slots)
	}
	return l.slots[i]
}

func (l *layout) arc(i int) ring.Arc { return ring.Arc{From: l.at(i - 1).Point, To: l.at(i).Point} }

// insert puts s before slot i.
func (l *layout) insert(i int, s *slot) {
	l.slots = slices.Insert(l.slots, i, s)
	l.count(s, 1)
	l.refresh(i + 1)
	for back := range l.slots {
		if l.refresh(i - back); !slices.Contains(l.at(i-back).holders, s) {
			break // nor does it hold any earlier arc
		}
	}
}

// remove takes out slot i, which must not be the only one. Inserting it at i puts it back.
func (l *layout) remove(i int) *slot {
	s := l.slots[i]
	l.slots = slices.Delete(l.slots, i, i+1)
	l.count(s, -1)
	l.carry(s, -s.share)
	s.share = 0
	for back := 1; back <= len(l.slots) && slices.Contains(l.at(i-back).holders, s); back++ {
		l.refresh(i - back)
	}
	l.refresh(i)
	return s
}

func (l *layout) count(s *slot, change int) {
	m := &l.members[s.member]
	if m.slots == 0 || m.slots+change == 0 {
		l.standing += change
	}
	m.slots += change
	if l.zones[m.zone] += change; l.zones[m.zone] == 0 {
		delete(l.zones, m.zone)
	}
}

// refresh works out again how long the arc of slot i is and who holds it.
func (l *layout) refresh(i int) {
	i = (i + len(l.slots)) % len(l.slots)
	s := l.slots[i]
	l.carry(s, -s.share)
	if before := l.at(i - 1); before.Point != s.Point || before.Compare(s.Position) >= 0 {
		s.share = l.arc(i).Share()
	} else {
		s.share = 0 // it lost a tie
	}
	s.holders = ring.Choose(min(l.view.Replicas, l.standing), len(l.zones), len(l.slots), func(k int) (*slot, ring.Position) {
		holder := l.at(i + k)
		return holder, holder.Position
	})
	if len(l.zones) > 1 {
		slices.SortStableFunc(s.holders, func(a, b *slot) int { return cmp.Compare(a.Point-s.Point, b.Point-s.Point) })
	}
	l.carry(s, s.share)
	l.clock++
	s.changed = l.clock
}

func (l *layout) carry(s *slot, share float64) {
	l.gauges[primaryOf(s.member)].load += share
	for _, holder := range s.holders {
		l.gauges[copiesOf(holder.member)].load += share
	}
}

// points returns where a member stands, in order.
func (l *layout) points(m int) (points []ring.Point) {
	for _, s := range l.slots {
		if s.member == m {
			points = append(points, s.Point)
		}
	}
	slices.Sort(points)
	return points
}
