package chord

import (
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	maxList    = MaxSuccessors + MaxZones - 1
	maxGreeted = 1 << 14
)

// A position is a point that this node stands on, and what it knows from there.
type position struct {
	point   ring.Point
	links   [2]link // by side
	fingers []finger
	touched bool // it is in Router.touched
}

// A link is what a position knows of one side. Its slices are replaced, never edited.
type link struct {
	near []Entry // the nodes in the gap; the first is the position's neighbour
	list []Entry // near, continued through our further gaps

	sent, heard uint64 // hashes of the last report each way; zero when one is owed
	stamp       stamp  // of the last report heard
	invited     place  // a nearer position that we have introduced ourselves to
	filtered    bool   // near lacks a node only because it is banned
	guessed     bool   // near ran out and was refilled with whatever we knew
}

func (r *Router) link(i int, s side) *link { return &r.positions[i].links[s] }

// head returns the neighbour, or the zero Entry if the gap is empty.
func (l *link) head() Entry {
	if len(l.near) == 0 {
		return Entry{}
	}
	return l.near[0]
}

// depth returns how many nodes a list on side s names. With three predecessors, a position
// knows its new arc the moment that two are dropped at once.
func (r *Router) depth(s side) int {
	if s == behind {
		return max(3, r.cfg.Successors/3)
	}
	return r.cfg.Successors
}

// trim makes a list, in place, of entries that are nearest first: one entry a node, as many
// nodes as side s keeps, and then, among successors, the first of each zone that is missing.
func (r *Router) trim(entries []Entry, s side) []Entry {
	list := entries[:0]
	zones := append(make([]string, 0, MaxZones), r.cfg.Self.Zone)
	for _, e := range entries {
		newZone := s == ahead && len(zones) < r.cfg.Zones && !slices.Contains(zones, e.Zone)
		if len(list) >= r.depth(s) && !newZone || names(list, e.ID) {
			continue
		}
		if newZone {
			zones = append(zones, e.Zone)
		}
		list = append(list, e)
	}
	return list
}

// setNear replaces what position i knows of the gap on side s. It does not keep near.
func (r *Router) setNear(i int, s side, near []Entry) {
	l := r.link(i, s)
	if slices.Equal(l.near, near) {
		return
	}
	old := l.head()
	l.near = slices.Clone(near)
	if head := l.head(); head != old {
		l.stamp = stamp{}
		r.refetch(i, s)
		r.changes++
		if log := r.cfg.Log.Debug(); log.Enabled() {
			log.Stringer("position", r.positions[i].point).Stringer(s.String(), head.Point).
				Str("addr", head.Addr).Msg("pointer changed")
		}
	}
	if s == ahead {
		r.fingers.missing = r.fingers.missing || len(near) >= r.cfg.Successors || len(r.positions[i].fingers) > 0
		r.greet(near)
	}
	for r.extend(i, s) {
		i = r.step(i, s.other())
	}
}

// extend rebuilds a list from its gap and the list of our next position, and reports whether
// that changed it.
func (r *Router) extend(i int, s side) bool {
	var room [32]Entry
	l := r.link(i, s)
	list := append(room[:0], l.near...)
	for _, e := range r.link(r.step(i, s), s).list {
		if !r.inGap(i, s, e.place()) { // else it came all the way round, from here
			list = append(list, e)
		}
	}
	switch list = r.trim(list, s); {
	case slices.Equal(list, l.list):
		return false
	case slices.Equal(list, l.near):
		l.list = l.near
	default:
		l.list = slices.Clone(list)
	}
	r.touch(i)
	if s == ahead {
		r.neighbours = nil
		r.changes++
	}
	return true
}

// believable returns those of entries that are other nodes' positions in the gap after our
// position i, and not banned.
func (r *Router) believable(i int, entries []Entry) (kept []Entry) {
	for _, e := range entries {
		if e.ID != r.cfg.Self.ID && r.inGap(i, ahead, e.place()) && r.bans.Get(e.ID) == nil {
			kept = append(kept, e)
		}
	}
	return kept
}

