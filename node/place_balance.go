package node

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/core"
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

// balance does this node's part in keeping the ring even, for as long as it lives. It sleeps until
// the core says that a look is due.
func (n *Node) balance(settings protocol.Settings) {
	var servers sync.WaitGroup
	defer servers.Wait()
	servers.Go(func() { n.serveJoiners(settings.Replicas) })
	servers.Go(n.serveShifts)
	for {
		select {
		case <-n.life.Done():
			return
		case <-n.placer.lookDue:
			n.lookUntilEven(settings)
		}
	}
}

func (n *Node) lookUntilEven(settings protocol.Settings) {
	shortest := settings.Lease / looksPerPeriod
	for wait, due := shortest, true; due && pause(n.life, wait); {
		var began bool
		n.engine.do(func(c *core.Core) { began, due = c.BeginLook() })
		if !began { // which cost no message
			continue
		}
		result := n.look(settings)
		n.engine.do(func(c *core.Core) { due = c.EndLook(result == finished && len(n.placer.pending(nil)) == 0) })
		if wait = min(2*wait, longestLookPause*settings.Lease); result == moved {
			wait = shortest
		}
	}
}

// look surveys the ring, and has one position moved if that is called for. Nodes that look at the
// same time find the same move, which can be made only once.
func (n *Node) look(settings protocol.Settings) outcome {
	s := n.surveyFromHere(settings.Replicas)
	self := uint64(n.ID())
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
	if err := n.askToShift(s.peers[move.Node], &protocol.Shift{From: move.From, To: move.To}); err != nil {
		n.cfg.Log.Debug().Err(err).Msg("a position did not move")
		return tooSoon
	}
	return moved
}

// askToShift has a node, which may be this one, move a position.
func (n *Node) askToShift(peer wire.Peer, call *protocol.Shift) error {
	if peer.ID == n.ID() {
		return n.shift(call)
	}
	var result protocol.Result
	if err := n.ask(n.life, greetTimeout, peer, call, &result); err != nil || result.Problem == "" {
		return err
	}
	return errors.New(result.Problem)
}

// shiftFor moves a position at another node's request. It runs under the engine's lock.
func (n *Node) shiftFor(call *protocol.Shift, caller protocol.Caller) {
	if !offer(n.placer.shifts, asked[protocol.Shift]{call, caller}) {
		caller.Reply(&protocol.Result{Problem: errShifting.Error()})
	}
}

func (n *Node) serveShifts() {
	for {
		select {
		case <-n.life.Done():
			return
		case a := <-n.placer.shifts:
			var result protocol.Result
			if err := n.shift(a.call); err != nil {
				result.Problem = strings.ToValidUTF8(fmt.Sprintf("%.500s", err), "")
			}
			a.caller.Reply(&result)
		}
	}
}

// shift moves one of this node's positions, on disk first.
func (n *Node) shift(call *protocol.Shift) error {
	if n.placer.shifting.Swap(true) {
		return errShifting
	}
	defer n.placer.shifting.Store(false)
	move, next, err := placement.Move{From: call.From, To: call.To}, n.placer.stored, dht.ErrClosed
	n.engine.do(func(c *core.Core) { next.points, err = c.PointsAfter(move) })
	if err == nil && n.dir != nil {
		err = n.dir.SetIdentity(&next)
	}
	if err != nil {
		return err
	}
	done := make(chan struct{})
	n.engine.do(func(c *core.Core) { c.Move(move, func() { close(done) }) })
	select {
	case <-done:
		return nil
	case <-n.life.Done():
		return dht.ErrClosed
	}
}
