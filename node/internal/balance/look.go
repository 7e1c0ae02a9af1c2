package balance

import (
	"context"
	"errors"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/node/internal/wait"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// The pause before a look starts at a tenth of a lease period, and doubles up to two periods for as
// long as looks come to nothing.
const (
	looksPerPeriod   = 10
	longestLookPause = 2
)

var errShifting = errors.New("this node is moving a position already")

// An outcome is how a look at the ring ended.
type outcome uint8

const (
	tooSoon  outcome = iota // the ring is not at rest
	moved                   // a position moved, and more may have to
	finished                // this node need not look again
)

func (b *Balancer) lookUntilEven(ctx context.Context) {
	period := b.cfg.Settings.Lease
	shortest := period / looksPerPeriod
	for pause, due := shortest, true; due && wait.For(ctx, pause); {
		var began bool
		b.cfg.Do(func(c *core.Core) { began, due = c.BeginLook() })
		if !began { // which cost no message
			continue
		}
		result := b.look(ctx)
		b.cfg.Do(func(c *core.Core) { due = c.EndLook(result == finished && len(b.reserved.pending()) == 0) })
		if pause = min(2*pause, longestLookPause*period); result == moved {
			pause = shortest
		}
	}
}

// look surveys the ring, and has one position moved if that is called for. Nodes that look at the
// same time find the same move, which can be made only once.
func (b *Balancer) look(ctx context.Context) outcome {
	s := b.survey(ctx)
	self := uint64(b.cfg.Endpoint.Self().ID)
	switch {
	case !s.complete:
		return tooSoon
	case s.Even():
		return finished
	case s.Whole() && s.some(func(f *protocol.Footprint) bool { return f.Due && f.ID < self }):
		return finished // that node will see all that this one has
	case !s.steady():
		return tooSoon
	case s.some(func(f *protocol.Footprint) bool { return f.Expecting }):
		return finished // it looks when it is back, and its neighbours do if it stays away
	}
	move, ok := s.NextMove()
	if !ok {
		return finished
	}
	if err := b.askToShift(ctx, s.peers[move.Node], &protocol.Shift{From: move.From, To: move.To}); err != nil {
		b.cfg.Log.Debug().Err(err).Msg("a position did not move")
		return tooSoon
	}
	return moved
}

// askToShift has a node, which may be this one, move a position.
func (b *Balancer) askToShift(ctx context.Context, peer wire.Peer, call *protocol.Shift) error {
	if peer.ID == b.cfg.Endpoint.Self().ID {
		done := make(chan error, 1)
		b.queueShift(call, func(err error) { done <- err })
		return await(ctx, done)
	}
	var result protocol.Result
	if err := wait.Call(ctx, b.cfg.Endpoint.Link(peer), wait.Limits{Total: callTimeout}, call, &result); err != nil {
		return err
	}
	return result.Err()
}

// A shift is a move of one of this node's positions that waits for its turn.
type shift struct {
	move placement.Move
	done func(error)
}

func (b *Balancer) queueShift(call *protocol.Shift, done func(error)) {
	if !offer(b.shifts, shift{placement.Move{From: call.From, To: call.To}, done}) {
		done(errShifting)
	}
}

// shift moves one of this node's positions, on disk first.
func (b *Balancer) shift(ctx context.Context, move placement.Move) error {
	var points []ring.Point
	err := dht.ErrClosed
	if b.cfg.Do(func(c *core.Core) { points, err = c.PointsAfter(move) }); err != nil {
		return err
	}
	if err := b.cfg.Save(ctx, points); err != nil {
		return err
	}
	done := make(chan error, 1)
	b.cfg.Do(func(c *core.Core) { c.Move(move, func() { done <- nil }) })
	return await(ctx, done)
}

func await(ctx context.Context, done <-chan error) error {
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return dht.ErrClosed
	}
}
