package dht

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

var errTimeout = errors.New("timed out")

func unknownOutcome(cause error) error {
	return fmt.Errorf("%w: %w; read the key to learn whether the write happened", ErrUnknownOutcome, cause)
}

// An exchange is one request on its way to the primary and back. Exchanges are reused, so that a
// call allocates nothing but the value that it returns.
type exchange struct {
	client   *Client
	request  protocol.Request
	reply    protocol.Reply
	deadline time.Time // set when the call first turns out slow, to spare the others a clock

	// For the local node.
	local *localCall
}

func (c *Client) newExchange() *exchange {
	if x, ok := c.exchanges.Get().(*exchange); ok {
		return x
	}
	return &exchange{client: c}
}

func (x *exchange) release() {
	x.request.Value, x.request.Expected, x.reply, x.deadline = nil, nil, protocol.Reply{}, time.Time{}
	x.client.exchanges.Put(x)
}

// run leaves a final outcome in x.reply, or fails.
func (x *exchange) run(ctx context.Context) error {
	if x.client.closed.Load() {
		return ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	holders := x.client.routes.holders(x.request.Point())
	if len(holders) == 0 || x.request.Op == protocol.Locate {
		return x.search(ctx, newSearch(x.client, holders))
	}
	err := x.try(ctx, holders[0])
	if err == nil && x.reply.Outcome.Final() {
		return nil
	}
	s := newSearch(x.client, holders)
	if err := x.note(s, holders[0], err); err != nil {
		return err
	}
	return x.search(ctx, s)
}

// timeLeft returns how much longer the call may take.
func (x *exchange) timeLeft() time.Duration {
	if x.deadline.IsZero() {
		x.deadline = time.Now().Add(x.client.timeout)
	}
	return time.Until(x.deadline)
}

// try sends the request to one node. An error that wraps transport.ErrNotSent had no effect.
func (x *exchange) try(ctx context.Context, to wire.Peer) error {
	pending, err := x.start(ctx, to)
	if err != nil {
		return err
	}
	return x.await(ctx, to, pending)
}

// A pendingCall is a request that awaits its reply. The zero value is one to the local node.
type pendingCall struct {
	link *transport.Link
	call *transport.Call
}

// start is the first half of try. Unless it fails, await must follow.
func (x *exchange) start(ctx context.Context, to wire.Peer) (pendingCall, error) {
	if x.client.local != nil && to.ID == x.client.home.Node.ID {
		x.startLocal()
		return pendingCall{}, nil
	}
	link := x.client.endpoint.Link(to)
	if link.Silent() {
		return pendingCall{}, errors.Join(transport.ErrNotSent, protocol.ErrSilent, link.Err())
	}
	call, err := link.Start(ctx, &x.request, &x.reply)
	return pendingCall{link, call}, err
}

func (x *exchange) await(ctx context.Context, to wire.Peer, pending pendingCall) error {
	link, call := pending.link, pending.call
	if link == nil {
		return x.awaitLocal(ctx)
	}
	for {
		err := call.Wait(ctx)
		switch {
		case err == nil || !errors.Is(err, transport.ErrPending):
			return err
		case x.timeLeft() <= 0:
			return protocol.Abandon(call, errTimeout)
		case link.Silent() && (!x.request.Op.Writes() || !link.Connected() || x.deposed(ctx, to)):
			// A write that has left cannot be repeated, so it waits while there is any hope.
			return protocol.Abandon(call, protocol.ErrSilent)
		}
	}
}

// deposed reports whether the key's other holders have gone on without a silent primary.
func (x *exchange) deposed(ctx context.Context, primary wire.Peer) bool {
	probe := x.client.newExchange()
	defer probe.release()
	probe.request = protocol.Request{Op: protocol.Locate, Key: append(probe.request.Key[:0], x.request.Key...)}
	probe.deadline = x.deadline
	s := newSearch(x.client, x.client.routes.holders(x.request.Point()))
	s.failed(primary, protocol.ErrSilent)
	s.round = 1                         // the holders that we know may be gone as well
	found, _ := probe.askAround(ctx, s) // a failure only means that nothing is known yet
	return found && probe.reply.Route != nil && protocol.IndexPeer(probe.reply.Route.Holders, primary.ID) < 0
}

// A localCall receives the local node's reply.
type localCall struct {
	reply protocol.Reply
	done  chan struct{}
	timer *time.Timer
}

// Reply implements protocol.Replier.
func (l *localCall) Reply(_ uint64, body wire.Body) {
	l.reply = *body.(*protocol.Reply)
	l.reply.Value = bytes.Clone(l.reply.Value)
	l.done <- struct{}{}
}

func (x *exchange) startLocal() {
	if x.local == nil {
		x.local = &localCall{done: make(chan struct{}, 1), timer: time.NewTimer(x.client.timeout)}
		x.local.timer.Stop()
	}
	x.client.local.Serve(&x.request, protocol.Caller{Via: x.local})
}

func (x *exchange) awaitLocal(ctx context.Context) error {
	call := x.local
	select {
	case <-call.done:
	default:
		call.timer.Reset(x.timeLeft())
		defer call.timer.Stop()
		select {
		case <-call.done:
		case <-call.timer.C:
			x.local = nil // the node will still reply to it
			return errTimeout
		case <-ctx.Done():
			x.local = nil
			return ctx.Err()
		}
	}
	x.reply, call.reply = call.reply, protocol.Reply{}
	return nil
}
