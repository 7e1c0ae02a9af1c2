// Package target connects dhtbench to what it measures: a ring, by itself or through its doors, or
// a Redis or Valkey server.
//
// All report errors as package dht does, and none repeats a write that may have happened.
package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
)

// A Store is what every target can do. A [dht.Client] is one. Those of this package are also
// a [Counter], an [Operator] and a [history.Store].
type Store interface {
	Get(ctx context.Context, key string) (dht.Item, error)
	// Put is given no options.
	Put(ctx context.Context, key string, value []byte, opts ...dht.Option) (version uint64, err error)
	Close() error
}

// A Counter is a Store with counters.
type Counter interface {
	// Incr is given no options.
	Incr(ctx context.Context, key string, n int64, opts ...dht.Option) (sum int64, err error)
}

// A Batcher is a Store that takes many operations in one call.
type Batcher interface {
	Batch(ctx context.Context, ops []dht.Op) []dht.Result
}

// Info says what a target's figures pay for.
type Info struct {
	// Name is "ringlet" or "redis".
	Name string `json:"target"`
	// Via is how a ring is reached, unless by a dialled client: "embedded", "redis" or "http".
	Via string `json:"via,omitempty"`
	// Nodes counts the server processes, replicas included. A ring's Redis door does not tell.
	Nodes int `json:"nodes,omitempty"`
	// Copies is how many copies of each key there are.
	Copies int `json:"copies"`
	// Confirmed is how many of them have a write by the time it counts.
	Confirmed int  `json:"confirmed_copies"`
	OnDisk    bool `json:"on_disk"`
}

func ringInfo(via string, nodes, replicas int, durable bool) Info {
	copies := min(replicas, cmp.Or(nodes, replicas))
	return Info{Name: "ringlet", Via: via, Nodes: nodes, Copies: copies, Confirmed: copies, OnDisk: durable}
}

// Ring connects to a ring.
func Ring(ctx context.Context, cfg dht.Config) (Store, Info, error) {
	c, err := dht.Dial(ctx, cfg)
	if err != nil {
		return nil, Info{}, err
	}
	info, err := Describe(ctx, c)
	if err != nil {
		return nil, Info{}, errors.Join(err, c.Close())
	}
	return Client{history.Ring{Client: c}}, info, nil
}

// Describe returns the Info of a client's ring.
func Describe(ctx context.Context, c *dht.Client) (Info, error) {
	ring, err := c.Ring(ctx)
	return ringInfo("", len(ring.Nodes), c.Replicas(), c.Durable()), err
}

// doors are several ways to the same keys. As a Store they are the first.
type doors struct {
	Store
	all []Store
}

// Several connects to each of the addresses, which must lead to the same keys. See [Door].
func Several(addrs []string, connect func(addr string) (Store, Info, error)) (Store, Info, error) {
	var d doors
	var info Info
	for _, addr := range addrs {
		store, described, err := connect(addr)
		if err != nil {
			return nil, Info{}, errors.Join(err, d.Close())
		}
		d.all, info = append(d.all, store), described
		if len(addrs) > 1 && info.Name != "ringlet" {
			return nil, Info{}, errors.Join(fmt.Errorf("%w: only a ring's doors take several addresses; one leads to a whole cluster", dht.ErrInvalid), d.Close())
		}
	}
	d.Store = d.all[0]
	return d, info, nil
}

// Door returns the nth of a store's ways to its keys, counting round and round.
func Door(store Store, n int) Store {
	if d, ok := store.(doors); ok {
		return d.all[n%len(d.all)]
	}
	return store
}

// Close implements Store.
func (d doors) Close() (err error) {
	for _, store := range d.all {
		err = errors.Join(err, store.Close())
	}
	return err
}

// noReply is the error of a call that got no reply. A write may have happened, if it was sent.
func noReply(err error, writes bool) error {
	if netErr, ok := errors.AsType[*net.OpError](err); !writes || ok && netErr.Op == "dial" {
		return fmt.Errorf("%w: %w", dht.ErrUnavailable, err)
	}
	return fmt.Errorf("%w: %w", dht.ErrUnknownOutcome, err)
}
