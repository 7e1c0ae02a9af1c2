package custody

import (
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/lease"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A primary makes three copies of arcs with keys at once, or many more of empty ones.
const (
	copyCost  = 100
	addBudget = 3 * copyCost
)

// fewestCopies is how few copies an arc makes do with while a node is away.
const fewestCopies = 2

// Wake makes the next Flush plan, because time has passed or the lease is back.
func (w *Warden) Wake() { w.due = true }

// Rerouted makes the next Flush look again at the arcs that were where routing wanted them.
func (w *Warden) Rerouted() {
	for _, t := range w.allTerms() {
		t.content = false
	}
	w.due = true
}

// Busy reports whether the core needs frequent ticks.
func (w *Warden) Busy() bool { return w.busy }

// Flush starts whatever the latest events have made due.
func (w *Warden) Flush() {
	for w.due {
		w.due, w.busy = false, false
		now := w.env.Now()
		w.tendClaims(now)
		w.tendTerms(now)
		if w.recordsChanged {
			w.recordsChanged = false
			w.shareRecords()
		}
	}
}

func (w *Warden) tendTerms(now time.Duration) {
	terms, budget, urgent := w.allTerms(), addBudget, false
	for _, t := range terms {
		if t.op != nil {
			budget -= t.op.cost
		}
		// A repair cannot wait, and nor can a node that is stopping.
		urgent = urgent || !t.content && t.state == served && (len(t.record) < w.replicas || w.losingMember(t))
	}
	w.Replica.Hurry(urgent)
	held := w.Lease.Held()
	for _, t := range terms {
		switch {
		case t.content || !w.current(t):
			continue
		case t.op != nil:
			w.tendOperation(t, now)
		case now < t.restAt || !held || t.queued && budget <= 0:
		case t.state == idle:
			w.takeOver(t)
		default:
			if w.move(t, now, budget > 0); t.op != nil {
				budget -= t.op.cost
			}
		}
		w.busy = w.busy || held && !t.content
	}
}

func (w *Warden) tendOperation(t *term, now time.Duration) {
	switch op := t.op; {
	case op.deadline != 0 && now > op.deadline, op.purpose == toAdd && w.Routing.Suspects(op.newcomer.ID):
		w.fail(t)
	case op.needsLease && w.Lease.Held():
		op.proceed()
	}
}

// move starts the next step, if there is one, that brings a served arc to its wanted holders.
// No step leaves it with fewer copies than the ring keeps, or than there are nodes staying, except
// to let a node go away.
func (w *Warden) move(t *term, now time.Duration, mayAdd bool) {
	t.queued = false
	wish, ok := w.wishFor(t, now)
	if !ok || slices.ContainsFunc(t.record, func(m protocol.Member) bool { return w.Routing.Suspects(m.ID) }) {
		return
	}
	if t.arc.Splits(wish.Arc.From) {
		w.carve(t.arc, wish)
		return
	}
	owner := wish.Holders[0]
	missing := slices.DeleteFunc(slices.Clone(wish.Holders), func(p wire.Peer) bool { return t.record.Index(p.ID) >= 0 })
	spare, hasSpare := w.spareMember(t, wish)
	switch {
	case owner.ID != w.env.Self.ID && t.record.Index(owner.ID) >= 0 && !w.Lease.Leaving(owner.ID):
		w.handOver(t, owner)
	case hasSpare && (len(t.record) > w.replicas || len(missing) == 0 && w.Lease.Leaving(spare.ID)),
		hasSpare && len(t.record) > fewestCopies && w.Lease.Intent(spare.ID) == lease.Away:
		w.drop(t, spare)
	case len(missing) > 0:
		keptFor := w.keptFor(t, now)
		missing = slices.DeleteFunc(missing, func(p wire.Peer) bool {
			return w.Routing.Suspects(p.ID) || w.Lease.Leaving(p.ID) || keptFor != 0 && p.ID != keptFor && p != owner
		})
		if t.queued = !mayAdd; mayAdd && len(missing) > 0 {
			w.add(t, missing[(protocol.IndexPeer(missing, t.full.ID)+1)%len(missing)]) // after any that had no room
		}
	case owner.ID != w.env.Self.ID || hasSpare:
	case t.arc.From == wish.Arc.From:
		t.content = true
	default:
		switch before := w.termAt(t.arc.From); {
		case before == nil || before.state != served || !wish.Arc.Covers(before.arc):
		case before.epoch.Ballot.Era != t.epoch.Ballot.Era:
			t.content = true // no one ballot can cover both
		case before.op == nil && before.record.Same(t.record):
			w.merge(before, t)
		}
	}
}

// carve cuts a served arc that spans several of routing's arcs, given the wish for its end.
func (w *Warden) carve(rest ring.Arc, wish Wish) {
	size := wish.Arc.Span()
	for ours := true; ours && rest.Splits(wish.Arc.From); wish, ours = w.Routing.Wanted(rest.To) {
		rest.To = wish.Arc.From
		w.split(rest.To)
	}
	// Each further cut takes a lookup. If many are to come, start another series from the middle.
	if rest.Span()/4 > size {
		w.Routing.Lookup(rest.From+ring.Point(rest.Span()/2), func(wish Wish, ok bool) {
			if t := w.termAt(wish.Arc.From); ok && t != nil && t.state == served && t.op == nil {
				w.split(wish.Arc.From)
			}
		})
	}
}

// keptFor returns the node for which adds to t's arc wait, if there is one. Once it is back they
// wait only for routing to catch up, since the arc may now want another node.
func (w *Warden) keptFor(t *term, now time.Duration) wire.NodeID {
	_, c := w.claims.At(t.arc.To)
	away := c.vacancy.node
	if w.Routing.Lists(away) && w.Lease.Present(away) {
		c.vacancy.until = min(c.vacancy.until, now+3*w.env.Period)
	}
	if now >= c.vacancy.until || len(t.record) < fewestCopies || w.losingMember(t) {
		return 0
	}
	return away
}

func (w *Warden) losingMember(t *term) bool {
	return slices.ContainsFunc(t.record, func(m protocol.Member) bool { return w.Lease.Leaving(m.ID) })
}

// spareMember returns a backup that routing does not want, a leaving one first.
func (w *Warden) spareMember(t *term, wish Wish) (spare protocol.Member, found bool) {
	for _, m := range t.record[1:] {
		if protocol.IndexPeer(wish.Holders, m.ID) < 0 && (!found || w.Lease.Leaving(m.ID)) {
			spare, found = m, true
		}
	}
	return spare, found
}

// A wishCache has the answer of a lookup, for an arc that this node serves but does not own.
type wishCache struct {
	Wish
	askedAt, heardAt time.Duration
}

// wishFor returns where the end of t's arc is wanted, if that is known and fresh.
func (w *Warden) wishFor(t *term, now time.Duration) (Wish, bool) {
	if wish, ok := w.Routing.Wanted(t.arc.To); ok {
		return wish, true
	}
	period, cache := w.env.Period, &t.wish
	if cache.heardAt != 0 && now-cache.heardAt < period/5 {
		return cache.Wish, cache.Holders[0].ID != w.env.Self.ID // if it were ours, Wanted would have said
	}
	// Ask again at once if the last answer has only aged.
	if cache.askedAt <= cache.heardAt || now-cache.askedAt > period/2 {
		cache.askedAt, cache.heardAt = now, 0
		w.Routing.Lookup(t.arc.To, func(wish Wish, ok bool) {
			if ok && w.current(t) && wish.Arc.Contains(t.arc.To) {
				cache.Wish, cache.heardAt, w.due = wish, w.env.Now(), true
				w.report(wish.Holders[0], t.arc) // so that it can direct callers here, and eras meet
			}
		})
	}
	return Wish{}, false
}

// shareRecords tells the lease core whom this member shares records with.
func (w *Warden) shareRecords() {
	var sharers protocol.Members
	seen := map[wire.NodeID]uint64{w.env.Self.ID: w.Lease.Self().Incarnation}
	holding := false
	for _, c := range w.claims.All() {
		if !w.holds(c) {
			continue
		}
		holding = true
		for _, m := range c.record {
			if seen[m.ID] != m.Incarnation && !w.Lease.HasVerdict(m) {
				seen[m.ID] = m.Incarnation
				sharers = append(sharers, m)
			}
		}
	}
	w.Lease.Share(sharers, holding)
}
