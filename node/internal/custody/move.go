package custody

import (
	"slices"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/lease"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// add makes another node a holder, while writes go on.
func (w *Warden) add(t *term, peer wire.Peer) {
	op := &operation{purpose: toAdd, name: "adding " + peer.String(), newcomer: protocol.Member{Peer: peer}, harmless: true}
	if t.op, op.cost, op.bytes = op, 1, w.Replica.Table().Digest(t.arc).Bytes; op.bytes > 0 {
		op.cost = copyCost
	}
	old := t.backups
	var newcomer *stream.Out
	w.askPromise(t, peer, t.epoch, func(p *promise, out *stream.Out) bool {
		op.newcomer, newcomer, t.full = p.jury.Member, out, wire.Peer{}
		return !p.holder && !w.Lease.HasVerdict(op.newcomer)
	})
	t.after(func() {
		// Writes wait for the newcomer from here on, so whatever becomes equal stays equal.
		op.harmless, t.backups = false, append(slices.Clip(old), newcomer)
		w.replicate(t)
		copied := w.equalize(t, newcomer)
		copied.Yields = true
		t.after(func() {
			// The newcomer is last: once it is a holder, every other holder lists it (I2).
			w.installHere(t, t.members(), func() {
				w.installOn(t, old, func() {
					w.installOn(t, []*stream.Out{newcomer}, func() {
						w.replicate(t)
						w.finish(t)
						w.env.Counters.Adds++
						w.env.Log.Info().Stringer("arc", t.arc).Stringer("to", peer).Int("keys", copied.Sent).Msg("added a copy")
					})
				})
			})
		})
	})
}

// declined deals with a newcomer that has no room. A store waits for some, and a cache makes it.
func (w *Warden) declined(t *term, newcomer wire.Peer) {
	rest := w.env.Period
	if w.cache {
		w.Replica.Thin(t.arc)
		rest /= 4
	} else if t.full.ID == 0 {
		w.env.Log.Warn().Stringer("arc", t.arc).Stringer("peer", newcomer).Int("copies", len(t.record)).
			Msg("the node has no room for a copy: delete keys, add nodes or raise its --max-memory")
	}
	t.full, t.restAt = newcomer, w.env.Now()+w.env.Jitter(rest)
}

// drop takes a live member out of the record.
func (w *Warden) drop(t *term, member protocol.Member) {
	t.op = &operation{name: "dropping " + member.String()}
	if w.Lease.Intent(member.ID) == lease.Away {
		t.away = member.ID
	}
	out := t.backupOf(member.ID)
	w.send(t, out, &giveUp{t.scope()})
	t.after(func() {
		// It is no holder now, so writes need not reach it (I1). Those already sent to it still
		// wait for it, and so must we: only a term's own streams are watched.
		t.backups = slices.DeleteFunc(slices.Clone(t.backups), func(o *stream.Out) bool { return o == out })
		w.replicate(t)
		w.send(t, out, &stream.Probe{})
		t.after(func() {
			w.installHere(t, slices.DeleteFunc(slices.Clone(t.record), member.Is), func() {
				w.installOn(t, t.backups, func() {
					w.replicate(t)
					w.finish(t)
					w.report(member.Peer, t.arc) // it is free to leave
					w.env.Counters.Drops++
					w.env.Log.Info().Stringer("arc", t.arc).Stringer("from", member.Peer).Msg("dropped a copy")
				})
			})
		})
	})
}

// handOver finishes the writes in flight, holds back new ones, and asks a member to take over.
// The term ends with that member's fence. If none comes in a lease period, we take over again.
func (w *Warden) handOver(t *term, to wire.Peer) {
	op := &operation{name: "handing over to " + to.String(), deadline: w.env.Now() + w.env.Period}
	t.op = op
	out := t.backupOf(to.ID)
	w.Replica.Drain(t.arc, func() {
		if t.op == op {
			w.send(t, out, &offer{t.scope()})
			t.after(func() {})
		}
	})
}

func (t *term) backupOf(id wire.NodeID) *stream.Out {
	return t.backups[slices.IndexFunc(t.backups, func(o *stream.Out) bool { return o.Peer.ID == id })]
}
