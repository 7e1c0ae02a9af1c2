package protocol

import (
	"bytes"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// An Op is what a Request does to its key.
type Op uint8

// The operations: those that only read, and then those that may write.
const (
	Get       Op = iota
	Stat         // Get without the value
	Watch        // Get, once the key's version is not Version, or WatchHold has passed
	Locate       // only asks who holds the key
	Scan         // reads a Page of the keys that start with Key
	ReadBatch    // see batch.go
	Put
	Delete
	Expire // changes only the lifetime
	Incr
	IncrFloat
	Append
	SetRange
	WriteBatch
	opCount
)

// WatchHold is the longest that a primary keeps a Watch waiting.
const WatchHold = 2 * time.Second

// Writes reports whether the operation can change the key.
func (op Op) Writes() bool { return op >= Put }

// Flags qualify an Op.
type Flags uint16

// The flags. A write happens only if all its conditions hold.
const (
	IfAbsent Flags = 1 << iota
	IfPresent
	IfVersion
	IfValue
	IfLifetime
	IfNoLifetime
	IfLater  // the new expiry is after the old
	IfSooner // the new expiry is before the old
	IfAtMost // the key has no value longer than AtMost; for reads too
	KeepLifetime
	Previous  // the reply has the value from before the write
	KeysOnly  // the Page has no values
	CountOnly // the Page has only a count
	flagLimit
)

// Has reports whether any of the flags is set.
func (f Flags) Has(flags Flags) bool { return f&flags != 0 }

// A Request is one operation on one key.
type Request struct {
	Op    Op
	Flags Flags
	Key   []byte
	From  ring.Point // for Scan, in the place of the key's point

	Value    []byte
	Number   int64  // to add; the offset for SetRange; about how many keys a Scan looks at
	Version  uint64 // for IfVersion, and for Watch, where zero is no value
	Expected []byte // for IfValue
	AtMost   int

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

// A request's key is followed by one byte: its Op and, unless that and a value are all, this bit.
const hasArguments = 1 << 4

// Code implements wire.Body.
func (r *Request) Code(c *wire.Codec) {
	var head uint8
	if c.Decoding() {
		*r = Request{}
	} else {
		head = uint8(r.Op) | bit(!r.plain(), hasArguments)
	}
	c.Bytes(&r.Key, wire.MaxKey) // first, so that a node can look ahead cheaply
	if wire.Uint(c, &head); c.Decoding() {
		r.Op = Op(head &^ hasArguments)
		c.Require(r.Op < opCount, "unknown operation")
	}
	if head&hasArguments != 0 {
		r.codeArguments(c)
	}
	if r.Op >= ReadBatch {
		c.Bytes(&r.Value, wire.MaxValue)
	}
}

func (r *Request) plain() bool {
	return r.Flags == 0 && r.Number == 0 && r.TTL == 0 && r.ExpiresAt == 0 && !r.Searching && r.Op != Scan && r.Op != Watch
}

func (r *Request) codeArguments(c *wire.Codec) {
	wire.Uint(c, &r.Flags)
	c.Require(r.Flags < flagLimit, "unknown flag")
	if r.Op == Scan {
		wire.Uint(c, &r.From)
	}
	if r.Op == Scan || r.Op == Incr || r.Op == SetRange {
		wire.Int(c, &r.Number)
		c.Require(r.Op == Incr || r.Number >= 0, "negative offset or limit")
	}
	if r.Op == Watch || r.Flags.Has(IfVersion) {
		wire.Uint(c, &r.Version)
	}
	if r.Flags.Has(IfValue) {
		c.Bytes(&r.Expected, wire.MaxValue)
	}
	if r.Flags.Has(IfAtMost) {
		wire.Int(c, &r.AtMost)
	}
	if r.Op.Writes() {
		wire.Int(c, &r.TTL)
		wire.Int(c, &r.ExpiresAt)
		c.Require(r.TTL >= 0 && r.ExpiresAt >= 0, "negative lifetime")
	}
	if c.Bool(&r.Searching); r.Searching {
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

// Spurns reports whether a value is longer than the request will deal with.
func (r *Request) Spurns(value []byte) bool { return r.Flags.Has(IfAtMost) && len(value) > r.AtMost }

// Size returns the bytes of the request's key and values.
func (r *Request) Size() int { return len(r.Key) + len(r.Value) + len(r.Expected) }

// Clone returns a request that shares no memory with r.
func (r *Request) Clone() *Request {
	clone := *r
	clone.Key, clone.Value, clone.Expected = bytes.Clone(r.Key), bytes.Clone(r.Value), bytes.Clone(r.Expected)
	return &clone
}
