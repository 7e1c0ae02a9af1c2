package replica

import (
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/dht/store"
)

// Do carries out a client's request and answers it exactly once, now or later. It does not keep req.
func (r *Replica) Do(req *protocol.Request, caller protocol.Caller) {
	r.do(&call{request: req, caller: caller, point: req.Point()})
}

// A call is a request on its way through the replica.
type call struct {
	request *protocol.Request
	caller  protocol.Caller
	point   ring.Point
	since   time.Duration // when it first had to wait; from then on, request is the call's own

	// For a call that has read, and waits for a write to be acknowledged.
	result  protocol.Reply
	ballot  protocol.Ballot
	scanned ring.Arc
}

func (r *Replica) do(c *call) {
	arc, slot := r.services.At(c.point)
	svc, req := *slot, c.request
	switch {
	case svc == nil:
		r.custody.Redirect(req, c.caller)
	case !svc.serving:
		r.wait(c, &r.waiting.turn)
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

func (r *Replica) doRead(c *call, svc *service) {
	expired := false
	found := r.table.View(c.point, c.request.Key, func(e store.Entry) {
		if expired = r.expired(e); !expired {
			r.answerRead(c, svc, protocol.Reply{Version: e.Version, ExpiresAt: e.ExpiresAt, Value: e.Value})
		}
	})
	if !found || expired {
		r.answerAbsent(c, svc, expired, protocol.NotFound)
	}
}

func (r *Replica) doWrite(c *call, svc *service) {
	if r.inFlight.full() {
		r.wait(c, &r.waiting.room)
		return
	}
	// A write is safe without a lease, but it would likely never learn its fate.
	if !r.custody.LeaseHeld() {
		r.wait(c, &r.waiting.turn)
		return
	}
	req := c.request
	if req.Condition != protocol.Always || req.Op == protocol.Delete {
		var version uint64
		var expired bool
		found := r.table.View(c.point, req.Key, func(e store.Entry) { version, expired = e.Version, r.expired(e) })
		// A write that does not happen is a read.
		switch present := found && !expired; {
		case !present && req.Condition == protocol.IfVersion:
			r.answerAbsent(c, svc, expired, protocol.Conflict)
			return
		case !present && req.Op == protocol.Delete:
			r.answerAbsent(c, svc, expired, protocol.NotFound)
			return
		case present && (req.Condition == protocol.IfAbsent || req.Condition == protocol.IfVersion && req.Version != version):
			r.answerRead(c, svc, protocol.Reply{Outcome: protocol.Conflict})
			return
		}
	}
	entry := store.Entry{Point: c.point, Key: req.Key}
	if req.Op == protocol.Put {
		entry.Value, entry.ExpiresAt = req.Value, req.ExpiresAt
		if req.TTL > 0 {
			entry.ExpiresAt = r.wallMillis() + int64((req.TTL-1)/time.Millisecond) + 1
		}
	}
	r.order(svc, entry, req.Op == protocol.Delete, c.caller, req.Searching)
}

// order gives a write its version, applies it here and sends it to the backups. The caller, if
// there is one, is answered when the write is on every copy and every disk.
func (r *Replica) order(svc *service, entry store.Entry, deletes bool, caller protocol.Caller, searching bool) {
	entry.Version = r.mark + 1
	r.write = Write{ballot: svc.ballot.Number, change: Stored{entry, deletes}}
	r.apply(&r.write.change)

	w := r.newWrite(&r.write)
	w.caller, w.searching, w.missing = caller, searching, len(svc.backups)+1
	for _, backup := range svc.backups {
		backup.Send(&r.write, w)
	}
	r.write = Write{}
	r.env.Disk.Sync(w.synced)
}

// answerAbsent answers for a key without a value. An expired value is deleted first.
func (r *Replica) answerAbsent(c *call, svc *service, expired bool, outcome protocol.Outcome) {
	if expired {
		r.expire(svc, c.point, c.request.Key)
	}
	r.answerRead(c, svc, protocol.Reply{Outcome: outcome})
}

// answerRead gives out what was just read, once any write to the key is acknowledged, and only
// under a lease.
func (r *Replica) answerRead(c *call, svc *service, result protocol.Reply) {
	r.answerAfter(r.inFlight.latest[c.point], c, svc, result)
}

func (r *Replica) answerAfter(w *write, c *call, svc *service, result protocol.Reply) {
	if w != nil {
		c.result, c.ballot = result, svc.ballot
		r.wait(c, &w.readers)
		return
	}
	if !r.custody.LeaseHeld() {
		r.wait(c, &r.waiting.turn)
		return
	}
	r.answer(c.caller, c.point, c.request.Searching, result)
}

// finishRead goes on with a call that was waiting for a write to end.
func (r *Replica) finishRead(c *call) {
	read := ring.Arc{From: c.point - 1, To: c.point}
	if c.request.Op == protocol.Scan {
		read = c.scanned
	}
	valid := r.custody.LeaseHeld()
	for _, svc := range r.services.Within(read) {
		valid = valid && *svc != nil && (*svc).serving && (*svc).ballot == c.ballot
	}
	if valid {
		r.answer(c.caller, c.point, c.request.Searching, c.result)
		return
	}
	c.result = protocol.Reply{}
	r.do(c)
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
