package core

import (
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/chord"
	"github.com/ringlet-dht/ringlet/node/internal/custody"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// links is a Core as its layers see each other through it: lease.Peers, lease.Events,
// custody.Routing and replica.Custody.
type links Core

func (l *links) Candidates() []wire.Peer                { return l.neighbours }
func (l *links) SilentFor(id wire.NodeID) time.Duration { return l.reach.SilentFor(id) }
func (l *links) Suspects(id wire.NodeID) bool           { return l.reach.Suspects(id) }
func (l *links) LeaseHeld() bool                        { return l.lease.Held() }

// Relays returns the nodes that could pass a message on. A joiner may know only its seed.
func (l *links) Relays() []wire.Peer {
	if l.router.Joined() || l.via.ID == 0 {
		return l.neighbours
	}
	return protocol.AddPeers([]wire.Peer{l.via}, l.neighbours...)
}

func (l *links) HeardWithin(id wire.NodeID, d time.Duration) bool { return l.reach.HeardWithin(id, d) }

func (l *links) Lists(id wire.NodeID) bool { return protocol.IndexPeer(l.neighbours, id) >= 0 }

func (l *links) LeaseGained() {
	l.custody.Wake()
	l.replica.Resume()
}

func (l *links) Judged(m protocol.Member, succeeded bool) {
	l.custody.Judged()
	if l.Lists(m.ID) { // it did not withdraw
		(*Core)(l).awaitRestart()
	}
	if succeeded {
		return
	}
	l.streams.Forget(m.ID)
	if !l.reach.HeardWithin(m.ID, l.env.Period/2) {
		l.router.Forget(m.ID)
	}
}

func (l *links) Reincarnated() {
	l.custody.Reincarnated()
	l.streams.Reset()
}

func (l *links) Wanted(p ring.Point) (custody.Wish, bool) {
	route, ok := l.router.Wanted(p, l.cfg.Settings.Replicas)
	return custody.Wish{Arc: route.Arc, Holders: nodePeers(route.Wanted)}, ok
}

func (l *links) Lookup(p ring.Point, done func(custody.Wish, bool)) {
	(*Core)(l).lookup(p, func(route chord.Route, err error) {
		done(custody.Wish{Arc: route.Arc, Holders: nodePeers(route.Wanted)}, err == nil && len(route.Wanted) > 0)
	})
}

func (l *links) Admit(in *stream.In, ballot uint64, arc ring.Arc) (admitted, keeping bool) {
	return l.custody.Admit(in, ballot, arc)
}

func (l *links) Refused(p ring.Point, ballot uint64, refusal stream.Answer) {
	l.custody.Refused(p, ballot, refusal)
}

func (l *links) Redirect(req *protocol.Request, caller protocol.Caller) {
	(*Core)(l).redirect(req, caller)
}

func nodePeers(nodes []chord.Node) []wire.Peer {
	peers := make([]wire.Peer, len(nodes))
	for i, n := range nodes {
		peers[i] = n.Peer
	}
	return peers
}
