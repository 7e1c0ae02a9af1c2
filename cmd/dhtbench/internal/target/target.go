// Package target connects dhtbench to what it measures: a ring, or a Redis or Valkey server.
//
// Both report errors as package dht does, and neither repeats a write that may have happened.
package target

import (
	"context"
	"errors"

	"github.com/ringlet-dht/ringlet/dht"
)

// A Store is what every target can do. A [dht.Client] is one.
type Store interface {
	Get(ctx context.Context, key string) (dht.Item, error)
	// Put takes options only if the store is a Conditional.
	Put(ctx context.Context, key string, value []byte, opts ...dht.Option) (version uint64, err error)
	Close() error
}

// A Conditional is a Store with versions, conditions and deletes.
type Conditional interface {
	Store
	Delete(ctx context.Context, key string, opts ...dht.Option) error
}

// Info says what a target's figures pay for.
type Info struct {
	// Name is "ringlet" or "redis".
	Name string `json:"target"`
	// Nodes counts the server processes, replicas included.
	Nodes int `json:"nodes"`
	// Copies is how many copies of each key there are.
	Copies int `json:"copies"`
	// Confirmed is how many of them have a write by the time it counts.
	Confirmed int  `json:"confirmed_copies"`
	OnDisk    bool `json:"on_disk"`
}

// Ring connects to a ring.
func Ring(ctx context.Context, cfg dht.Config) (Store, Info, error) {
	c, err := dht.Dial(ctx, cfg)
	if err != nil {
		return nil, Info{}, err
	}
	ring, err := c.Ring(ctx)
	if err != nil {
		return nil, Info{}, errors.Join(err, c.Close())
	}
	copies := min(c.Replicas(), len(ring.Nodes))
	return c, Info{Name: "ringlet", Nodes: len(ring.Nodes), Copies: copies, Confirmed: copies, OnDisk: c.Durable()}, nil
}
