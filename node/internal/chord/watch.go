package chord

import (
	"iter"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Silence is counted in unanswered pings, four to a Period, and not in time, so that a node
// that is slow itself does not blame others.
const (
	doubtAfter = 3
	dropAfter  = 8
)

// A watch is a peer that is pinged until its digest agrees with ours or it is dropped.
type watch struct {
	peer       wire.Peer
	due        time.Duration
	unanswered int
}

// watch has a peer pinged soon, when what is in flight should have arrived.
func (r *Router) watch(peer wire.Peer) (w *watch, added bool) {
	if w = r.watches.Get(peer.ID); w != nil {
		w.peer = peer
		return w, false
	}
	w = &watch{peer: peer, due: r.now() + r.patience()}
	if r.watches.Len() < maxPeers {
		r.watches.Set(peer.ID, w)
	}
	return w, true
}

// probe pings a peer now, unless it is watched already.
func (r *Router) probe(peer wire.Peer) {
	if w, added := r.watch(peer); added {
		r.ping(w)
	}
}

// suspect probes a node that someone found silent, if it matters to us.
func (r *Router) suspect(id wire.NodeID) {
	if peer, ok := r.listed(id); ok {
		r.probe(peer)
	}
}

func (r *Router) ping(w *watch) {
	w.unanswered++
	w.due = r.now() + r.patience()
	r.send(w.peer, &ping{Term: r.term, Digest: r.digest(w.peer.ID)})
}

func (r *Router) onPing(from wire.Peer, m *ping) {
	switch r.state {
	case withdrawn:
		r.send(from, r.farewell())
	case member:
		digest := r.digest(from.ID)
		r.send(from, &pong{Term: r.term, Digest: digest})
		if digest != m.Digest {
			r.resync(from)
		}
		if m.Term.withdrawn() {
			return
		}
		// A ping shows only that the sender can talk. It is back once it shows that it hears.
		if r.bans.Get(from.ID) != nil || r.lost.has(from.ID) {
			r.probe(from)
		}
		if m.Lost {
			r.probeNeighbours() // if it gave us up, others may have
		}
	}
}

func (r *Router) onPong(from wire.Peer, m *pong) {
	if !r.heard(from, m.Term) {
		return
	}
	if r.state == member && r.lost.has(from.ID) {
		r.audit(from)
	}
	w := r.watches.Get(from.ID)
	switch {
	case m.Digest == r.digest(from.ID):
		r.watches.Delete(from.ID)
	case w != nil && w.unanswered > 0:
		w.unanswered = 0
		r.resync(from)
	}
}

func (r *Router) tickWatches(now time.Duration) {
	var due []*watch
	for w := range r.watches.All() {
		if now >= w.due {
			due = append(due, w)
		}
	}
	for _, w := range due {
		switch w.unanswered {
		case dropAfter:
			r.cfg.Log.Debug().Stringer("node", w.peer.ID).Str("addr", w.peer.Addr).Msg("node is silent")
			r.drop(w.peer.ID)
			continue
		case doubtAfter:
			r.spreadDoubt(w.peer.ID)
		}
		r.ping(w)
	}
}

// spreadDoubt has our neighbours probe a silent node too, rather than find out in their own
// time. It also probes the nodes that would replace it, so that a row of dead nodes takes no
// longer to drop than one.
func (r *Router) spreadDoubt(id wire.NodeID) {
	for i := range r.positions {
		for s := ahead; s <= behind; s++ {
			if l := r.link(i, s); l.head().ID == id {
				for _, e := range l.near {
					r.probe(e.Peer)
				}
			}
		}
	}
	if r.state != member {
		return
	}
	var told []wire.NodeID
	for peer := range r.adjacent() {
		if peer.ID != id && !slices.Contains(told, peer.ID) {
			told = append(told, peer.ID)
			r.send(peer, &doubt{Node: id})
		}
	}
}

// adjacent yields the neighbour on each side of each position, so a peer may come many times.
// After Withdraw nobody reports to us, and it yields everyone in the lists.
func (r *Router) adjacent() iter.Seq[wire.Peer] {
	return func(yield func(wire.Peer) bool) {
		for i := range r.positions {
			for s := range r.positions[i].links {
				near := r.positions[i].links[s].near
				if r.state != withdrawn {
					near = near[:min(1, len(near))]
				}
				for k := range near {
					if !yield(near[k].Peer) {
						return
					}
				}
			}
		}
	}
}

func (r *Router) probeNeighbours() {
	for peer := range r.adjacent() {
		r.probe(peer)
	}
}

// pingNext probes the next adjacent peer, going round them in the order of their identities.
func (r *Router) pingNext() {
	var next wire.Peer
	for peer := range r.adjacent() {
		if next.ID == 0 || peer.ID-r.lastIdle-1 < next.ID-r.lastIdle-1 {
			next = peer
		}
	}
	if next.ID != 0 {
		r.lastIdle = next.ID
		r.probe(next)
	}
}

// wake follows a pause of our own. The silence was our doing, and we may have been dropped.
func (r *Router) wake() {
	for w := range r.watches.All() {
		w.unanswered = 0
	}
	if r.state == member {
		r.probeNeighbours()
	}
}
