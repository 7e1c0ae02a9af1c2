package replica

import (
	"slices"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A batch gathers the answers to requests that came together. Its calls never wait for their turn
// or for room: those that would are left out, for the client to repeat alone. Batches are reused.
type batch struct {
	replica    *Replica
	caller     protocol.Caller
	unanswered int
	room       int // for more bytes of values, returned or built
	results    []byte
	unsure     bool // the latest request may have to be repeated
}

// batches is what the replica keeps between batches.
type batches struct {
	codec    wire.Codec
	requests []protocol.Request
	points   []ring.Point
	result   protocol.BatchResult
	spare    []*batch
}

// spareBatches is the most batches that are kept for reuse.
const spareBatches = 64

func (r *Replica) doBatch(req *protocol.Request, caller protocol.Caller) {
	s := &r.batches
	s.decode(req.Value)
	r.table.Warm(s.points)
	b := &batch{}
	if n := len(s.spare); n > 0 {
		b, s.spare = s.spare[n-1], s.spare[:n-1]
	}
	*b = batch{replica: r, caller: caller, unanswered: 1, room: protocol.MaxBatchBytes, results: b.results[:0]}

	var stopped map[ring.Point]bool
	for i, point := range s.points {
		if stopped[point] || b.room < 0 {
			continue
		}
		b.unanswered, b.unsure = b.unanswered+1, false
		r.begin(&call{request: &s.requests[i], caller: protocol.Caller{Via: b, Call: uint64(i)}, point: point, batch: b})
		if b.unsure {
			if stopped == nil {
				stopped = map[ring.Point]bool{}
			}
			stopped[point] = true
		}
	}
	clear(s.requests)
	b.answered()
}

// decode reads a batch's requests, up to the first that has no place in it.
func (s *batches) decode(rest []byte) {
	s.requests, s.points = s.requests[:0], s.points[:0]
	for i := 0; i < protocol.MaxBatch && len(rest) > 0; i++ {
		s.requests = slices.Grow(s.requests, 1)[:i+1]
		req := &s.requests[i]
		var err error
		if rest, err = s.codec.DecodePrefix(rest, req); err != nil || !req.Op.Batchable() || req.Searching {
			return
		}
		s.points = append(s.points, req.Point())
	}
}

// fits claims room for a value in the call's answer. If its batch has none, it leaves the call out.
func (c *call) fits(value []byte) bool {
	if b := c.batch; b != nil {
		if len(value) > max(b.room, 0) {
			c.leaveOut()
			return false
		}
		b.room -= len(value)
	}
	return true
}

func (c *call) leaveOut() {
	c.batch.unsure = true
	c.batch.answered()
}

// Reply implements protocol.Replier.
func (b *batch) Reply(index uint64, body wire.Body) {
	s := &b.replica.batches
	s.result = protocol.BatchResult{Index: uint16(index), Reply: *body.(*protocol.Reply)}
	if s.result.Reply.Outcome.Final() {
		b.results = s.codec.Append(b.results, &s.result)
	} else {
		b.unsure = true
	}
	s.result.Reply.Value = nil
	b.answered()
}

func (b *batch) answered() {
	if b.unanswered--; b.unanswered > 0 {
		return
	}
	r := b.replica
	r.answer(b.caller, 0, false, protocol.Reply{Value: b.results})
	if b.caller = (protocol.Caller{}); len(r.batches.spare) < spareBatches && cap(b.results) <= keptBytes {
		r.batches.spare = append(r.batches.spare, b)
	}
}
