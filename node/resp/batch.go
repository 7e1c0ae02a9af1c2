package resp

import (
	"unsafe"

	"github.com/ringlet-dht/ringlet/dht"
)

// A batch has room for 16, 128 or 1,024 operations. It widens as a pipeline needs and the budget allows.
const (
	narrowBatch  = 16
	batchGrowth  = 8
	batchClasses = 3
	// stepCost is the memory that an operation takes until it is answered, apart from its value.
	stepCost = int(unsafe.Sizeof(dht.Op{}) + unsafe.Sizeof(step{}) + unsafe.Sizeof(dht.Result{}))

	maxOptions = 3
)

// A batch is the operations that wait to be sent to the ring together.
type batch struct {
	ops   []dht.Op
	steps []step // one for each of ops
	class int
	loan  loan

	mayBounce map[string]bool // for together: by key, whether that operation writes
}

// A step says how to answer with the result of an operation.
type step struct {
	answer answer
	// keys is how many operations the command has, if it may have several.
	keys int
	// from and to are the bounds of GETRANGE.
	from, to int64
	// options are the operation's, after a place for the bound on its value's length.
	options [1 + maxOptions]dht.Option
	used    int
}

// with adds an option to the step's operation.
func (s *step) with(option dht.Option) *step {
	s.used++
	s.options[s.used] = option
	return s
}

// queue adds an operation on key to the batch. The step is valid until the next call.
func (c *conn) queue(key []byte, op dht.Op, answer answer) *step {
	if !c.widen(1) {
		c.runBatch()
	}
	// The input stays in place until the batch has run, and the client keeps no argument.
	op.Key = unsafe.String(unsafe.SliceData(key), len(key))
	b := c.batch
	b.ops, b.steps = append(b.ops, op), b.steps[:len(b.steps)+1]
	s := &b.steps[len(b.steps)-1]
	s.answer = answer
	return s
}

// widen reports whether there is a batch with room for n more operations, after trying to get one.
func (c *conn) widen(n int) bool {
	if c.batch == nil {
		c.batch = c.server.newBatch(0, narrowBatch)
	}
	for b := c.batch; len(b.ops)+n > cap(b.ops); b = c.batch {
		if b.class == batchClasses-1 {
			return false
		}
		width := cap(b.ops) * batchGrowth
		l, ok := c.server.budget.try(width * stepCost)
		if !ok {
			return false
		}
		wider := c.server.newBatch(b.class+1, width)
		wider.ops, wider.steps, wider.loan = append(wider.ops, b.ops...), append(wider.steps, b.steps...), l
		c.dropBatch()
		c.batch = wider
	}
	return true
}

func (s *Server) newBatch(class, width int) *batch {
	if b, ok := s.batches[class].Get().(*batch); ok {
		return b
	}
	return &batch{ops: make([]dht.Op, 0, width), steps: make([]step, 0, width), class: class, mayBounce: map[string]bool{}}
}

func (c *conn) dropBatch() {
	if b := c.batch; b != nil {
		b.empty()
		b.loan.repay()
		c.server.batches[b.class].Put(b)
		c.batch = nil
	}
}

func (b *batch) empty() {
	clear(b.ops)
	clear(b.steps)
	b.ops, b.steps = b.ops[:0], b.steps[:0]
}

// runBatch carries out the queued operations and writes their replies.
func (c *conn) runBatch() {
	b := c.batch
	if b == nil || len(b.ops) == 0 {
		return
	}
	for ops, steps := b.ops, b.steps; len(ops) > 0 && c.out.err == nil; {
		n := b.together(ops, steps)
		c.run(ops[:n], steps[:n])
		ops, steps = ops[n:], steps[n:]
	}
	b.empty()
}

// run carries out operations that can go together, and writes their replies.
func (c *conn) run(ops []dht.Op, steps []step) {
	results, first := c.firstPass(ops, steps)
	defer first.repay()
	var again loan
	defer again.repay()
	var hits, misses int64
	for i := 0; i < len(results) && c.out.err == nil; i++ {
		for bounced(&results[i]) {
			again.repay()
			again = c.laterPass(ops[i:], steps[i:], results[i:])
		}
		if ops[i].Kind == dht.OpGet {
			if results[i].Err == nil {
				hits++
			} else if !failed(&results[i]) {
				misses++
			}
		}
		c.answer(&steps[i], results[i:])
		results[i].Value = nil
	}
	c.server.hits.Add(hits)
	c.server.misses.Add(misses)
}
