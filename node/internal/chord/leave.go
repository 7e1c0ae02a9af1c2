package chord

import (
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Withdraw takes our positions off the ring. The router goes on finding the way, for Lookup and
// for others, but never names this node again until Join or Found is called.
func (r *Router) Withdraw() {
	if r.state == withdrawn {
		return
	}
	r.enter(withdrawn)
	r.stopPlacing()
	r.watches = host.Roster[watch]{}
	bye := r.farewell()
	for peer := range r.adjacent() {
		if r.watches.Get(peer.ID) == nil {
			r.send(peer, bye)
			r.probe(peer) // to learn that it has heard, and whether it is staying
		}
	}
}

// farewell passes on what we know, nearest first. A node that drops us takes our neighbours in
// exchange, so the way to those who stay is not lost however many leave at once.
func (r *Router) farewell() *leave {
	m := &leave{Term: r.term}
	seen := map[place]bool{}
	for rank := range max(r.depth(ahead), r.depth(behind)) + r.cfg.Zones {
		for i := range r.positions {
			for s := ahead; s <= behind; s++ {
				near := r.link(i, s).near
				if rank < len(near) && len(m.Known) < maxKnown && !seen[near[rank].place()] {
					seen[near[rank].place()] = true
					m.Known = append(m.Known, near[rank])
				}
			}
		}
	}
	return m
}

func (r *Router) onLeave(from wire.Peer, m *leave) {
	if r.greeted[from.ID] {
		r.cfg.Log.Info().Stringer("node", from.ID).Str("addr", from.Addr).Msg("node left")
	}
	gaps := r.banish(from.ID)
	if b := r.bans.Get(from.ID); b != nil {
		b.left = m.Term
	}
	r.lost.delete(from.ID)
	for _, i := range gaps {
		r.blend(i, ahead, r.believable(i, m.Known))
		r.mend(i)
	}
	if r.state == withdrawn && len(gaps) > 0 {
		r.probeNeighbours()
	}
}
