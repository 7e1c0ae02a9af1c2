package custody

import (
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
)

// takeOver makes this holder the primary of t's arc, under a new ballot. A verdict on any member
// meanwhile makes it start again, without that one.
func (w *Warden) takeOver(t *term) {
	t.op = &operation{purpose: toTakeOver, name: "taking over"}
	record := protocol.Members{w.Lease.Self()}
	var holders []*stream.Out

	var fenceAll, checkLease, makeEqual, install func()
	// 1. Every listed member promises the ballot, holder or not, or has a verdict.
	fenceAll = func() {
		for _, member := range t.record {
			if member.ID == w.env.Self.ID || w.Lease.HasVerdict(member) {
				continue
			}
			t.op.fenced = append(t.op.fenced, member)
			w.askPromise(t, member.Peer, t.epoch, func(p *promise, out *stream.Out) bool {
				if p.until != t.arc.To {
					t.failures = 0
					w.split(p.until) // each half is taken over by itself
					return false
				}
				if p.holder {
					record, holders = append(record, p.jury.Member), append(holders, out)
				}
				return p.jury.Member.Is(member)
			})
		}
		t.after(checkLease)
	}
	// 2. Only then does our lease prove that nobody has gone on without us.
	checkLease = func() {
		if t.op.needsLease = !w.Lease.Held(); t.op.needsLease {
			t.op.next = checkLease
			return
		}
		makeEqual()
	}
	// 3. The copies can differ only in writes that were never acknowledged. Ours decides those.
	makeEqual = func() {
		for _, out := range holders {
			w.equalize(t, out)
		}
		t.after(install)
	}
	// 4. Install on ourselves, then on the others.
	install = func() {
		if len(record) < len(t.record) {
			t.away = 0 // a copy was lost, which cannot wait
		}
		w.installHere(t, record, func() {
			w.installOn(t, holders, func() { w.serve(t, holders) })
		})
	}
	w.bid(t, fenceAll)
}

// bid promises a new ballot of our own on t's arc, and calls then when that is on disk.
func (w *Warden) bid(t *term, then func()) {
	_, c := w.claims.At(t.arc.To)
	w.highest++
	t.state = taking
	t.epoch = protocol.Epoch{Ballot: protocol.Ballot{Era: c.promised.Era, Number: w.highest, Node: w.env.Self.ID}}
	for arc, c := range w.claims.Edit(t.arc) {
		c.promised, c.through, c.orphaned = t.epoch.Ballot, nil, 0
		w.save(arc, c)
	}
	w.sync(t, then)
}

// serve ends a take over or a recover.
func (w *Warden) serve(t *term, backups []*stream.Out) {
	w.finish(t)
	w.env.Counters.TakeOvers++
	event := w.env.Log.Debug()
	if t.why != "" {
		event = w.env.Log.Info().Str("why", t.why)
	}
	event.Stringer("arc", t.arc).Int("copies", len(t.record)).Msg("took over")
	t.state, t.backups, t.failures, t.why = served, backups, 0, ""
	w.Replica.Serve(t.arc, t.epoch.Ballot, t.record.Peers(), backups)
}

// merge makes one term of two that are next to each other and have the same members.
func (w *Warden) merge(first, second *term) {
	second.arc.From = first.arc.From
	w.terms.Set(second.arc, second)
	w.retake(second)
}
