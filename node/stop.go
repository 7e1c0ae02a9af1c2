package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/core"
)

// ErrLastNode is why Leave refuses when no other node is staying.
var ErrLastNode = core.ErrLastNode

// forwardGrace is how long a stopping node waits for the requests that it has passed on.
const forwardGrace = time.Second

// Close stops the node as SIGTERM does, so that no caller gets an error. With a data directory it
// hands its arcs over and keeps its files for a restart. With Memory it first has its copies made
// again elsewhere; the last node of a ring just stops, and its keys are gone. If ctx ends first,
// or a node with Memory has lost its lease, it stops all the same and says so; the ring then
// treats it as failed. It also returns any failure of the disk.
func (n *Node) Close(ctx context.Context) error {
	n.closing.Store(true)
	how := (*core.Core).Leave
	if n.dir != nil {
		how = (*core.Core).GoAway
	}
	err := n.depart(ctx, how)
	switch {
	case errors.Is(err, ErrLastNode), errors.Is(err, core.ErrNoLease) && n.dir != nil:
		n.cfg.Log.Info().Str("why", err.Error()).Msg("stopping without a handover")
		err = nil
	case errors.Is(err, dht.ErrClosed):
		err = nil
	case err != nil:
		err = fmt.Errorf("stopped before its keys were handed over: %w", err)
	}
	return errors.Join(err, n.shutDown())
}

// Leave hands everything over, stops the node and empties its data directory. It never gives up a
// key: if no other node is staying, or ctx ends first, it returns an error and the node serves on.
func (n *Node) Leave(ctx context.Context) error {
	if n.stopping.Load() {
		return fmt.Errorf("cannot leave: %w", cmp.Or(n.Err(), dht.ErrClosed))
	}
	if err := n.depart(ctx, n.leave); err != nil {
		n.engine.do(n.stay)
		if !n.left.Load() {
			return fmt.Errorf("cannot leave: %w", cmp.Or(n.Err(), err))
		}
	}
	return n.shutDown()
}

// leave is Core.Leave, and notes its success. It runs under the engine's lock.
func (n *Node) leave(c *core.Core, done func(error)) {
	if n.stopping.Load() || n.closing.Load() && n.dir != nil { // going away has no copies made
		done(dht.ErrClosed)
		return
	}
	c.Leave(func(err error) {
		if err == nil {
			n.left.Store(true)
		}
		done(err)
	})
}

// stay calls a leave off, unless Close depends on it. It runs under the engine's lock.
func (n *Node) stay(c *core.Core) {
	if !n.closing.Load() {
		c.Stay()
	}
}

// Kill stops the node at once and tells nobody, as a crash would.
func (n *Node) Kill() {
	n.killed.Store(true)
	n.endpoint.Kill()
	_ = n.shutDown() // all that can fail is closing the endpoint, which is done
}

// depart returns when the ring has let the node go, or will not.
func (n *Node) depart(ctx context.Context, how func(*core.Core, func(error))) error {
	result := make(chan error, 1)
	if !n.engine.do(func(c *core.Core) { how(c, func(err error) { result <- err }) }) {
		return dht.ErrClosed
	}
	select {
	case err := <-result:
		return err
	case <-n.life.Done():
		return dht.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// leaveFor leaves at a remote caller's request. It runs under the engine's lock.
func (n *Node) leaveFor(c *core.Core, caller protocol.Caller) {
	n.leave(c, func(err error) {
		if err != nil {
			n.stay(c)
			caller.Reply(protocol.ResultOf(fmt.Errorf("cannot leave: %w", err)))
			return
		}
		caller.Reply(&protocol.Result{})
		go func() { // Done is how its owner waits for it
			if err := n.shutDown(); err != nil {
				n.cfg.Log.Warn().Err(err).Msg("could not close cleanly")
			}
		}()
	})
}

// shutDown answers whoever is waiting, closes the endpoint and waits for every goroutine.
func (n *Node) shutDown() (err error) {
	// Not a sync.Once: testing/synctest cannot move its clock while a second caller waits in one.
	if n.stopping.Swap(true) {
		<-n.done
		return n.stopErr
	}
	defer close(n.done)
	err = n.closeDoors()
	if n.client != nil {
		err = errors.Join(err, n.client.Close())
	}
	n.engine.do((*core.Core).Stop)
	impatience := time.AfterFunc(forwardGrace, n.endLife)
	n.forwards.Wait()
	impatience.Stop()
	n.endLife()
	n.workers.Wait()
	err = errors.Join(err, n.endpoint.Close(), n.closeData())

	n.engine.lock()
	defer n.engine.unlock()
	n.engine.core, n.stopErr = nil, err
	return err
}