// offer makes e the neighbour of position i on side s if it is nearer than the present one.
func (r *Router) offer(i int, s side, e Entry) {
	l := r.link(i, s)
	if len(l.near) > 0 && !s.between(r.at(i), e.place(), l.head().place()) {
		return
	}
	near := []Entry{e}
	if s == ahead { // behind, a hole in the list could make us claim an arc that is not ours
		near = r.trim(append(near, l.near...), s)
	}
	r.replace(i, s, near)
}

// blend adds entries, in any order, to a list. They may have holes between them, so the
// neighbour is asked to report afresh.
func (r *Router) blend(i int, s side, entries []Entry) {
	r.setNear(i, s, r.trim(r.nearestFirst(i, s, slices.Concat(r.link(i, s).near, entries)), s))
	r.refetch(i, s)
}

// nearestFirst sorts entries, in place, as a walk from position i to side s meets them.
func (r *Router) nearestFirst(i int, s side, entries []Entry) []Entry {
	slices.SortStableFunc(entries, func(a, b Entry) int { return s.order(r.at(i), a.place(), b.place()) })
	return entries
}

// remove takes the entries that gone selects out of every list and finger. It returns the
// positions whose gap ahead lost one.
func (r *Router) remove(gone func(Entry) bool) (gaps []int) {
	for i := range r.positions {
		r.removeFingers(i, gone)
		j := r.step(i, ahead)
		after, before := r.removeNear(i, ahead, gone), r.removeNear(j, behind, gone)
		if after || before {
			gaps = append(gaps, i)
		}
	}
	return gaps
}

func (r *Router) removeNear(i int, s side, gone func(Entry) bool) bool {
	l := r.link(i, s)
	if !slices.ContainsFunc(l.near, gone) {
		return false
	}
	l.filtered = true
	r.setNear(i, s, slices.DeleteFunc(slices.Clone(l.near), gone))
	return true
}

// mend refills a list that has run out with whoever else is known in the gap after position i.
// Stabilization walks from there to the true neighbour.
func (r *Router) mend(i int) {
	j := r.step(i, ahead)
	after, before := r.link(i, ahead), r.link(j, behind)
	if len(after.near) > 0 && len(before.near) > 0 {
		return
	}
	known := slices.Concat(after.near, before.near, r.fingerEntries(i))
	if len(after.near) == 0 {
		r.blend(i, ahead, known)
	}
	if len(before.near) == 0 {
		r.blend(j, behind, known)
		before.guessed = len(known) > 0
		r.changes++
	}
}

// listed returns a way to reach a node that is in a list or a finger.
func (r *Router) listed(id wire.NodeID) (wire.Peer, bool) {
	for i := range r.positions {
		p := &r.positions[i]
		for s := range p.links {
			if k := index(p.links[s].near, id); k >= 0 {
				return p.links[s].near[k].Peer, true
			}
		}
		for f := range p.fingers {
			if k := index(p.fingers[f].nodes[:], id); k >= 0 && id != 0 {
				return p.fingers[f].nodes[k].Peer, true
			}
		}
	}
	return wire.Peer{}, false
}

// greet logs the nodes that are neighbours for the first time.
func (r *Router) greet(entries []Entry) {
	for _, e := range entries {
		if r.greeted[e.ID] {
			continue
		}
		if len(r.greeted) >= maxGreeted {
			clear(r.greeted)
		}
		r.greeted[e.ID] = true
		r.cfg.Log.Info().Stringer("node", e.ID).Str("addr", e.Addr).Msg("node joined")
	}
}

func index(list []Entry, id wire.NodeID) int {
	for i := range list {
		if list[i].ID == id {
			return i
		}
	}
	return -1
}

func names(list []Entry, id wire.NodeID) bool { return index(list, id) >= 0 }
