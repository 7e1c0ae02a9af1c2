package node

import (
	"context"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// An engine runs the core one event at a time, on whichever goroutine brings the event.
type engine struct {
	// turnstile lets one local caller at a time wait for mu, so that leases never queue behind thousands.
	turnstile sync.Mutex
	mu        sync.Mutex
	core      *core.Core // nil until the node knows its ring, and once it has stopped

	started time.Time
	now     host.Time // zero until something in this event asks
	timer   *time.Timer
	tickAt  time.Duration // what timer is set for
	joined  chan struct{} // closed, and then nil, once the core has joined

	bulk bulkGate

	// For decoding calls.
	codec   wire.Codec
	request protocol.Request
	points  []ring.Point
}

func (e *engine) lock() {
	e.mu.Lock()
	e.now = host.Time{}
}

// unlock ends an event. It sends the writes that were ordered, and brings the next tick forward if
// the event calls for that.
func (e *engine) unlock() {
	if e.core != nil {
		e.core.Dispatch()
		if due := e.core.NextTick(); due < e.tickAt {
			e.schedule(due)
		}
	}
	e.mu.Unlock()
}

// do runs one event and flushes it. It reports false if there is no core.
func (e *engine) do(event func(*core.Core)) bool {
	e.lock()
	defer e.unlock()
	if e.core == nil {
		return false
	}
	event(e.core)
	e.flush()
	return true
}

func (e *engine) flush() {
	e.core.Flush()
	_, ended := e.core.WrittenBytes()
	e.bulk.reopen(ended)
	if e.joined != nil && e.core.Joined() {
		close(e.joined)
		e.joined = nil
	}
}

// warm has the table fetch the entries that some messages or disk entries are about.
func (e *engine) warm(c *core.Core, frames []transport.Frame) {
	e.points = e.points[:0]
	for _, f := range frames {
		if p, ok := core.PointOf(f.Kind, f.Body); ok {
			e.points = append(e.points, p)
		}
	}
	c.Table().Warm(e.points)
}

// Now implements host.Clock with one reading for each event. That reading is later than the
// event's arrival and earlier than its effects, which is all that leases need.
func (e *engine) Now() host.Time {
	if e.now.Mono == 0 {
		t := time.Now()
		e.now = host.Time{Mono: t.Sub(e.started) + 1, Wall: time.Duration(t.UnixNano())}
	}
	return e.now
}

// install starts running a core, with a first event. The result is closed once it has joined.
func (e *engine) install(c *core.Core, first func()) <-chan struct{} {
	joined := make(chan struct{})
	e.lock()
	e.core, e.timer, e.joined = c, time.NewTimer(0), joined
	first()
	e.unlock()
	return joined
}

func (e *engine) schedule(due time.Duration) {
	e.tickAt = due
	e.timer.Reset(due - e.Now().Mono)
}

// tick lets time pass until ctx ends.
func (e *engine) tick(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.timer.C:
			e.do(func(c *core.Core) {
				c.Tick()
				e.schedule(c.NextTick())
			})
		}
	}
}

// Serve implements dht.Local.
func (e *engine) Serve(req *protocol.Request, caller protocol.Caller) {
	e.turnstile.Lock()
	e.lock()
	e.turnstile.Unlock()
	e.serve(req, caller)
	e.unlock()
}

func (e *engine) serve(req *protocol.Request, caller protocol.Caller) {
	if e.core == nil {
		caller.Reply(&protocol.Reply{Outcome: protocol.Elsewhere})
		return
	}
	e.core.Serve(req, caller)
}

// links is the core's host.Network.
type links struct{ endpoint *transport.Endpoint }

func (l links) Send(to wire.Peer, lane wire.Lane, m wire.Message) { l.endpoint.Link(to).Send(lane, m) }
