// Package protocol has the messages that pass between clients and nodes, and the words that both
// use for custody. Applications need only package dht; this one changes with the wire version.
package protocol

import (
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// The calls that a node answers.
const (
	KindRequest = wire.ClientKinds + iota
	KindGreet
	KindLookup
	KindInspect
	KindLeave
	KindRestart
	KindMeasure
	KindReserve
	KindShift
	KindCanvass
	KindCallBack
)

// Limits on the lists in messages.
const (
	MaxReplicas  = 7
	MaxPeers     = 64 // in a record, a jury or a route
	MaxPositions = 1024
	MaxArcs      = 1 << 16
)

// CodeArc passes an arc to c.
func CodeArc(a *ring.Arc, c *wire.Codec) {
	wire.Uint(c, &a.From)
	wire.Uint(c, &a.To)
}

// CodePeers passes a short list of peers to c.
func CodePeers(peers *[]wire.Peer, c *wire.Codec) {
	wire.List(c, peers, MaxPeers, (*wire.Peer).Code)
}

// IndexPeer returns where the node id is in peers, or -1.
func IndexPeer(peers []wire.Peer, id wire.NodeID) int {
	for i := range peers {
		if peers[i].ID == id {
			return i
		}
	}
	return -1
}

// AddPeers appends the nodes that peers does not name yet, up to MaxPeers.
func AddPeers(peers []wire.Peer, more ...wire.Peer) []wire.Peer {
	for _, p := range more {
		if len(peers) < MaxPeers && IndexPeer(peers, p.ID) < 0 {
			peers = append(peers, p)
		}
	}
	return peers
}
