// Package wire turns messages into msgpack and back, within limits.
//
// A message is a flat sequence of msgpack values. Its Code method lists them once, for both
// directions. Decoding checks every length against its limit and against the bytes that are
// left, so it never allocates what a length merely claims, and it never recurses on input.
package wire

import (
	"fmt"
	"strconv"
	"strings"
)

// Version is the protocol version. Both ends of a connection must have the same one.
const Version = 1

// Limits on what crosses the wire.
const (
	MaxKey   = 64 << 10
	MaxValue = 16 << 20
	MaxFrame = MaxValue + 2*MaxKey // a key, a value and room for the fields around them
	MaxAddr  = 300                 // a DNS name and a port
	MaxText  = 4 << 10             // an explanation meant for people
)

// Clip cuts a text for people to so many bytes at most, between characters.
func Clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// A Body is a value that can cross the wire.
type Body interface {
	// Code passes each field to c, which either encodes it or fills it in.
	Code(c *Codec)
}

// A Message is a Body that says what it is.
type Message interface {
	Body
	Kind() Kind
}

// A Kind tells messages apart.
type Kind uint8

// KindsPerLayer is how many kinds a layer may have.
const KindsPerLayer = 16

// Each layer numbers its messages upward from its own base.
const (
	TransportKinds Kind = 0
	ClientKinds    Kind = 16
	ReachKinds     Kind = 32
	ChordKinds     Kind = 48
	LeaseKinds     Kind = 64
	StreamKinds    Kind = 80
	CustodyKinds   Kind = 96
	ReplicaKinds   Kind = 112
)

// A Lane is a queue of one-way messages. Messages keep their order within a lane, and never
// wait for those of another.
type Lane uint8

// The lanes.
const (
	Control Lane = iota // small messages that must not wait, such as leases
	Data                // replication
	Bulk                // large values, which would hold that up
)

// A NodeID is a node's random identity. Zero is no node.
type NodeID uint64

// String returns the identity as 16 hexadecimal digits.
func (id NodeID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// MarshalText writes the identity as String does.
func (id NodeID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *NodeID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	*id = NodeID(n)
	return err
}

// A Peer is a node and a way to reach it. Only ID says which node it is.
type Peer struct {
	ID   NodeID `json:"id"`
	Addr string `json:"addr"`
}

// Code implements Body.
func (p *Peer) Code(c *Codec) {
	Uint(c, &p.ID)
	c.String(&p.Addr, MaxAddr)
}

// String returns the address and the start of the identity, for logs and errors.
func (p Peer) String() string { return fmt.Sprintf("%s (%.8s)", p.Addr, p.ID) }
