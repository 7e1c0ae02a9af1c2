package core

import (
	"errors"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/custody"
)

// Why a node is unfit to serve.
var (
	errJoining  = errors.New("it has yet to find its place on the ring")
	errLeaving  = errors.New("it is leaving")
	errUnleased = errors.New("it has no lease, since most of its jury does not answer")
)

// Unfit says why this node cannot serve, or returns nil. The gap in a lease during a change of
// jury does not count, since callers only wait it out.
func (c *Core) Unfit() error {
	switch {
	case c.departure != nil:
		return errLeaving
	case !c.router.Joined():
		return errJoining
	case !c.lease.Held() && (!c.lease.Standing().Changing || c.lease.Lapsed()):
		return errUnleased
	}
	return nil
}

// JuryIsFull reports whether this node has a lease from a jury as large as the ring allows.
func (c *Core) JuryIsFull() bool { return c.lease.Ready() }

// Wish finds out where routing wants p. It calls done exactly once, perhaps before it returns.
func (c *Core) Wish(p ring.Point, done func(wish custody.Wish, found bool)) {
	c.busy = true
	(*links)(c).Lookup(p, done)
}
