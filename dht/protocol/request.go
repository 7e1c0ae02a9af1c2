package protocol

import (
	"bytes"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// An Op is what a Request does to its key.
type Op uint8

// The operations.
const (
	Get    Op = iota
	Locate    // only asks who holds the key
	Scan      // reads a Page
	Put
	Delete
	opCount
)

// Writes reports whether the operation can change the key.
func (op Op) Writes() bool { return op >= Put }

// A Condition must hold for a write to happen.
type Condition uint8

// The conditions.
const (
	Always Condition = iota
	IfAbsent
	IfVersion
	conditionCount
)

// A Request is one operation on one key.
type Request struct {
	Op   Op
	Key  []byte
	From ring.Point // for Scan, instead of Key

	// For writes.
	Value     []byte
	Condition Condition
	Version   uint64        // for IfVersion
	TTL       time.Duration // zero: the value does not expire, unless at ExpiresAt
	ExpiresAt int64         // Unix milliseconds

	// Searching asks the primary for its Route, which the caller had wrong or not at all.
	Searching bool
	// Silent is a node that the caller cannot reach, sent only while Searching. If that is the
	// primary, the receiver checks on it, and passes the request on if it is alive.
	Silent wire.NodeID
}

// Kind implements wire.Message.
func (*Request) Kind() wire.Kind { return KindRequest }

// Code implements wire.Body.
func (r *Request) Code(c *wire.Codec) {
	if c.Decoding() {
		*r = Request{}
	}
	c.Bytes(&r.Key, wire.MaxKey) // first, so that a node can look ahead cheaply
	wire.Uint(c, &r.Op)
	c.Require(r.Op < opCount, "unknown operation")
	if r.Op == Scan {
		wire.Uint(c, &r.From)
	}
	if r.Op.Writes() {
		c.Bytes(&r.Value, wire.MaxValue)
		wire.Uint(c, &r.Condition)
		c.Require(r.Condition < conditionCount, "unknown condition")
		if r.Condition == IfVersion {
			wire.Uint(c, &r.Version)
		}
		wire.Int(c, &r.TTL)
		wire.Int(c, &r.ExpiresAt)
		c.Require(r.TTL >= 0 && r.ExpiresAt >= 0, "negative lifetime")
	}
	c.Bool(&r.Searching)
	if r.Searching {
		wire.Uint(c, &r.Silent)
	}
}

// Point returns the point whose primary must answer.
func (r *Request) Point() ring.Point {
	if r.Op == Scan {
		return r.From
	}
	return ring.Hash(r.Key)
}

// Clone returns a request that shares no memory with r.
func (r *Request) Clone() *Request {
	clone := *r
	clone.Key, clone.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
	return &clone
}

// An Outcome is how a Request ended.
type Outcome uint8

// The outcomes. Only Done and Unknown can have changed anything.
const (
	Done Outcome = iota
	NotFound
	Conflict
	Unknown    // the write may have happened, or may yet
	Elsewhere  // this node does not serve the key just now: see the Route
	Overloaded // a queue is full
	outcomeCount
)

// Final reports whether asking again, here or elsewhere, is pointless or unsafe.
func (o Outcome) Final() bool { return o <= Unknown }

// A Reply answers a Request.
type Reply struct {
	Outcome   Outcome
	Version   uint64
	ExpiresAt int64 // Unix milliseconds; zero is never
	Value     []byte
	Route     *Route
}

// Code implements wire.Body. Decoding copies the value.
func (r *Reply) Code(c *wire.Codec) {
	wire.Uint(c, &r.Outcome)
	c.Require(r.Outcome < outcomeCount, "unknown outcome")
	wire.Uint(c, &r.Version)
	wire.Int(c, &r.ExpiresAt)
	c.Bytes(&r.Value, wire.MaxValue)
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
