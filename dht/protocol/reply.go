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

// Code implements wire.Body. Decoding copies the value.
func (r *Reply) Code(c *wire.Codec) {
	r.codeResult(c)
	routed := r.Route != nil
	c.Bool(&routed)
	if c.Decoding() {
		r.Value, r.Route = bytes.Clone(r.Value), nil
		if routed {
			r.Route = new(Route)
		}
	}
	if routed {
		r.Route.Code(c)
	}
}

func (r *Reply) codeResult(c *wire.Codec) {
	wire.Uint(c, &r.Outcome)
	c.Require(r.Outcome < outcomeCount, "unknown outcome")
	c.Bool(&r.Found)
	wire.Uint(c, &r.Version)
	wire.Int(c, &r.ExpiresAt)
	wire.Int(c, &r.Number)
	c.Bytes(&r.Value, wire.MaxValue)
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
