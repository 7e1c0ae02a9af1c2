package chord

import (
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Chord's stabilize and rectify are mirror images here. A position reports to its neighbour on
// each side whenever what lies on its far side changes. Whoever hears from a position nearer
// than its neighbour takes that one instead; whoever only hears of one introduces itself, and
// takes it when it replies.

// A parcel is an update that is being put together for one peer.
type parcel struct {
	to wire.Peer
	update
}

func (r *Router) onUpdate(from wire.Peer, m *update) {
	switch {
	case m.From.ID != from.ID || !r.heard(from, m.Term):
	case r.state == withdrawn:
		r.send(from, r.farewell())
	case r.state == member:
		for _, point := range m.Absent {
			r.removePosition(place{point, from.ID})
		}
		for i := range m.Reports {
			r.onReport(m, &m.Reports[i])
		}
	}
}

func (r *Router) onReport(m *update, rep *report) {
	sender, s := Entry{rep.Point, m.From}, rep.Side.other()
	i := r.facing(sender.place(), s)
	l := r.link(i, s)
	if sender == l.head() && m.before(l.stamp) {
		return
	}

	facesUs := rep.Facing.ID == r.cfg.Self.ID
	if facesUs && !r.standsOn(rep.Facing.Point) {
		p := r.parcel(sender.Peer)
		p.Absent, facesUs = append(p.Absent, rep.Facing.Point), false
	}
	nearer := rep.Facing.ID != r.cfg.Self.ID &&
		s.between(r.at(i), rep.Facing.place(), sender.place()) && !r.banned(rep.Facing.Peer)

	if len(l.near) == 0 || s.order(r.at(i), sender.place(), l.head().place()) <= 0 {
		r.adopt(i, s, sender, rep)
		l.stamp = m.stamp
		if l.guessed && facesUs {
			l.guessed = false
			r.changes++
		}
	} else if facesUs {
		// It overlooks our neighbour. Either that one is news to it, or that one is dead.
		r.refer(i, s, sender)
		r.probe(l.head().Peer)
	}

	if hint := rep.Facing; nearer && hint.place() != l.invited && s.between(r.at(i), hint.place(), l.head().place()) {
		l.invited = hint.place()
		r.introduce(hint, s)
	}
}

// introduce tells a position about the nearest of ours that has it on side s.
func (r *Router) introduce(to Entry, s side) {
	rep := r.report(r.facing(to.place(), s), s, to)
	rep.Ask = true
	r.post(to.Peer, rep)
}

// adopt makes sender the neighbour of position i, and takes the rest of the list from its report.
func (r *Router) adopt(i int, s side, sender Entry, rep *report) {
	var room [32]Entry
	l := r.link(i, s)
	near := append(room[:0], sender)
	l.filtered = false
	for _, e := range rep.Beyond {
		inOrder := s.between(r.at(i), near[len(near)-1].place(), e.place())
		switch {
		case !inOrder || e.ID == r.cfg.Self.ID || !r.inGap(i, s, e.place()):
		case r.banned(e.Peer):
			l.filtered = true
		default:
			near = append(near, e)
		}
	}
	r.replace(i, s, r.trim(near, s))
	l.heard = rep.hash()
	if rep.Facing.place() != r.at(i) {
		r.watch(sender.Peer) // until it takes us for its neighbour too
	}
	if rep.Ask {
		l.sent = 0
		r.touch(i)
	}

	// The sender may be the nearest to the other end of the gap too.
	r.offer(r.step(i, s), s.other(), sender)
}

// replace is setNear that tells a displaced neighbour who came between.
func (r *Router) replace(i int, s side, near []Entry) {
	old := r.link(i, s).head()
	r.setNear(i, s, near)
	if r.state == member && old.ID != 0 && old.ID != near[0].ID {
		r.refer(i, s, old)
	}
}

// refer tells a position that is not the neighbour of position i about the nearest one to it
// that we know between the two.
func (r *Router) refer(i int, s side, to Entry) {
	l := r.link(i, s)
	hint := l.head()
	for _, e := range l.near {
		if s.between(r.at(i), e.place(), to.place()) {
			hint = e
		}
	}
	rep := r.report(i, s, to)
	rep.Facing = hint
	r.post(to.Peer, rep)
}

// report describes position i to a position on its side s. The receiver knows best what lies
// past its own next position, so the list stops there.
func (r *Router) report(i int, s side, to Entry) report {
	beyond := r.link(i, s.other()).list
	if k := index(beyond, to.ID); k >= 0 {
		beyond = beyond[:k]
	}
	return report{Point: r.positions[i].point, Side: s, Facing: to, Beyond: beyond}
}

// removePosition drops a position that its node says it does not stand on.
func (r *Router) removePosition(p place) {
	for _, i := range r.remove(func(e Entry) bool { return e.place() == p }) {
		r.mend(i)
		r.refetch(i, ahead)
		r.refetch(r.step(i, ahead), behind)
	}
}

// digest sums up the reports that have passed both ways between our positions and a node's.
// The node arrives at the same sum exactly when neither has anything to tell the other.
func (r *Router) digest(id wire.NodeID) (sum uint64) {
	if r.state != member {
		return 0
	}
	for i := range r.positions {
		for s := range r.positions[i].links {
			if l := &r.positions[i].links[s]; len(l.near) > 0 && l.near[0].ID == id {
				sum += l.sent + l.heard
			}
		}
	}
	return sum
}

// resync exchanges all reports with a peer whose digest differs, at the address it spoke from.
func (r *Router) resync(peer wire.Peer) {
	for i := range r.positions {
		for s := ahead; s <= behind; s++ {
			if l := r.link(i, s); l.head().ID == peer.ID {
				near := slices.Clone(l.near)
				near[0].Peer = peer
				r.setNear(i, s, near)
				r.refetch(i, s)
			}
		}
	}
}

// refetchWhere exchanges reports again over the links that stale selects.
func (r *Router) refetchWhere(stale func(*link) bool) {
	for i := range r.positions {
		for s := ahead; s <= behind; s++ {
			if stale(r.link(i, s)) {
				r.refetch(i, s)
			}
		}
	}
}

func (r *Router) refetch(i int, s side) {
	l := r.link(i, s)
	l.sent, l.heard, l.invited = 0, 0, place{}
	r.touch(i)
}

func (r *Router) touch(i int) {
	if p := &r.positions[i]; !p.touched {
		p.touched = true
		r.touched = append(r.touched, i)
	}
}

// flush ends an event. It sends the reports that have changed, in one update for each peer.
func (r *Router) flush() {
	if r.mayReport() {
		r.postReports()
	}
	for i := range r.outbox {
		r.send(r.outbox[i].to, &r.outbox[i].update)
	}
	r.paced += len(r.outbox)
	r.outbox = slices.Delete(r.outbox, 0, len(r.outbox))
}

// mayReport paces the updates. When many nodes join at once, a list changes again and again, and
// only its latest state is worth sending.
func (r *Router) mayReport() bool {
	if now := r.now(); now-r.pacedSince >= r.cfg.Period/10 {
		r.pacedSince, r.paced = now, 0
	}
	return r.cfg.Pace == 0 || r.paced < r.cfg.Pace
}

// Behind reports whether changes are waiting to be sent, which needs frequent ticks.
func (r *Router) Behind() bool { return len(r.touched) > 0 }

func (r *Router) postReports() {
	for _, i := range r.touched {
		r.positions[i].touched = false
		for s := ahead; s <= behind && r.state == member; s++ {
			l := r.link(i, s)
			if len(l.near) == 0 {
				continue
			}
			rep := r.report(i, s, l.head())
			if hash := rep.hash(); hash != l.sent {
				l.sent, rep.Ask = hash, l.heard == 0
				r.post(l.head().Peer, rep)
			}
		}
	}
	r.touched = r.touched[:0]
}

func (r *Router) post(to wire.Peer, rep report) {
	p := r.parcel(to)
	p.Reports = append(p.Reports, rep)
	r.watch(to)
}

// parcel returns an update for a peer with room for one more report or absent point.
func (r *Router) parcel(to wire.Peer) *parcel {
	for i := len(r.outbox) - 1; i >= 0; i-- {
		if p := &r.outbox[i]; p.to.ID == to.ID && len(p.Reports)+len(p.Absent) < maxReports {
			return p
		}
	}
	r.serial++
	r.outbox = append(r.outbox, parcel{to, update{stamp: stamp{r.term, r.serial}, From: r.cfg.Self}})
	return &r.outbox[len(r.outbox)-1]
}

// hash covers all that the receiver keeps of a report. It is never zero.
func (rep *report) hash() uint64 {
	h := uint64(rep.Side)
	mix := func(v ring.Point) {
		h = (h ^ uint64(v)) * 0x9e3779b97f4a7c15
		h ^= h >> 29
	}
	mix(1)
	mix(rep.Point)
	mix(rep.Facing.Point)
	mix(ring.Point(rep.Facing.ID))
	for i := range rep.Beyond {
		e := &rep.Beyond[i]
		mix(e.Point)
		mix(ring.Point(e.ID))
		mix(ring.HashString(e.Addr))
		mix(ring.HashString(e.Zone))
	}
	return h | 1
}
