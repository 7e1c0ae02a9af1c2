package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Call is a request that awaits its reply. One goroutine at a time may use it. It is recycled
// when it ends, so it must not be touched after Cancel, or after any result of Wait but ErrPending.
type Call struct {
	link  *Link
	reply wire.Body
	// Whoever takes the call out of the link's table sets err and sends true. Before that the
	// watchdog may send false, if the channel is empty. So neither ever blocks.
	ended chan bool
	err   error

	// Guarded by link.mu.
	id    uint64
	born  uint64 // the table's tick at the start
	large bool
	held  []byte // the frame, while the link is dialling
}

// A callTable holds a link's outstanding calls. IDs rise in the order in which calls are queued.
type callTable struct {
	slots     []*Call
	free      []uint16
	sequence  uint64
	ticks     uint64
	heldBytes int
}

func (t *callTable) len() int { return len(t.slots) - len(t.free) }

func (t *callTable) add(c *Call) {
	slot := len(t.slots)
	if n := len(t.free); n > 0 {
		slot, t.free = int(t.free[n-1]), t.free[:n-1]
		t.slots[slot] = c
	} else {
		t.slots = append(t.slots, c)
	}
	t.sequence++
	c.id, c.born = t.sequence<<slotBits|uint64(slot), t.ticks
}

// take removes the call with that ID, or returns nil if it has ended.
func (t *callTable) take(id uint64) *Call {
	slot := int(id % MaxCalls)
	if slot >= len(t.slots) || t.slots[slot] == nil || t.slots[slot].id != id {
		return nil
	}
	c := t.slots[slot]
	t.slots[slot] = nil
	t.free = append(t.free, uint16(slot))
	t.heldBytes -= len(c.held)
	return c
}

func (t *callTable) all(yield func(*Call) bool) {
	for _, c := range t.slots {
		if c != nil && !yield(c) {
			return
		}
	}
}

// Call sends req and waits until reply is filled, the link fails or ctx ends.
func (l *Link) Call(ctx context.Context, req wire.Message, reply wire.Body) error {
	c, err := l.Start(ctx, req, reply)
	if err != nil {
		return err
	}
	for {
		if err := c.Wait(ctx); err != ErrPending {
			return err
		}
	}
}

// Start encodes req and queues it. It waits only while the link is at one of its limits, and not
// even then if the link is silent. Every error wraps ErrNotSent.
//
// The reply is decoded on the link's reader from a buffer that is reused, so its Code must copy
// what it keeps. A nil reply is discarded.
func (l *Link) Start(ctx context.Context, req wire.Message, reply wire.Body) (*Call, error) {
	if err := ctx.Err(); err != nil {
		return nil, outcome(ErrNotSent, err)
	}
	e := l.endpoint
	frame := e.buffers.encode(req.Kind(), 0, req)
	if frame.bodySize() > wire.MaxFrame {
		return nil, outcome(ErrNotSent, tooLarge(frame.bodySize()))
	}
	c, _ := e.calls.Get().(*Call)
	if c == nil {
		c = &Call{ended: make(chan bool, 2)}
	}
	c.link, c.reply, c.large = l, reply, frame.bodySize() > largeFrame

	queued, err := l.enqueue(c, frame)
	if !queued && err == nil {
		settled := l.room.await(ctx.Done(), func() bool {
			queued, err = l.enqueue(c, frame)
			return queued || err != nil
		})
		if !settled {
			err = ctx.Err()
		}
	}
	if err != nil {
		e.buffers.put(frame)
		c.recycle()
		return nil, outcome(ErrNotSent, err)
	}
	l.watch()
	return c, nil
}

// enqueue takes over the frame if there is room for it.
func (l *Link) enqueue(c *Call, frame *buffer) (queued bool, err error) {
	q := l.requestQueue(c)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return false, l.err
	}
	if l.calls.len() >= MaxCalls || q.size.Load()+int64(l.calls.heldBytes) >= MaxRequestQueue {
		if l.silent.Load() {
			return false, l.blame(errBacklog)
		}
		return false, nil
	}
	l.calls.add(c)
	frame.setCall(c.id)
	if l.state() == up {
		q.push(frame)
		return true, nil
	}
	c.held = bytes.Clone(frame.data) // kept apart, so that Cancel can still withdraw it
	l.calls.heldBytes += len(c.held)
	l.endpoint.buffers.put(frame)
	return true, nil
}

func (l *Link) requestQueue(c *Call) *queue {
	if c.large {
		return &l.queues[largeRequests]
	}
	return &l.queues[smallRequests]
}

// releaseHeldCalls queues the calls that were started during the dial. It needs l.mu.
func (l *Link) releaseHeldCalls() {
	for _, c := range slices.SortedFunc(l.calls.all, func(a, b *Call) int { return cmp.Compare(a.id, b.id) }) {
		l.requestQueue(c).push(&buffer{data: c.held})
		c.held = nil
	}
	l.calls.heldBytes = 0
}

// Wait returns nil once the reply is filled.
//
// It returns ErrPending about every 50 ms for a call that is older than 50 ms, so that the caller
// can look at its own deadline and at Link.Silent with no timer of its own. Any other result ends
// the call. An error of ctx is wrapped with ErrNotSent or ErrLost.
func (c *Call) Wait(ctx context.Context) error {
	var ended bool
	if done := ctx.Done(); done == nil {
		ended = <-c.ended
	} else {
		select {
		case ended = <-c.ended:
		case <-done:
			return c.abandon(ctx.Err())
		}
	}
	if ended || len(c.ended) > 0 && <-c.ended {
		return c.result()
	}
	return ErrPending
}

// Cancel ends the call; the reply is not touched after it returns. If sent is false, the request
// never reached the peer's Handler and never will.
func (c *Call) Cancel() (sent bool) {
	return !errors.Is(c.abandon(context.Canceled), ErrNotSent)
}

// abandon ends the call with cause, unless its result is already on the way.
func (c *Call) abandon(cause error) error {
	if c.link.claim(c.id) != nil {
		if c.held != nil {
			c.end(outcome(ErrNotSent, cause))
		} else {
			c.end(outcome(ErrLost, cause))
		}
	}
	for !<-c.ended { // skip the watchdog's reminder
	}
	return c.result()
}

// claim gives its caller the sole right to end a call, or returns nil if somebody else has it.
func (l *Link) claim(id uint64) *Call {
	l.mu.Lock()
	c := l.calls.take(id)
	l.mu.Unlock()
	l.room.notify()
	return c
}

// finish ends a call that is in the table. It needs l.mu.
func (l *Link) finish(c *Call, err error) { l.calls.take(c.id).end(err) }

func (c *Call) end(err error) {
	c.err = err
	c.ended <- true
}

func (c *Call) result() error {
	err := c.err
	c.recycle()
	return err
}

func (c *Call) recycle() {
	pool := &c.link.endpoint.calls
	*c = Call{ended: c.ended}
	pool.Put(c)
}

// remindCallers wakes the callers whose calls are a whole tick old, and counts all the calls.
func (l *Link) remindCallers() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.calls.all {
		if c.born < l.calls.ticks && len(c.ended) == 0 {
			c.ended <- false
		}
	}
	l.calls.ticks++
	return l.calls.len()
}

func outcome(what, cause error) error { return fmt.Errorf("%w: %w", what, cause) }
