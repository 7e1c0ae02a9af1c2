package protocol

import (
	"cmp"
	"slices"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Member is a node in one incarnation. A node goes on under the next incarnation once there
// is a verdict on the last.
type Member struct {
	wire.Peer
	Incarnation uint64 `json:"incarnation"`
}

// Is reports whether both are the same member, whatever their addresses.
func (m Member) Is(other Member) bool {
	return m.ID == other.ID && m.Incarnation == other.Incarnation
}

// Code implements wire.Body.
func (m *Member) Code(c *wire.Codec) {
	m.Peer.Code(c)
	wire.Uint(c, &m.Incarnation)
}

// Members are those who hold an arc, the primary first.
type Members []Member

// Has reports whether m is listed.
func (ms Members) Has(m Member) bool { return slices.ContainsFunc(ms, m.Is) }

// Index returns where the node id is listed, in any incarnation, or -1.
func (ms Members) Index(id wire.NodeID) int {
	return slices.IndexFunc(ms, func(m Member) bool { return m.ID == id })
}

// Same reports whether both list the same members, in any order.
func (ms Members) Same(other Members) bool {
	return len(ms) == len(other) && !slices.ContainsFunc(ms, func(m Member) bool { return !other.Has(m) })
}

// Peers returns the members' nodes.
func (ms Members) Peers() []wire.Peer {
	peers := make([]wire.Peer, len(ms))
	for i, m := range ms {
		peers[i] = m.Peer
	}
	return peers
}

// Code implements wire.Body.
func (ms *Members) Code(c *wire.Codec) { wire.List(c, (*[]Member)(ms), MaxPeers, (*Member).Code) }

// An Era is one unbroken history of an arc. Only founding a ring and an operator's recover
// start one.
type Era struct {
	Number uint64      `json:"number"`
	Node   wire.NodeID `json:"node"`
}

// Compare orders eras by age.
func (e Era) Compare(other Era) int {
	return cmp.Or(cmp.Compare(e.Number, other.Number), cmp.Compare(e.Node, other.Node))
}

// A Ballot is one node's bid to lead an arc. A higher one displaces it.
type Ballot struct {
	Era    Era         `json:"era"`
	Number uint64      `json:"number"`
	Node   wire.NodeID `json:"node"`
}

// Compare orders ballots.
func (b Ballot) Compare(other Ballot) int {
	return cmp.Or(b.Era.Compare(other.Era), cmp.Compare(b.Number, other.Number), cmp.Compare(b.Node, other.Node))
}

// Code implements wire.Body.
func (b *Ballot) Code(c *wire.Codec) {
	wire.Uint(c, &b.Era.Number)
	wire.Uint(c, &b.Era.Node)
	wire.Uint(c, &b.Number)
	wire.Uint(c, &b.Node)
}

// An Epoch numbers the records that were installed under a ballot.
type Epoch struct {
	Ballot  Ballot `json:"ballot"`
	Counter uint64 `json:"counter"`
}

// Compare orders epochs, ballot first.
func (e Epoch) Compare(other Epoch) int {
	return cmp.Or(e.Ballot.Compare(other.Ballot), cmp.Compare(e.Counter, other.Counter))
}

// Code implements wire.Body.
func (e *Epoch) Code(c *wire.Codec) {
	e.Ballot.Code(c)
	wire.Uint(c, &e.Counter)
}
