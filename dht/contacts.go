package dht

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A contact is any node of the ring, to be asked when no holder is known or answers. A seed is
// only an address, which may have passed to another ring, so it is sent nothing but a greeting.
// Every other call names the node that it is for.

var errNoContact = errors.New("no other node is known")

// contacts returns the nodes that the client has heard of, in random order, and then its seeds.
func (c *Client) contacts() []wire.Peer {
	recent := c.recent.Load()
	peers := protocol.AddPeers([]wire.Peer{c.home.Node}, recent.Node)
	peers = protocol.AddPeers(peers, recent.Neighbours...)
	if m := c.routes.current.Load(); m != nil {
		for _, holders := range m.Within(ring.Arc{}) {
			peers = protocol.AddPeers(peers, *holders...)
		}
	}
	rand.Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })
	return append(peers, c.seeds...)
}

// findContact returns a node of the client's ring that answers and is not among those to skip.
// An embedded client needs none but its own node.
func (c *Client) findContact(ctx context.Context, skip []wire.Peer) (wire.Peer, error) {
	skipped := func(p wire.Peer) bool { return protocol.IndexPeer(skip, p.ID) >= 0 }
	if c.local != nil {
		if skipped(c.home.Node) {
			return wire.Peer{}, errNoContact
		}
		return c.home.Node, nil
	}
	greeting, err := c.greetAny(ctx, slices.DeleteFunc(c.contacts(), skipped), func(g *protocol.Greeting) error {
		switch {
		case g.Settings.RingID != c.home.Settings.RingID:
			return fmt.Errorf("%s: %w", g.Node.Addr, transport.ErrOtherGroup)
		case skipped(g.Node):
			return errNoContact
		}
		return nil
	})
	if err == nil {
		c.recent.Store(&greeting)
	}
	return greeting.Node, err
}

// askAny makes a harmless call to the client's own node or, if that fails, to another.
func (c *Client) askAny(ctx context.Context, req wire.Message, reply wire.Body) error {
	homeErr := c.ask(ctx, c.home.Node, req, reply)
	if homeErr == nil {
		return nil
	}
	peer, err := c.findContact(ctx, []wire.Peer{c.home.Node})
	if err != nil {
		return moreTelling(homeErr, err)
	}
	return c.ask(ctx, peer, req, reply)
}

// greetAny returns the first greeting from a node on a ring that accept finds no fault with. Each
// peer has a head start on the next, so that normally only the first is troubled. The head starts
// shrink, so that any number of dead peers cost little more than one.
func (c *Client) greetAny(ctx context.Context, peers []wire.Peer, accept func(*protocol.Greeting) error) (protocol.Greeting, error) {
	type answer struct {
		greeting protocol.Greeting
		err      error
	}
	var greeters sync.WaitGroup
	defer greeters.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	next := time.NewTimer(0)
	defer next.Stop()

	answers, headStart, cause := make(chan answer, len(peers)), 50*time.Millisecond, errNoContact
	for awaited := len(peers); awaited > 0; {
		select {
		case <-next.C:
			if len(peers) == 0 {
				continue
			}
			peer := peers[0]
			greeters.Go(func() {
				var a answer
				a.greeting, a.err = c.greetOne(ctx, peer, accept)
				answers <- a
			})
			next.Reset(headStart)
			peers, headStart = peers[1:], headStart*3/4
		case a := <-answers:
			if a.err == nil {
				return a.greeting, nil
			}
			awaited, cause = awaited-1, moreTelling(cause, a.err)
			next.Reset(0)
		}
	}
	return protocol.Greeting{}, cause
}

// greetOne greets a node, or else every address of a seed's name until one will do.
func (c *Client) greetOne(ctx context.Context, peer wire.Peer, accept func(*protocol.Greeting) error) (protocol.Greeting, error) {
	if _, notLiteral := netip.ParseAddrPort(peer.Addr); peer.ID == 0 && notLiteral != nil {
		found, err := c.endpoint.Resolve(ctx, peer.Addr)
		if err != nil {
			return protocol.Greeting{}, fmt.Errorf("%s: %w", peer.Addr, err)
		}
		peers := make([]wire.Peer, len(found))
		for i, addr := range found {
			peers[i].Addr = addr.String()
		}
		return c.greetAny(ctx, peers, accept)
	}
	greeting, err := c.greet(ctx, peer)
	if err == nil {
		err = accept(&greeting)
	}
	return greeting, err
}

func (c *Client) greet(ctx context.Context, peer wire.Peer) (protocol.Greeting, error) {
	var greeting protocol.Greeting
	err := c.ask(ctx, peer, &protocol.Greet{}, &greeting)
	switch {
	case errors.Is(err, transport.ErrWrongSecret): // each layer below has named the address
		err = fmt.Errorf("%s: %w", peer.Addr, transport.ErrWrongSecret)
	case err == nil && greeting.Settings.RingID == 0:
		err = fmt.Errorf("%s is still waiting for its own seeds", peer.Addr)
	}
	return greeting, err
}

// moreTelling returns the error that better explains why no node was found, or else the first.
func moreTelling(first, second error) error {
	weight := func(err error) int {
		switch {
		case protocol.Incompatible(err), errors.Is(err, transport.ErrOtherGroup):
			return 4
		case errors.Is(err, errNoContact):
			return 0
		case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
			return 1
		case errors.Is(err, protocol.ErrSilent):
			return 2
		}
		return 3
	}
	if weight(second) > weight(first) {
		return second
	}
	return first
}
