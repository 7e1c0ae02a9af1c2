package custody

import (
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/lease"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// auditRest is how many lease periods, per ten arcs, a backup goes without asking whether its
// primary still serves. Verdicts and fences bring the news first; this is the backstop.
const auditRest = 10

// tendClaims looks after the copies that this node does not serve. It takes over an arc that
// nobody leads, and asks around about one that may have gone on without it.
func (w *Warden) tendClaims(now time.Duration) {
	var orphans, audits []ring.Arc
	for arc, c := range w.claims.All() {
		if !c.listed && (!c.keeping || w.Lease.Leaving(w.env.Self.ID)) {
			continue
		}
		t := w.termAt(arc.To)
		if t != nil && t.state == served {
			continue
		}
		if t == nil && c.orphaned == 0 && w.holds(c) && w.leaderless(c) {
			c.orphaned = now
		}
		if t == nil && c.orphaned != 0 && w.Lease.Held() {
			if w.busy = true; now >= c.orphaned+w.turn(c) {
				orphans = append(orphans, arc)
				continue
			}
		}
		if now >= c.auditAt {
			audits = append(audits, arc)
		}
	}
	for _, arc := range orphans {
		if _, c := w.claims.At(arc.To); w.holds(c) {
			w.beginTerm(arc, "nobody was serving")
		} else {
			w.recover(arc)
		}
	}
	for _, arc := range audits {
		w.audit(arc, now)
	}
}

// leaderless reports whether the owner of a holder's promise is certain not to be serving.
func (w *Warden) leaderless(c *claim) bool {
	leader := c.record.Index(c.promised.Node)
	return leader < 0 || c.promised.Node == w.env.Self.ID || w.Lease.HasVerdict(c.record[leader])
}

// turn returns how long this node lets those before it in the record go first.
func (w *Warden) turn(c *claim) (wait time.Duration) {
	for _, m := range c.record[:c.record.Index(w.env.Self.ID)] {
		if !w.holds(c) || !w.Lease.HasVerdict(m) && !w.Routing.Suspects(m.ID) {
			wait += w.env.Period / 4
		}
	}
	return wait
}

// trust notes that an arc is being served, with this node as a holder.
func (w *Warden) trust(c *claim) {
	c.doubts, c.orphaned = 0, 0
	c.auditAt = w.env.Now() + w.env.Jitter(auditRest*w.env.Period*time.Duration(1+w.claims.Len()/10))
}

// audit asks the arc's leader how it stands. When in doubt it asks the whole record, and the
// node that routing points to.
func (w *Warden) audit(arc ring.Arc, now time.Duration) {
	_, c := w.claims.At(arc.To)
	doubtful := c.doubts > 0 || !w.holds(c)
	c.auditAt = now + w.env.Jitter(w.env.Period/4<<min(c.doubts, 2))
	c.doubts++
	c.cleared = nil
	if !w.holds(c) && len(c.record) == 1 && c.orphaned == 0 {
		c.orphaned, w.due = now, true // nobody else has a say
	}

	var asked []wire.Peer
	ask := func(p wire.Peer) {
		if p.ID != w.env.Self.ID && protocol.IndexPeer(asked, p.ID) < 0 {
			asked = append(asked, p)
			w.env.Net.Send(p, wire.Control, &inquiry{w.Lease.Self().Incarnation, arc})
		}
	}
	for _, p := range slices.Concat(c.record.Peers(), c.hint) {
		if doubtful || p.ID == c.promised.Node {
			ask(p)
		}
	}
	if doubtful {
		w.Routing.Lookup(arc.To, func(wish Wish, ok bool) {
			if ok {
				ask(wish.Holders[0])
			}
		})
	}
}

// report tells a peer how this node stands on arc.
func (w *Warden) report(to wire.Peer, arc ring.Arc) {
	if to.ID == w.env.Self.ID {
		return
	}
	m := &report{incarnation: w.Lease.Self().Incarnation}
	for part, c := range w.claims.Within(arc) {
		m.pieces = append(m.pieces, piece{part, c.custodyState, w.standing(part, c)})
	}
	w.env.Disk.Sync(func() { w.env.Net.Send(to, wire.Control, m) })
}

func (w *Warden) standing(arc ring.Arc, c *claim) standing {
	switch t := w.termAt(arc.To); {
	case t != nil && t.content:
		return content
	case t != nil && t.state == served:
		return serving
	case t != nil:
		return leading
	case w.holds(c):
		return holding
	}
	return outside
}

func (w *Warden) onReport(from wire.Peer, m *report) {
	w.due = true
	for _, p := range m.pieces {
		w.see(p.promised)
		w.meetEra(p.arc, p.promised)
		for _, arc := range w.piecesOf(p.arc) {
			w.weigh(from, arc, &p)
		}
	}
}

// dispensable reports whether to let go of an arc that has gone on without this node. A copy is
// kept until it is plain that the node will not be added, since it would spare that add most of
// its work. Routing needs a while to want a node that has just returned.
func (w *Warden) dispensable(c *claim, primary standing) bool {
	const grace = 6 // lease periods
	switch intent := w.Lease.Intent(w.env.Self.ID); {
	case !c.keeping || intent == lease.Away:
		return primary >= serving
	case intent == lease.Staying && w.returnedAt != 0 && w.env.Now() < w.returnedAt+grace*w.env.Period:
		return false
	}
	return primary == content
}

// weigh acts on another node's word about an arc that lies within one claim.
func (w *Warden) weigh(from wire.Peer, arc ring.Arc, p *piece) {
	whole, c := w.claims.At(arc.To)
	listed := p.record.Has(w.Lease.Self())
	switch {
	case p.promised.Era != c.promised.Era:
		if p.standing >= holding {
			w.report(from, arc) // it has yet to meet our era
		}
		return
	case w.holds(c) && !listed && p.standing >= serving && p.installed.Compare(c.installed) > 0 && w.Lease.Lapsed():
		// By I2 there is a verdict on us, though every juror that could say so may have left.
		w.Lease.Reincarnate(nil)
		return
	case (c.listed || c.keeping) && !listed && p.installed.Compare(c.installed) > 0 && w.dispensable(c, p.standing):
		w.release(arc, nil)
		return
	case w.termAt(arc.To) != nil:
		return
	case whole != arc:
		w.claims.Cut(arc.From)
		w.claims.Cut(arc.To)
		_, c = w.claims.At(arc.To)
	}
	if p.standing >= holding && p.installed.Compare(c.installed) >= 0 {
		c.hint = protocol.AddPeers([]wire.Peer{from}, p.record.Peers()...)
	}
	switch {
	case w.holds(c) && p.standing >= serving && listed && p.promised == c.promised:
		w.trust(c)
	case w.holds(c):
		// A report from before its bid says nothing.
		if from.ID == c.promised.Node && p.promised.Compare(c.promised) >= 0 && p.standing < leading && c.orphaned == 0 {
			c.orphaned = w.env.Now() + w.env.Period/2 // its successor's fence may be on the way
		}
	case c.record.Index(from.ID) < 0:
	case p.standing > outside || p.installed.Compare(c.installed) > 0:
		c.cleared, c.orphaned = nil, 0
	default:
		c.cleared = protocol.AddPeers(slices.Clip(c.cleared), from)
		if len(c.cleared) == len(c.record)-1 && c.orphaned == 0 {
			c.orphaned = w.env.Now()
		}
	}
}
