package dht

import (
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
	call     transport.Call
	reply    protocol.Reply
	request  protocol.Request
	client   *Client
	link     *transport.Link // that call is on; nil for the local node
	local    *localCall
	deadline time.Time // set when the call first turns out slow, to spare the others a clock
}

func (c *Client) newExchange() *exchange {
	if x, ok := c.exchanges.Get().(*exchange); ok {
		return x
	}
	return &exchange{client: c}
}

func (x *exchange) release() {
	x.request.Key, x.request.Value, x.request.Expected = nil, nil, nil
	x.reply, x.deadline = protocol.Reply{}, time.Time{}
	x.client.exchanges.Put(x)
}

// run leaves a final outcome in x.reply, or fails.
//
// With hundreds of callers, each finds its stack out of the processor's cache when its reply comes.
// So the usual call waits here, below few and small frames, and all else is in other functions.
func (x *exchange) run(ctx context.Context) error {
	holders := x.client.routes.holders(x.request.Point())
	if len(holders) == 0 || x.client.closed.Load() || ctx.Err() != nil {
		return x.runSlowly(ctx, holders)
	}
	err := x.start(ctx, holders[0])
	if err == nil {
		err = x.await(ctx, holders[0])
	}
	if err != nil || !x.reply.Outcome.Final() {
		return x.retry(ctx, holders, err)
	}
	return nil
}

func (x *exchange) runSlowly(ctx context.Context, holders []wire.Peer) error {
	if x.client.closed.Load() {
		return ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return x.search(ctx, newSearch(x.client, holders))
}

// retry goes on after the first of the holders has failed to answer, or named others.
func (x *exchange) retry(ctx context.Context, holders []wire.Peer, err error) error {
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
	if err := x.start(ctx, to); err != nil {
		return err
	}
	return x.await(ctx, to)
}

// start is the first half of try. Unless it fails, await must follow.
func (x *exchange) start(ctx context.Context, to wire.Peer) error {
	if x.client.local != nil && to.ID == x.client.home.Node.ID {
		x.link = nil
		x.startLocal()
		return nil
	}
	if x.link = x.client.endpoint.Link(to); x.link.Silent() {
		return errors.Join(transport.ErrNotSent, protocol.ErrSilent, x.link.Err())
	}
	return x.call.Start(ctx, x.link, &x.request, &x.reply)
}

func (x *exchange) await(ctx context.Context, to wire.Peer) error {
	if x.link == nil {
		return x.awaitLocal(ctx)
	}
	for {
		err := x.call.Wait(ctx)
		switch {
		case err == nil || !errors.Is(err, transport.ErrPending):
			return err
		case x.timeLeft() <= 0:
			return protocol.Abandon(&x.call, errTimeout)
		case x.link.Silent() && (!x.request.Op.Writes() || !x.link.Connected() || x.deposed(ctx, to)):
			// A write that has left cannot be repeated, so it waits while there is any hope.
			return protocol.Abandon(&x.call, protocol.ErrSilent)
		}
	}
}

// deposed reports whether the key's other holders have gone on without a silent primary.
func (x *exchange) deposed(ctx context.Context, primary wire.Peer) bool {
	s := newSearch(x.client, x.client.routes.holders(x.request.Point()))
	s.failed(primary, protocol.ErrSilent)
	s.round = 1                                          // the holders that we know may be gone as well
	route, _ := s.locate(ctx, x.request.Key, x.deadline) // a failure only means that nothing is known yet
	return route != nil && protocol.IndexPeer(route.Holders, primary.ID) < 0
}
