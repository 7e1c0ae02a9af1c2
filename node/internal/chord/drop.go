package chord

import (
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	banPeriods    = 30 // long enough for every list to have lost the node
	eagerPeriods  = 10 // how long after a loss the lost peers are tried twice a Period
	maxLost       = 8
	lostRoundTime = 5 * time.Second
)

// A ban keeps a dropped node from being learned again from the stale lists of others.
type ban struct {
	node  wire.NodeID
	until time.Duration
	left  term // the term in which it withdrew, if it did
}

// lostPeers are the last nodes that were dropped without having withdrawn. They may be alive
// beyond a partition, so they are tried again in turn.
type lostPeers struct {
	peers      []wire.Peer // oldest first
	turn       int
	due        time.Duration
	eagerUntil time.Duration
}

func (l *lostPeers) has(id wire.NodeID) bool {
	return slices.ContainsFunc(l.peers, func(p wire.Peer) bool { return p.ID == id })
}

func (l *lostPeers) delete(id wire.NodeID) {
	l.peers = slices.DeleteFunc(l.peers, func(p wire.Peer) bool { return p.ID == id })
}

// Forget drops every position of a node from every list and finger. The node comes back by its
// own word, and not because others still list it.
func (r *Router) Forget(id wire.NodeID) {
	if id == 0 || id == r.cfg.Self.ID {
		return
	}
	_, listed := r.listed(id)
	r.drop(id)
	if listed {
		r.spreadDoubt(id)
	}
	r.flush()
}

// drop gives up a node that did not say goodbye.
func (r *Router) drop(id wire.NodeID) {
	peer, _ := r.listed(id)
	gaps := r.banish(id)
	for _, i := range gaps {
		r.mend(i)
	}
	r.refetchFiltered() // if our neighbours still list it, they may have a better address
	if len(gaps) > 0 {
		r.lost.delete(id)
		r.lost.peers = append(r.lost.peers, peer)
		r.lost.peers = r.lost.peers[max(0, len(r.lost.peers)-maxLost):]
		r.lost.eagerUntil = r.now() + eagerPeriods*r.cfg.Period
		r.lost.due = min(r.lost.due, r.now()+r.cfg.Period/2)
	}
}

// banish bans a node and removes it. It returns the positions whose gap ahead needs mending.
func (r *Router) banish(id wire.NodeID) (gaps []int) {
	if r.bans.Get(id) == nil && r.bans.Len() < maxPeers {
		r.bans.Set(id, &ban{node: id, until: r.now() + banPeriods*r.cfg.Period})
	}
	r.watches.Delete(id)
	delete(r.greeted, id)
	for _, l := range r.lookups {
		if l.awaited != nil && l.awaited.ID == id {
			l.due = 0
		}
	}
	return r.remove(func(e Entry) bool { return e.ID == id })
}

// banned reports whether hearsay about a peer must be ignored. The peer is then probed, as it
// may be listed because it is back.
func (r *Router) banned(peer wire.Peer) bool {
	if r.bans.Get(peer.ID) == nil {
		return false
	}
	r.probe(peer)
	return true
}

// heard notes a member's own word, which lifts any ban. It reports false for a message that
// the sender's goodbye has overtaken.
func (r *Router) heard(from wire.Peer, t term) bool {
	if w := r.watches.Get(from.ID); w != nil {
		w.peer = from
	}
	b := r.bans.Get(from.ID)
	if b == nil {
		return true
	}
	if b.left.withdrawn() && t == b.left-1 {
		return false
	}
	r.bans.Delete(from.ID)
	r.refetchFiltered()
	return true
}

func (r *Router) expireBans(now time.Duration) {
	before := r.bans.Len()
	for b := range r.bans.All() {
		if now >= b.until {
			r.bans.Delete(b.node)
		}
	}
	if r.bans.Len() < before {
		r.refetchFiltered()
	}
}

func (r *Router) refetchFiltered() { r.refetchWhere(func(l *link) bool { return l.filtered }) }

func (r *Router) tickLost(now time.Duration) {
	lost := &r.lost
	if len(lost.peers) == 0 || now < lost.due || r.state != member {
		return
	}
	wait := min(lostRoundTime, 5*r.cfg.Period) / time.Duration(len(lost.peers))
	if now < lost.eagerUntil || len(r.Neighbours()) == 0 {
		wait = min(wait, r.cfg.Period/2)
	}
	lost.due = now + wait - r.patience()/2 // ticks are coarse: rather early than late
	lost.turn = (lost.turn + 1) % len(lost.peers)
	peer := lost.peers[lost.turn]
	r.send(peer, &ping{Term: r.term, Digest: r.digest(peer.ID), Lost: true})
}

// Pardon says that another layer has heard from a node. If it was dropped for its silence, others'
// word for it is believed again: a router that has withdrawn may never hear from it directly.
func (r *Router) Pardon(id wire.NodeID) {
	if b := r.bans.Get(id); b != nil && b.left == 0 {
		r.bans.Delete(id)
		r.refetchFiltered()
		r.flush()
	}
}
