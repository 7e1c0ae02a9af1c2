package replica

import (
	"slices"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
)

// A large put has its value sent to the backups first, and starts again once they have it. So it takes
// a round trip more, but no other write waits for its bytes. Until then it has had no effect.

// DefaultLargeValue is the size from which that is done.
const DefaultLargeValue = 256 << 10

// stage sends a call's value ahead, and reports whether it did. Where memory is short the call is
// likely to be refused or to wait, so the value stays here until that is known.
func (r *Replica) stage(c *call, svc *service) bool {
	size := len(c.request.Value)
	if c.request.Op != protocol.Put || c.batch != nil || c.parcels != nil || len(svc.backups) == 0 ||
		r.leastFree(svc) < freeShare*int64(size) {
		return false
	}
	kept := c.keep(r.env.Now())
	for _, backup := range svc.backups {
		kept.parcels = append(kept.parcels, backup.SendAhead(c.request.Value))
	}
	r.staged = append(r.staged, kept)
	r.inFlight.add(size)
	return true
}

// Flush goes on with the calls whose values have arrived, or whose arcs are no longer served.
func (r *Replica) Flush() {
	r.unstage(r.do, func(c *call) bool {
		return !slices.ContainsFunc(c.parcels, (*stream.Parcel).UnderWay) || !r.Serving(c.point)
	})
}

func (r *Replica) giveUpOnStaged() {
	r.unstage(r.turnAway, func(c *call) bool { return r.tickedAt-c.since > hopeless*r.env.Period })
}

// unstage passes on the staged calls that are due, oldest first.
func (r *Replica) unstage(then func(*call), due func(*call) bool) {
	for i := slices.IndexFunc(r.staged, due); i >= 0; i = slices.IndexFunc(r.staged, due) {
		c := r.staged[i]
		r.staged = slices.Delete(r.staged, i, i+1)
		r.inFlight.bytes -= len(c.request.Value)
		then(c)
		for _, p := range c.parcels {
			p.Discard()
		}
		r.fillRoom()
	}
}

// claimStaged sends an order without its value to the backups that hold that, and returns the others.
func claimStaged(o *order, w stream.Waiter, backups []*stream.Out, parcels []*stream.Parcel) (lacking []*stream.Out) {
	claim := stagedWrite{order: *o}
	claim.order.change.Value = nil
	for _, backup := range backups {
		if i := slices.IndexFunc(parcels, func(p *stream.Parcel) bool { return p.HeldAt(backup) }); i >= 0 {
			parcels[i].Claim(&claim, w)
		} else {
			lacking = append(lacking, backup)
		}
	}
	return lacking
}
