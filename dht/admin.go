package dht

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Status is one node's view of itself: its pointers, lease, arcs, memory and moves under way.
type Status = protocol.Status

// Status describes the client's own node: the seed that answered Dial, or the one it is embedded in.
func (c *Client) Status(ctx context.Context) (Status, error) {
	var status Status
	err := c.retry(ctx, func(ctx context.Context) error {
		return c.ask(ctx, c.home.Node, &protocol.Inspect{}, &status)
	})
	return status, err
}

// A Location says where a key lives and how a lookup gets there.
type Location struct {
	Point ring.Point `json:"point"`
	// Primary is the address of the node that serves the key, or empty if none does just now.
	Primary string `json:"primary"`
	// Holders have the key's copies. If there is no primary they are the nodes last known to.
	Holders []string `json:"holders"`
	Hops    int      `json:"hops"`
	// Path is the nodes that the lookup visited after the one that it started at.
	Path []protocol.Hop `json:"path"`
}

// Lookup walks the ring to a key's place, starting at the client's own node if that is alive.
// It answers even where the key is unavailable.
func (c *Client) Lookup(ctx context.Context, key string) (Location, error) {
	if len(key) > MaxKeySize {
		return Location{}, keyTooLarge(key)
	}
	point := ring.HashString(key)
	var walk protocol.Walk
	err := c.retry(ctx, func(ctx context.Context) error {
		if err := c.askAny(ctx, &protocol.Lookup{Point: point}, &walk); err != nil {
			return err
		}
		return walk.Err()
	})
	if err != nil {
		return Location{}, err
	}
	loc := Location{Point: point, Holders: []string{}, Hops: len(walk.Path), Path: append([]protocol.Hop{}, walk.Path...)}

	s := newSearch(c, walk.Wanted)
	route, err := s.locate(ctx, keyBytes(key), time.Time{})
	if route != nil && len(route.Holders) > 0 {
		s.holders = route.Holders
		loc.Primary = s.holders[0].Addr
	}
	for _, holder := range s.holders {
		loc.Holders = append(loc.Holders, holder.Addr)
	}
	return loc, err
}

// Leave makes the client's own node hand everything over and stop for good. It returns when the
// node has, which takes as long as moving its keys: only ctx limits that. The ring's last node
// refuses, with ErrInvalid.
func (c *Client) Leave(ctx context.Context) error {
	if c.closed.Load() {
		return ErrClosed
	}
	var result protocol.Result
	err := c.ask(ctx, c.home.Node, &protocol.Leave{}, &result)
	// A busy node may be slow to connect to.
	for end := time.Now().Add(c.timeout); errors.Is(err, transport.ErrNotSent) && time.Now().Before(end) && sleep(ctx, maxBackoff) == nil; {
		err = c.ask(ctx, c.home.Node, &protocol.Leave{}, &result)
	}
	switch {
	case errors.Is(err, transport.ErrNotSent), errors.Is(err, transport.ErrRejected):
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	case err != nil:
		return fmt.Errorf("%w: the node may still be leaving: %w", ErrUnknownOutcome, err)
	case result.Problem != "":
		return fmt.Errorf("%w: %s", ErrInvalid, result.Problem)
	}
	return nil
}

// ask makes one call to one node.
func (c *Client) ask(ctx context.Context, peer wire.Peer, req wire.Message, reply wire.Body) error {
	err := protocol.Ask(ctx, c.endpoint.Link(peer), req, reply)
	if err == nil || strings.Contains(err.Error(), name(peer)) { // a link that failed names its address
		return err
	}
	return fmt.Errorf("%s: %w", name(peer), err)
}

// retry repeats something harmless until it works or the client's timeout is up.
func (c *Client) retry(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.poll(ctx, maxBackoff, try)
}

// poll repeats try until it works or ctx ends.
func (c *Client) poll(ctx context.Context, pause time.Duration, try func(context.Context) error) error {
	var cause error
	for !c.closed.Load() {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if c.closed.Load() {
			break
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		if err := sleep(ctx, pause); err != nil {
			return fmt.Errorf("%w: %w", ErrUnavailable, gaveUp(cause, err))
		}
	}
	return ErrClosed
}

// gaveUp joins why the tries failed to the error of the context that ended them, unless that is
// all there is to say.
func gaveUp(cause, ended error) error {
	if errors.Is(cause, ended) {
		return cause
	}
	return fmt.Errorf("%w (%w)", cause, ended)
}
