package replica

import (
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
)

func (r *Replica) doRead(c *call, svc *service) {
	req := c.request
	e, found, expired := r.entry(c)
	result := protocol.Reply{Found: found, Version: e.Version, ExpiresAt: e.ExpiresAt}
	if !found {
		result.Outcome = protocol.NotFound
	} else if r.room.Evict && req.Op == protocol.Get {
		r.table.Touch(c.point, req.Key)
	}
	switch {
	case expired:
		r.expire(svc, c.point, req.Key)
		r.do(c)
		return
	case req.Op == protocol.Watch && req.Version == e.Version:
		r.watch(c, svc, result)
		return
	case found && req.Spurns(e.Value):
		result.Outcome, result.Number = protocol.Long, int64(len(e.Value))
	case req.Op == protocol.Stat:
		result.Number = int64(len(e.Value))
	case !c.fits(e.Value):
		return
	default:
		result.Value = e.Value
	}
	r.answerRead(c, svc, result)
}

// answerRead gives out what was just read, once any write to the key is acknowledged, and only
// under a lease.
func (r *Replica) answerRead(c *call, svc *service, result protocol.Reply) {
	r.answerAfter(r.inFlight.latest.at(c.point), c, svc, result)
}

func (r *Replica) answerAfter(w *write, c *call, svc *service, result protocol.Reply) {
	if w != nil {
		if c.result, c.ballot = result, svc.ballot; c.batch != nil && c.request.Op.Writes() {
			c.batch.unsure = true // so that no later write overtakes it; clients put none after a plain read
		}
		r.wait(c, &w.readers)
		return
	}
	if !r.custody.LeaseHeld() {
		r.postpone(c, &r.waiting.turn)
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
	if c.result = (protocol.Reply{}); c.batch != nil { // the client repeats it in its place among the others
		c.leaveOut()
		return
	}
	r.do(c)
}
