package core

import (
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/lease"
)

// The methods here show what the invariants speak of, cheaply enough to check them after every
// event. None changes anything.

// Member returns this node's current member.
func (c *Core) Member() protocol.Member { return c.lease.Self() }

// LeaseHeld reports whether that member holds its lease now.
func (c *Core) LeaseHeld() bool { return c.lease.Held() }

// Juries returns the juries on which the lease depends: two during a change.
func (c *Core) Juries() []lease.Jury { return c.lease.Juries() }

// JuryOf returns the newest jury that this node knows a member to have.
func (c *Core) JuryOf(m protocol.Member) lease.Jury { return c.lease.JuryOf(m) }

// Record returns this node's record of p, if it has one, and the epoch that it last installed.
func (c *Core) Record(p ring.Point) (protocol.Members, protocol.Epoch) { return c.custody.Record(p) }

// Serving reports whether this node answers for p whenever it holds its lease.
func (c *Core) Serving(p ring.Point) bool { return c.replica.Serving(p) }
