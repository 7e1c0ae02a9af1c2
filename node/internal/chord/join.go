package chord

import (
	"slices"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

const maxAudits = 4

// Found starts a ring, or stands on our positions among whichever nodes are known already.
func (r *Router) Found() {
	if r.state != member {
		r.stopPlacing()
		r.stand()
		r.flush()
	}
}

// Join looks all our positions up through via, in parallel, until it succeeds. After Withdraw
// that puts them back. On a router that has joined, it checks with one lookup that via is in
// the same ring, and merges the rings if not.
func (r *Router) Join(via wire.Peer) {
	if via.ID == r.cfg.Self.ID {
		return
	}
	switch r.state {
	case member:
		r.audit(via)
	case joining:
		r.via = via
	default:
		r.via = via
		r.enter(joining)
		r.placeAll(via)
	}
}

// Joined reports whether our positions are on the ring: after Found or a finished Join, and
// until Withdraw.
func (r *Router) Joined() bool { return r.state == member }

// stand announces our positions to their neighbours.
func (r *Router) stand() {
	r.enter(member)
	r.refetchWhere(func(*link) bool { return true })
}

// audit asks via's ring who follows one of our positions. Pointers that agree with each other
// can still be wrong, when the ring is split in two or winds round twice; then this differs.
func (r *Router) audit(via wire.Peer) {
	if r.audits >= maxAudits || r.placing > 0 {
		return
	}
	r.audits++
	i := r.cfg.Rand.IntN(len(r.positions))
	r.start(&lookup{purpose: auditing, target: r.at(i), n: 1, via: via, done: func(a *answer, _ []Hop) {
		r.audits--
		if a == nil || r.state != member {
			return
		}
		if list := r.link(i, ahead).list; len(list) > 0 && list[0].place() == a.Wanted[0].place() {
			r.lost.delete(via.ID)
			return
		}
		r.learn(a)
		r.placeAll(via)
	}})
}

// auditOwnRing audits through a far node, from which the walk has to come the long way round.
func (r *Router) auditOwnRing() {
	i := r.cfg.Rand.IntN(len(r.positions))
	far := r.fingerEntries(i)
	if len(far) == 0 {
		far = r.link(i, ahead).list
	}
	if len(far) > 0 {
		r.audit(far[r.cfg.Rand.IntN(len(far))].Peer)
	}
}

func (r *Router) placeAll(via wire.Peer) {
	if r.placing > 0 {
		return
	}
	r.placing = len(r.positions)
	for i := range r.positions {
		r.place(i, via)
	}
}

func (r *Router) place(i int, via wire.Peer) {
	r.start(&lookup{purpose: placing, target: r.at(i), n: r.cfg.Successors, via: via, done: func(a *answer, _ []Hop) {
		switch {
		case a != nil:
			r.learn(a)
		case r.state == joining:
			r.place(i, r.via)
			return
		}
		if r.placing--; r.placing == 0 && r.state == joining {
			r.stand()
		}
	}})
}

func (r *Router) stopPlacing() {
	r.placing = 0
	r.lookups = slices.DeleteFunc(r.lookups, func(l *lookup) bool {
		l.finished = l.purpose == placing
		return l.finished
	})
}

// learn takes the positions in an owner's answer into our lists.
func (r *Router) learn(a *answer) {
	entries := append([]Entry{a.Predecessor}, a.Wanted...)
	var gaps []int
	for _, e := range entries {
		if i := r.facing(e.place(), ahead); !slices.Contains(gaps, i) {
			gaps = append(gaps, i)
		}
	}
	for _, i := range gaps {
		inGap := r.believable(i, entries)
		r.blend(i, ahead, inGap)
		for _, e := range inGap {
			r.offer(r.step(i, ahead), behind, e)
		}
	}
	// In a merge we may have nearer neighbours than these two. They must hear of us even so.
	for s, e := range [2]Entry{ahead: a.Wanted[0], behind: a.Predecessor} {
		if r.state == member && e.ID != r.cfg.Self.ID {
			r.introduce(e, side(s))
		}
	}
}
