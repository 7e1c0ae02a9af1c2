package core

import (
	"errors"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/lease"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Why a node cannot leave.
var (
	ErrLastNode = errors.New("no other node is staying to take this node's keys")
	ErrNoLease  = errors.New("this node has lost its lease, so it cannot hand its keys over")
)

// A departure is a leave under way.
type departure struct {
	done []func(error)
	// When each was last so.
	accompanied, leased time.Duration
	retiring, retired   bool
}

// Leave hands this node's arcs over, waits until records and juries have let it go, and passes a
// verdict on itself. Its copies are first made again elsewhere. It calls done with nil when the node
// can stop, or with the reason why it cannot leave. The next call is Stop, or after a failure Stay.
func (c *Core) Leave(done func(error)) { c.depart(lease.ForGood, done) }

// GoAway is Leave for a node that keeps its files and means to return.
func (c *Core) GoAway(done func(error)) { c.depart(lease.Away, done) }

func (c *Core) depart(intent lease.Intent, done func(error)) {
	switch now := c.env.Now(); {
	case c.departure != nil && c.departure.retired:
		done(nil)
	case c.departure != nil:
		c.departure.done = append(c.departure.done, done)
	case !c.accompanied() && c.custody.Listed():
		done(ErrLastNode)
	default:
		c.departure = &departure{done: []func(error){done}, accompanied: now, leased: now}
		c.env.Log.Info().Msg("leaving: handing keys over")
		c.lease.SetIntent(intent)
		c.router.Withdraw()
	}
}

// Stay calls off any leave, and reports false if that is too late.
func (c *Core) Stay() bool {
	if d := c.departure; d != nil && !d.retired {
		c.departure = nil
		c.lease.SetIntent(lease.Staying)
		c.router.Found()
		d.end(errors.New("the leave was called off"))
	}
	return c.departure == nil
}

// Stop answers every caller that is still waiting. From now on the node only sends callers away.
func (c *Core) Stop() {
	c.stopped = true
	c.replica.Resign(ring.Arc{})
	c.endRedirects(c.env.Now())
}

// accompanied reports whether some other node is known to be alive and staying.
func (c *Core) accompanied() bool {
	return slices.ContainsFunc(c.neighbours, func(p wire.Peer) bool { return !c.lease.Leaving(p.ID) && !c.reach.Suspects(p.ID) })
}

func (c *Core) tickDeparture(now time.Duration) {
	d := c.departure
	if d == nil || d.retired {
		return
	}
	if c.accompanied() {
		d.accompanied = now
	}
	if c.lease.Held() {
		d.leased = now
	}
	patience := 3 * c.env.Period
	if c.lease.Intent(c.env.Self.ID) == lease.Away {
		patience = c.env.Period // stopping without a handover loses nothing
	}
	switch {
	case d.retiring && c.lease.Retired():
		d.retired = true
		c.env.Log.Info().Msg("left the ring")
		d.end(nil)
	case !d.retiring && !c.custody.Listed() && c.lease.Released():
		d.retiring = true
		c.lease.Retire()
	case now-d.accompanied > patience:
		d.end(ErrLastNode)
	case now-d.leased > patience:
		d.end(ErrNoLease)
	}
}

func (d *departure) end(err error) {
	waiting := d.done
	d.done = nil
	for _, done := range waiting {
		done(err)
	}
}
