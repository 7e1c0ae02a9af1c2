package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A node passes on about 4,096 small requests at once, or fewer large ones.
const (
	maxForwarding  = 64 << 20 // bytes
	forwardCost    = 16 << 10 // counted for each request, besides its value
	forwardTimeout = dht.DefaultTimeout
)

// worthWarming is the size of batch from which it pays to fetch its keys' entries ahead.
const worthWarming = 4

var (
	errNoRing    = errors.New("this node is not on a ring")
	errNotMember = errors.New("only a node of this ring may send that")
)

// handler is a Node as the transport sees it. It runs on each link's readers.
type handler Node

// Begin implements transport.Handler. The whole batch is one event, under one lock.
func (h *handler) Begin(_ *transport.Link, frames []transport.Frame) {
	e := &h.engine
	if e.lock(); e.core != nil && len(frames) >= worthWarming {
		e.warm(e.core, frames)
	}
}

// Handle implements transport.Handler.
func (h *handler) Handle(link *transport.Link, f transport.Frame) error {
	e := &h.engine
	caller := protocol.Caller{Via: link, Call: f.Call}
	switch {
	case f.Call != 0 && f.Kind == protocol.KindRequest:
		err := e.codec.Decode(f.Body, &e.request)
		if err == nil {
			e.bulk.passed = e.bulk.passed || len(f.Body) > transport.LargeFrame && e.request.Op.Writes()
			e.serve(&e.request, caller)
		}
		return err
	case f.Call != 0 && link.Limited() && !readOnly(f.Kind):
		return refuseClientKey(f.Kind, caller)
	case f.Call != 0 && f.Kind == protocol.KindDiagnose:
		err := e.codec.Decode(f.Body, &protocol.Diagnose{})
		if err == nil {
			caller.Reply((*Node)(h).diagnose())
		}
		return err
	case f.Call != 0:
		return (*Node)(h).administer(f, caller)
	case link.Limited():
		return transport.ErrClientKey
	case !link.Member() || link.Peer().ID == 0:
		return errNotMember
	case e.core == nil:
		return nil
	}
	return e.core.Receive(link.Peer(), f.Kind, f.Body)
}

// End implements transport.Handler.
func (h *handler) End(link *transport.Link) {
	e := &h.engine
	if len(e.bulk.waiting) > 0 && link.Member() && link.Peer().ID != 0 {
		e.bulk.heard(link.RoundTrip())
	}
	var drained <-chan struct{}
	if e.core != nil {
		e.flush()
		drained = e.bulk.shut(e.core.WrittenBytes())
	}
	e.request = protocol.Request{} // or it would keep a large frame alive
	e.unlock()
	awaitDrained(drained)
}

// readOnly reports whether a client key allows a call that is not a request.
func readOnly(kind wire.Kind) bool {
	return kind == protocol.KindGreet || kind == protocol.KindLookup || kind == protocol.KindInspect || kind == protocol.KindDiagnose
}

// refuseClientKey uses a call's own way to say no, if it has one.
func refuseClientKey(kind wire.Kind, caller protocol.Caller) error {
	if kind != protocol.KindLeave && kind != protocol.KindRestart {
		return transport.ErrClientKey
	}
	caller.Reply(&protocol.Result{Problem: transport.ErrClientKey.Error()})
	return nil
}

// administer answers any other call, under the engine's lock.
func (n *Node) administer(f transport.Frame, caller protocol.Caller) error {
	call := protocol.NewCall(f.Kind)
	if call == nil {
		return fmt.Errorf("%w: unknown call %d", wire.ErrMalformed, f.Kind)
	}
	if err := n.engine.codec.Decode(f.Body, call); err != nil {
		return err
	}
	if canvass, ok := call.(*protocol.Canvass); ok {
		n.answerCanvass(canvass, caller)
		return nil
	}
	c := n.engine.core
	if c == nil {
		if f.Kind != protocol.KindGreet {
			return errNoRing
		}
		caller.Reply(&protocol.Greeting{Node: n.endpoint.Self(), Settings: n.identity.settings, Durable: n.dir != nil})
		return nil
	}
	switch call := call.(type) {
	case *protocol.Greet:
		greeting := c.Greeting()
		greeting.Durable = n.dir != nil
		caller.Reply(&greeting)
	case *protocol.Inspect:
		caller.Reply(new(c.Status()))
	case *protocol.Lookup:
		c.Walk(call, caller)
	case *protocol.Restart:
		c.Restart(call, caller)
	case *protocol.CallBack:
		return n.callBack(call.To, caller)
	case *protocol.Leave:
		n.leaveFor(c, caller)
	default:
		n.answerPlacement(c, call, caller)
	}
	return nil
}

// forward passes a request on to a primary that its caller cannot reach.
func (n *Node) forward(to wire.Peer, req *protocol.Request, caller protocol.Caller) {
	if n.forwarding >= maxForwarding {
		caller.Reply(&protocol.Reply{Outcome: protocol.Overloaded})
		return
	}
	req = req.Clone()
	req.Silent = 0 // one hop only
	cost := forwardCost + len(req.Value)
	n.forwarding += cost
	n.forwards.Go(func() {
		ctx, cancel := context.WithTimeout(n.life, forwardTimeout)
		defer cancel()
		var reply protocol.Reply
		if err := protocol.Ask(ctx, n.endpoint.Link(to), req, &reply); err != nil {
			reply = protocol.Reply{Outcome: protocol.Elsewhere}
			if req.Op.Writes() && !errors.Is(err, transport.ErrNotSent) {
				reply.Outcome = protocol.Unknown
			}
		}
		n.engine.lock()
		defer n.engine.unlock()
		n.forwarding -= cost
		caller.Reply(&reply)
	})
}
