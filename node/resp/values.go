package resp

import (
	"errors"
	"slices"

	"github.com/ringlet-dht/ringlet/dht"
)

// A short pipeline can ask for gigabytes, and nobody knows the lengths of values before they are read.
// So a batch bounds them by what it could borrow. An operation that meets a longer value bounces, with
// no effect. It is repeated when its turn to be answered comes, with as many others as there is room for.

const (
	leastBound = 4 << 10 // on a value's length, when the budget allows
	passLimit  = dht.MaxValueSize
)

func bounced(r *dht.Result) bool { return r.Err != nil && errors.Is(r.Err, dht.ErrLongValue) }

func isWrite(op *dht.Op) bool { return op.Kind != dht.OpGet && op.Kind != dht.OpStat }

// together returns how many of the first operations can be sent at once. One that may bounce can be
// followed on its key only by reads, if it is a read itself, since those can be repeated after it.
func (b *batch) together(ops []dht.Op, steps []step) int {
	defer clear(b.mayBounce)
	listed, changes := 0, false
	for i := range ops {
		// Most pipelines only read or only write, and need no list.
		if changes = changes || isWrite(&ops[i]); !changes {
			continue
		}
		for ; listed < i; listed++ {
			if steps[listed].answer.needsValue() {
				b.mayBounce[ops[listed].Key] = isWrite(&ops[listed])
			}
		}
		if write, ok := b.mayBounce[ops[i].Key]; ok && (write || isWrite(&ops[i])) {
			return i
		}
	}
	return len(ops)
}

// firstPass runs operations that can go together. The loan covers the values in the results.
func (c *conn) firstPass(ops []dht.Op, steps []step) ([]dht.Result, loan) {
	values := 0
	for i := range steps {
		if steps[i].answer.needsValue() {
			values++
		}
	}
	room := max(allowance, min(values*max(leastBound, 2*c.longest), passLimit))
	l, ok := c.server.budget.try(room)
	if !ok {
		room = allowance
	}
	for i := range steps {
		ops[i].Options = steps[i].bounded(room / max(values, 1))
	}
	results := c.server.batch(ops, min(values*c.longest, room))
	c.longest -= c.longest / 4
	l.keep(c.measure(results))
	return results, l
}

// batch sends operations to the ring, expecting about so many bytes of values back. Bulky batches take
// turns, or they would fill the links to other nodes, and small ones would be refused there.
func (s *Server) batch(ops []dht.Op, bytes int) []dht.Result {
	for i := range ops {
		bytes += len(ops[i].Value)
	}
	if bytes > smallLoan {
		turn, err := loan{s.transfers, int64(min(bytes, maxTransfers))}.await(s.ctx)
		if err != nil {
			return slices.Repeat([]dht.Result{{Err: err}}, len(ops))
		}
		defer turn.repay()
	}
	return s.client.Batch(s.ctx, ops)
}

// measure returns the bytes of the values in results, and notes the longest for the next batch's bound.
func (c *conn) measure(results []dht.Result) (total int) {
	for i := range results {
		total += len(results[i].Value)
		c.longest = max(c.longest, len(results[i].Value))
	}
	return total
}

// bounded returns the step's options, with a bound on the value's length if it brings one.
func (s *step) bounded(bound int) []dht.Option {
	if !s.answer.needsValue() {
		return s.options[1 : 1+s.used]
	}
	s.options[0] = dht.IfAtMost(bound)
	return s.options[:1+s.used]
}

// laterPass repeats the first operation, which has bounced, and with it later ones that have. The loan
// covers their values.
func (c *conn) laterPass(ops []dht.Op, steps []step, results []dht.Result) loan {
	keepOrder(ops, results)
	chosen, bound, room := choose(results, passLimit)
	l, ok := c.server.budget.try(room)
	if !ok {
		chosen, bound, room = choose(results, allowance)
		var err error
		if l, err = c.server.budget.await(c.server.ctx, room); err != nil {
			for i := range results { // or each would wait in its turn
				if bounced(&results[i]) {
					results[i] = dht.Result{Err: err}
				}
			}
			return l
		}
	}
	again := make([]dht.Op, len(chosen))
	for k, i := range chosen {
		again[k] = ops[i]
		again[k].Options = steps[i].bounded(bound)
	}
	repeated := c.server.batch(again, room)
	for k, result := range repeated {
		results[chosen[k]] = result
	}
	l.keep(c.measure(repeated))
	return l
}

// keepOrder has every read repeated that follows a bounced one on its key, lest it give an older value.
func keepOrder(ops []dht.Op, results []dht.Result) {
	waiting := map[string]bool{}
	for i := range results {
		if r := &results[i]; bounced(r) {
			waiting[ops[i].Key] = true
		} else if waiting[ops[i].Key] {
			*r = dht.Result{Err: dht.ErrLongValue, N: int64(len(r.Value))}
		}
	}
}

// choose returns the first bounced operations whose values fit in limit, and at least one; a bound
// that they all meet; and the room that they may take.
func choose(results []dht.Result, limit int) (chosen []int, bound, room int) {
	for i := range results {
		if !bounced(&results[i]) {
			continue
		}
		// A quarter is to spare, so that a growing value bounces only a few times.
		wider := max(bound, min(int(1+results[i].N+results[i].N/4), dht.MaxValueSize))
		if len(chosen) > 0 && (len(chosen)+1)*wider > limit {
			break
		}
		chosen, bound = append(chosen, i), wider
	}
	return chosen, bound, len(chosen) * bound
}
