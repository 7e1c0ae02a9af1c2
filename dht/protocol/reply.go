package protocol

import (
	"bytes"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// An Outcome is how a Request ended.
type Outcome uint8

// The outcomes. Only Done and Unknown can have changed anything.
const (
	Done Outcome = iota
	NotFound
	Conflict
	Long       // the value is longer than AtMost
	NotNumber  // the value cannot be added to
	Overflow   // the sum is out of range
	TooLarge   // the value would grow past its limit
	Full       // some holder has no room for it
	Unknown    // the write may have happened, or may yet
	Elsewhere  // this node does not serve the key just now: see the Route
	Overloaded // a queue is full
	outcomeCount
)

// Final reports whether asking again, here or elsewhere, is pointless or unsafe.
func (o Outcome) Final() bool { return o <= Unknown }

// A Reply answers a Request.
type Reply struct {
	Outcome Outcome
	Found   bool // the key had a value
	// Version and ExpiresAt are those of the key's value after the request.
	Version   uint64
	ExpiresAt int64 // Unix milliseconds; zero is never
	Number    int64 // a sum, or a value's length
	Value     []byte
	Route     *Route
}

// A reply starts with one byte: its outcome, and these bits. Most replies lack most fields.
const (
	outcomeBits = 1<<4 - 1
	wasFound    = 1 << 4
	hasValue    = 1 << 5
	hasRest     = 1 << 6
)

// Code implements wire.Body. Decoding copies the value.
func (r *Reply) Code(c *wire.Codec) {
	if r.codeSharing(c); c.Decoding() {
		r.Value = bytes.Clone(r.Value)
	}
}

func (r *Reply) codeSharing(c *wire.Codec) {
	var head uint8
	if !c.Decoding() {
		head = uint8(r.Outcome) | bit(r.Found, wasFound) | bit(r.Value != nil, hasValue) |
			bit(r.ExpiresAt != 0 || r.Number != 0 || r.Route != nil, hasRest)
	}
	if wire.Uint(c, &head); c.Decoding() {
		*r = Reply{Outcome: Outcome(head & outcomeBits), Found: head&wasFound != 0}
		c.Require(r.Outcome < outcomeCount && head < hasRest<<1, "unknown outcome")
	}
	wire.Uint(c, &r.Version)
	if head&hasRest != 0 {
		r.codeRest(c)
	}
	if head&hasValue != 0 {
		c.Bytes(&r.Value, wire.MaxValue)
	}
}

func (r *Reply) codeRest(c *wire.Codec) {
	wire.Int(c, &r.ExpiresAt)
	wire.Int(c, &r.Number)
	routed := r.Route != nil
	if c.Bool(&routed); routed {
		if c.Decoding() {
			r.Route = new(Route)
		}
		r.Route.Code(c)
	}
}

func bit(set bool, value uint8) uint8 {
	if set {
		return value
	}
	return 0
}

// A Route is what a node knows of who serves a key. From the primary it is certain, and holds
// for all of Arc; from anyone else it says whom to ask next.
type Route struct {
	Arc     ring.Arc
	Holders []wire.Peer // the primary first
	Awaited []wire.Peer // silent nodes that keep the key from being served
}

// Code implements wire.Body.
func (r *Route) Code(c *wire.Codec) {
	CodeArc(&r.Arc, c)
	CodePeers(&r.Holders, c)
	CodePeers(&r.Awaited, c)
}

// A Replier takes replies to its caller. Reply neither blocks nor keeps body.
type Replier interface {
	Reply(call uint64, body wire.Body)
}

// A Caller is where the one reply to a call goes.
type Caller struct {
	Via  Replier
	Call uint64
}

// Reply answers the call.
func (c Caller) Reply(body wire.Body) { c.Via.Reply(c.Call, body) }
