package replica

import (
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/dht/store"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
)

// Do carries out a client's request and answers it exactly once, now or later. It does not keep req.
func (r *Replica) Do(req *protocol.Request, caller protocol.Caller) {
	if req.Op == protocol.ReadBatch || req.Op == protocol.WriteBatch {
		r.doBatch(req, caller)
		return
	}
	r.begin(&call{request: req, caller: caller, point: req.Point()})
}

// A call is a request on its way through the replica.
type call struct {
	request *protocol.Request
	caller  protocol.Caller
	point   ring.Point
	batch   *batch           // that it came in, if any
	since   time.Duration    // when it first had to wait; from then on, request is the call's own
	watched time.Duration    // when it first waited for a change
	parcels []*stream.Parcel // its value, if that has gone ahead to the backups

	// For a call that has read, and waits for a write to be acknowledged.
	result  protocol.Reply
	ballot  protocol.Ballot
	scanned ring.Arc
}

func (r *Replica) begin(c *call) {
	if c.request.Op.Writes() {
		r.env.Counters.Writes++
	} else {
		r.env.Counters.Reads++
	}
	r.do(c)
}

func (r *Replica) do(c *call) {
	arc, slot := r.services.At(c.point)
	svc, req := *slot, c.request
	switch {
	case svc == nil:
		r.turnAway(c)
	case !svc.serving:
		r.postpone(c, &r.waiting.turn)
	case req.Op.Writes():
		r.doWrite(c, svc)
	case req.Op == protocol.Scan:
		r.doScan(c, arc, svc)
	case req.Op == protocol.Locate:
		r.answerRead(c, svc, protocol.Reply{})
	default:
		r.doRead(c, svc)
	}
}

// entry returns the entry of c's key, if it has one that has not expired. It is good until the
// table next changes.
func (r *Replica) entry(c *call) (e store.Entry, found, expired bool) {
	e, found = r.table.Get(c.point, c.request.Key)
	expired = r.expired(e.ExpiresAt)
	return e, found && !expired, expired
}

func (r *Replica) doWrite(c *call, svc *service) {
	if r.inFlight.full() && c.parcels == nil { // a staged value has had its room, and its turn
		r.postpone(c, &r.waiting.room)
		return
	}
	// A write is safe without a lease, but it would likely never learn its fate.
	if !r.custody.LeaseHeld() {
		r.postpone(c, &r.waiting.turn)
		return
	}
	if c.request.Op >= protocol.Append && r.room.wasted > maxWasted {
		c.caller.Reply(&protocol.Reply{Outcome: protocol.Overloaded})
		return
	}
	var u update
	var old *store.Entry
	var expired bool
	if !blind(c.request) {
		var e store.Entry
		var found bool
		if e, found, expired = r.entry(c); found {
			old = &e
		}
	}
	u.decide(c.request, old, r.wallMillis)
	if u.change.Point = c.point; c.batch != nil && c.request.Op > protocol.Delete {
		c.batch.room -= len(u.change.Value) // a few bytes can ask for a great deal of copying
	}
	switch {
	case expired && !u.writes:
		r.expire(svc, c.point, c.request.Key)
		r.do(c)
	case !c.fits(u.result.Value):
	case !u.writes: // a write that does not happen is a read
		r.answerRead(c, svc, u.result)
	case len(u.change.Value) >= r.largeValue && r.stage(c, svc):
	case r.admit(c, svc, &u):
		r.order(svc, &u, c)
	}
}

// order gives a write its version, applies it here and sends it to the backups. The call, if
// there is one, is answered when the write is on every copy and every disk.
func (r *Replica) order(svc *service, u *update, c *call) {
	u.change.Version = r.mark + 1
	u.result.Version, u.result.ExpiresAt = u.change.Version, u.change.ExpiresAt
	o := &r.ordered
	*o = order{svc.ballot.Number, u.change}
	if r.apply(&o.change) {
		u.result.Found = true // which a blind write did not look up
	}

	w := r.newWrite(u, svc.ballot.Number)
	backups := svc.backups
	w.missing = len(backups) + 1
	if c != nil {
		w.caller, w.searching = c.caller, c.request.Searching
		if c.parcels != nil && !u.change.Deletes {
			backups = claimStaged(o, w, backups, c.parcels)
		}
	}
	r.replicate(o, w, backups...)
	r.env.Disk.Sync(w.synced)
	*o = order{}
}

// replicate adds an order to some backups' streams, and tells w how it ended on each. It leaves with
// the event's other writes, when the core dispatches them.
func (r *Replica) replicate(o *order, w stream.Waiter, backups ...*stream.Out) {
	if len(backups) > 0 {
		r.encoded = r.codec.Append(r.encoded[:0], o)
	}
	for _, backup := range backups {
		backup.Gather(KindWrites, r.encoded, w)
	}
}

// answer replies as the primary of p, with its route if the caller was searching.
func (r *Replica) answer(caller protocol.Caller, p ring.Point, searching bool, result protocol.Reply) {
	r.reply = result
	if searching && r.Serving(p) {
		arc, svc := r.services.At(p)
		r.reply.Route = &protocol.Route{Arc: arc, Holders: (*svc).holders}
	}
	caller.Reply(&r.reply)
	r.reply = protocol.Reply{}
}
