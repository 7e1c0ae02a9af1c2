package dht

import (
	"bytes"
	"context"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Local is the node in this process, which a client calls without the network.
type Local interface {
	// Serve answers caller exactly once, now or later. It does not keep req.
	Serve(req *protocol.Request, caller protocol.Caller)
}

// Embed returns a client that works through a node's own endpoint. It is for package node:
// applications call the node's Client method.
func Embed(endpoint *transport.Endpoint, local Local, home protocol.Greeting, timeout time.Duration) *Client {
	c := newClient(timeout)
	c.endpoint, c.local, c.home = endpoint, local, home
	c.recent.Store(&c.home)
	return c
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
