package chord

import (
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// leadsPerKind is how many likely owners an answer names, and how many nodes before the target.
const leadsPerKind = 5

func (r *Router) onQuery(from wire.Peer, q *query) {
	for _, id := range q.Silent {
		r.suspect(id)
	}
	if !q.Without && r.bans.Get(from.ID) != nil {
		r.probe(from)
	}
	r.send(from, r.answer(from.ID, q))
}

// answer says who should hold the target if we own it, and else whom to ask next.
func (r *Router) answer(asker wire.NodeID, q *query) *answer {
	a := &answer{Term: r.term, Lookup: q.Lookup, Member: r.state == member}
	var absent wire.NodeID
	if q.Without {
		absent = asker
	}
	i := r.facing(q.Target, behind)
	if pred, ok := r.owns(i, q.Target, absent); ok {
		a.Predecessor, a.Wanted = pred, r.wanted(i, int(q.N), absent)
		return a
	}
	r.direct(a, i, q, asker)
	return a
}

// predecessor returns the position before our position i, leaving out those of the node absent.
func (r *Router) predecessor(i int, absent wire.NodeID) (Entry, bool) {
	l, prev := r.link(i, behind), r.step(i, behind)
	if r.state != member || l.guessed {
		return Entry{}, false
	}
	for _, e := range l.near {
		if e.ID != absent {
			return e, true
		}
	}
	empty := !slices.ContainsFunc(r.link(prev, ahead).near, func(e Entry) bool { return e.ID != absent })
	return r.entry(prev), empty
}

// owns reports whether target is in the arc of our position i, and returns its predecessor.
func (r *Router) owns(i int, target place, absent wire.NodeID) (Entry, bool) {
	pred, ok := r.predecessor(i, absent)
	return pred, ok && behind.between(r.at(i), target, pred.place())
}

// wanted returns the n holders for the arc of our position i.
func (r *Router) wanted(i, n int, absent wire.NodeID) []Entry {
	list := r.link(i, ahead).list
	if k := index(list, absent); k >= 0 {
		list = slices.Concat(list[:k], list[k+1:])
	}
	n = max(n, 1)
	return ring.Choose(n, n, 1+len(list), func(k int) (Entry, ring.Position) {
		e := r.entry(i)
		if k > 0 {
			e = list[k-1]
		}
		return e, ring.Position{Point: e.Point, Node: uint64(e.ID), Zone: e.Zone}
	})
}

// direct fills an answer with the best leads to a target in the gap behind our position i.
func (r *Router) direct(a *answer, i int, q *query, asker wire.NodeID) {
	prev := r.step(i, behind)
	a.From, a.To = r.at(prev), r.at(i)
	leads := make([]lead, 0, 32)
	add := func(l lead) {
		if l.ID != 0 && l.ID != asker && !slices.Contains(q.Silent, l.ID) {
			leads = append(leads, l)
		}
	}
	past := func(e Entry) bool { return ahead.between(r.at(prev), q.Target, e.place()) }

	// A list has no holes, zones aside, so the entries after the target are likely owners.
	for rank, e := range slices.Backward(r.link(prev, ahead).list) {
		if rank < r.cfg.Successors || !past(e) {
			add(lead{Entry: e, Owner: past(e)})
		}
	}
	for _, f := range r.positions[prev].fingers {
		if ahead.between(r.at(prev), q.Target, place{Point: f.target}) {
			continue
		}
		for _, e := range f.nodes {
			add(lead{Entry: e, Owner: past(e), Finger: true})
		}
	}
	// So are our predecessors, if we know them as far back as the target.
	l := r.link(i, behind)
	if k := slices.IndexFunc(l.near, func(e Entry) bool { return !past(e) }); k > 0 && !l.guessed {
		for _, e := range l.near[:k+1] {
			add(lead{Entry: e, Owner: past(e)})
		}
		if l.near[0].ID != asker {
			a.From = l.near[k].place()
		}
	}

	slices.SortStableFunc(leads, func(x, y lead) int { return x.compare(&y, q.Target) })
	leads = slices.CompactFunc(leads, func(x, y lead) bool { return x.place() == y.place() })
	owners := 0
	for owners < len(leads) && leads[owners].Owner {
		owners++
	}
	leads = slices.Delete(leads, min(owners, leadsPerKind), owners)
	a.Leads = leads[:min(len(leads), min(owners, leadsPerKind)+leadsPerKind)]
}

// side returns the side of the target that a lead is on.
func (l *lead) side() side {
	if l.Owner {
		return ahead
	}
	return behind
}

// compare puts likely owners first, and then the nearer to the target.
func (l *lead) compare(m *lead, target place) int {
	if l.Owner != m.Owner {
		return int(l.side()) - int(m.side())
	}
	return l.side().order(target, l.place(), m.place())
}
