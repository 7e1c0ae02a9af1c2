package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Call is a request that awaits its reply. One goroutine at a time may use it. The zero value is
// ready to start, and so is one that has ended: by Cancel, or by any result of Wait but ErrPending.
type Call struct {
	// Whoever takes the call out of the link's table sets err, then state, and then pokes wake. The
	// watchdog pokes it too. So neither ever blocks, and a poke can be left over for the next use.
	wake  chan struct{}
	state atomic.Uint32
	large bool
	id    uint64
	reply wire.Body
	err   error

	link *Link
	born uint64 // the table's tick at the start
	held []byte // the frame, while the link is dialling
}

// The states of a Call.
const (
	awaited = iota
	overdue // the watchdog has a reminder for the caller
	ended
)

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

// Start returns a new Call that has been started on the link.
func (l *Link) Start(ctx context.Context, req wire.Message, reply wire.Body) (*Call, error) {
	c := new(Call)
	if err := c.Start(ctx, l, req, reply); err != nil {
		return nil, err
	}
	return c, nil
}

// Start encodes req and queues it. It waits only while the link is at one of its limits, and not
// even then if the link is silent. Every error wraps ErrNotSent.
//
// The reply is decoded on the link's reader from a buffer that is reused, so its Code must copy
// what it keeps. A nil reply is discarded.
func (c *Call) Start(ctx context.Context, l *Link, req wire.Message, reply wire.Body) error {
	if c.wake == nil {
		c.wake = make(chan struct{}, 1)
	}
	c.state.Store(awaited)
	c.link, c.reply, c.large, c.held = l, reply, false, nil
	err := ctx.Err()
	if err == nil && !l.joinGathered(c, req) {
		err = l.enqueueAlone(ctx, c, req)
	}
	if err != nil {
		return outcome(ErrNotSent, err)
	}
	l.watch()
	return nil
}

// joinGathered adds a small request to those that wait for the writer, which is how most start on a
// busy link.
func (l *Link) joinGathered(c *Call, req wire.Message) (joined bool) {
	q := &l.queues[smallRequests]
	if q.size.Load() == 0 {
		return false
	}
	l.mu.Lock()
	if l.state() == up && l.hasRoom(q) {
		l.calls.add(c)
		if joined = q.gathered(req.Kind(), c.id, req); !joined {
			l.calls.take(c.id)
		}
	}
	l.mu.Unlock()
	return joined
}

// hasRoom needs l.mu.
func (l *Link) hasRoom(q *queue) bool {
	return l.calls.len() < MaxCalls && q.size.Load()+int64(l.calls.heldBytes) < MaxRequestQueue
}

// enqueueAlone encodes a request outside any lock, and waits for room.
func (l *Link) enqueueAlone(ctx context.Context, c *Call, req wire.Message) error {
	buffers := &l.endpoint.buffers
	frame := buffers.encode(req.Kind(), 0, req)
	if frame.bodySize() > wire.MaxFrame {
		return tooLarge(frame.bodySize())
	}
	c.large = frame.bodySize() > LargeFrame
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
		buffers.put(frame)
	}
	return err
}

// enqueue takes over the frame if there is room for it.
func (l *Link) enqueue(c *Call, frame *buffer) (queued bool, err error) {
	q := l.requestQueue(c)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return false, l.err
	}
	if !l.hasRoom(q) {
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
	for done := ctx.Done(); ; {
		if done == nil {
			<-c.wake
		} else if !c.wokenBefore(done) {
			return c.abandon(ctx.Err())
		}
		if c.state.Load() == ended {
			return c.err
		}
		if c.state.CompareAndSwap(overdue, awaited) {
			return ErrPending
		}
	}
}

func (c *Call) wokenBefore(done <-chan struct{}) bool {
	select {
	case <-c.wake:
		return true
	case <-done:
		return false
	}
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
	for c.state.Load() != ended {
		<-c.wake
	}
	return c.err
}

func (c *Call) end(err error) {
	c.err = err
	c.state.Store(ended)
	poke(c.wake)
}

func outcome(what, cause error) error { return fmt.Errorf("%w: %w", what, cause) }
