// Package balance carries out on a live ring what package placement works out: it chooses where a
// joiner stands (join.go, reserve.go), and moves positions until the ring is even (look.go).
//
// None of it bears on safety, since custody follows any change of routing. A mistake here costs a
// move, or leaves the ring uneven until the next look.
package balance

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// callTimeout bounds each call of a survey, and a request to move.
const callTimeout = 2 * time.Second

// Config is what a Balancer needs.
type Config struct {
	Endpoint *transport.Endpoint
	Settings protocol.Settings
	// Do runs one event of the node's core, and reports false if the node has stopped.
	Do func(event func(*core.Core)) bool
	// Save sees to it that a restart finds the node on those points.
	Save func(ctx context.Context, points []ring.Point) error
	Log  zerolog.Logger
}

// A Balancer is the part that a node on a ring plays in choosing and moving positions.
type Balancer struct {
	cfg      Config
	lookDue  chan struct{}
	joiners  chan joiner
	shifts   chan shift
	reserved reservations
}

// New returns a Balancer that queues its work until Run is called.
func New(cfg Config) *Balancer {
	return &Balancer{cfg: cfg, lookDue: make(chan struct{}, 1), joiners: make(chan joiner, maxJoiners), shifts: make(chan shift, 1)}
}

// Run works until ctx ends. On an even ring that nobody joins, it sleeps.
func (b *Balancer) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { serve(ctx, b.lookDue, func(struct{}) { b.lookUntilEven(ctx) }) })
	workers.Go(func() { serve(ctx, b.shifts, func(s shift) { s.done(b.shift(ctx, s.move)) }) })
	var desk desk
	serve(ctx, b.joiners, func(j joiner) { j.caller.Reply(b.reserve(ctx, &desk, j)) })
}

// LookDue says that the ring may have become uneven. It never waits.
func (b *Balancer) LookDue() { offer(b.lookDue, struct{}{}) }

// Answer answers or queues a Measure, a Reserve or a Shift. It is an event of the core.
func (b *Balancer) Answer(c *core.Core, call wire.Message, caller protocol.Caller) {
	switch call := call.(type) {
	case *protocol.Measure:
		caller.Reply(b.footprint(c))
	case *protocol.Reserve:
		if call.Node == 0 || call.Weight == 0 || !offer(b.joiners, joiner{call, caller}) {
			caller.Reply(&protocol.Reservation{})
		}
	case *protocol.Shift:
		b.queueShift(call, func(err error) { caller.Reply(protocol.ResultOf(err)) })
	}
}

func (b *Balancer) footprint(c *core.Core) *protocol.Footprint {
	f := c.Footprint()
	f.Steady = f.Steady && len(b.reserved.pending()) == 0
	return &f
}

// offer sends without waiting, and reports whether there was room.
func offer[T any](queue chan<- T, item T) bool {
	select {
	case queue <- item:
		return true
	default:
		return false
	}
}

// serve handles what is offered, one item at a time, until ctx ends.
func serve[T any](ctx context.Context, queue <-chan T, handle func(T)) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case item := <-queue:
			handle(item)
		}
	}
}
