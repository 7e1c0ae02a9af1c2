package protocol

import "github.com/ringlet-dht/ringlet/transport/wire"

// The calls here are those of a node on its way onto a ring. They take the ring's secret, but not
// membership.

// Canvass asks a node whether it knows of a ring. The reply is a Stance.
type Canvass struct {
	// Candidate is the caller if it may found a ring on the strength of the reply, and else zero.
	Candidate wire.Peer
}

// Kind implements wire.Message.
func (*Canvass) Kind() wire.Kind { return KindCanvass }

// Code implements wire.Body.
func (v *Canvass) Code(c *wire.Codec) { v.Candidate.Code(c) }

// A Stage is how far a node is on its way onto a ring.
type Stage uint8

// The stages.
const (
	Waiting   Stage = iota // knows of no ring, and would not found one
	Candidate              // knows of no ring, and is among its own seeds
	Entering               // is founding a ring, joining one, or reading its files
	OnRing
)

// A Stance is a node's answer to a Canvass.
type Stance struct {
	Greeting
	Stage Stage
	// Rivals are the nodes that it has lately heard of as more than Waiting.
	Rivals []wire.Peer
}

// Code implements wire.Body.
func (s *Stance) Code(c *wire.Codec) {
	s.Greeting.Code(c)
	wire.Uint(c, &s.Stage)
	c.Require(s.Stage <= OnRing && (s.Stage == OnRing) == (s.Settings.RingID != 0), "a stage that contradicts the greeting")
	CodePeers(&s.Rivals, c)
}

// CallBack asks a node to connect to the caller at the address that it advertises. The reply is a Result.
type CallBack struct{ To wire.Peer }

// Kind implements wire.Message.
func (*CallBack) Kind() wire.Kind { return KindCallBack }

// Code implements wire.Body.
func (b *CallBack) Code(c *wire.Codec) { b.To.Code(c) }
