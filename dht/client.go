// Package dht is Ringlet's client: all that an application imports to use a ring.
//
// Each operation on one key takes effect at one instant between its call and its return. A
// client remembers which node serves each arc that it has used, so a call normally takes one
// round trip to that node. It repeats a write only when it knows that the last try had no effect.
package dht

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// DefaultTimeout is how long a call is retried unless Config says otherwise. It outlasts a failover.
const DefaultTimeout = 5 * time.Second

// Config says how to reach a ring.
type Config struct {
	// Seeds are addresses of nodes, as host:port. One that answers is enough. The default is the
	// ring on 127.0.0.1:7400 to 7409.
	Seeds []string
	// Secret is the ring's ClientKey, if it has a secret. Leave and Recover need the secret itself.
	Secret []byte
	// Timeout is how long Dial and each call keep trying, unless their context ends first.
	Timeout time.Duration
	// Log takes the client's few messages. The zero value discards them.
	Log zerolog.Logger
	// Network replaces UDP, for tests.
	Network transport.Network
}

// A Client uses one ring. It is safe for concurrent use, and fastest when shared.
type Client struct {
	endpoint *transport.Endpoint
	local    Local // nil unless embedded
	home     protocol.Greeting
	seeds    []wire.Peer
	timeout  time.Duration

	recent    atomic.Pointer[protocol.Greeting] // from the contact that was last found
	routes    routes
	learning  *semaphore.Weighted
	exchanges sync.Pool
	waves     sync.Pool
	watches   atomic.Int64
	observer  atomic.Pointer[func(Kind, time.Duration, error)]
	closed    atomic.Bool
}

// Dial connects to a ring from outside it. The client stays with the ring that it first met,
// even if another one later answers at the same addresses.
func Dial(ctx context.Context, cfg Config) (*Client, error) {
	c, err := open(cfg)
	if err != nil {
		return nil, err
	}
	if c.home, err = c.greetSeeds(ctx); err != nil {
		return nil, errors.Join(err, c.endpoint.Close())
	}
	c.recent.Store(&c.home)
	c.endpoint.SetGroup(uint64(c.home.Settings.RingID))
	return c, nil
}

func newClient(timeout time.Duration) *Client {
	return &Client{timeout: cmp.Or(timeout, DefaultTimeout), learning: semaphore.NewWeighted(maxLearning)}
}

// open returns a client that has met no node yet.
func open(cfg Config) (*Client, error) {
	c := newClient(cfg.Timeout)
	if c.timeout < 0 {
		return nil, fmt.Errorf("%w: the timeout must be above zero, not %v", ErrInvalid, c.timeout)
	}
	if len(cfg.Seeds) == 0 {
		cfg.Seeds = defaultSeeds()
	}
	for _, seed := range cfg.Seeds {
		if err := protocol.CheckAddr(seed); err != nil {
			return nil, fmt.Errorf("%w: seed %w", ErrInvalid, err)
		}
		c.seeds = append(c.seeds, wire.Peer{Addr: seed})
	}
	var err error
	c.endpoint, err = transport.Open(transport.Config{Secret: cfg.Secret, Network: cfg.Network, Log: cfg.Log})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return c, nil
}

func defaultSeeds() []string {
	var seeds []string
	for port := 7400; port < 7410; port++ {
		seeds = append(seeds, fmt.Sprintf("127.0.0.1:%d", port))
	}
	return seeds
}

// Close ends the client's connections. Later calls fail with ErrClosed. Closing a node's client
// leaves the node running.
func (c *Client) Close() error {
	if c.closed.Swap(true) || c.local != nil {
		return nil
	}
	return c.endpoint.Close()
}

// Replicas returns how many copies of each key the ring keeps, given that many nodes.
func (c *Client) Replicas() int { return c.home.Settings.Replicas }

// Cache reports whether the ring is in cache mode, and so may evict any key.
func (c *Client) Cache() bool { return c.home.Settings.Cache }

// Durable reports whether the node that the client first met keeps its copies on disk.
func (c *Client) Durable() bool { return c.home.Durable }

// greetSeeds greets the seeds until one is on a ring, or shows that no retry can help.
func (c *Client) greetSeeds(ctx context.Context) (protocol.Greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	cause := errNoContact
	for {
		greeting, err := c.greetAny(ctx, c.seeds, func(*protocol.Greeting) error { return nil })
		switch {
		case err == nil:
			return greeting, nil
		case protocol.Incompatible(err):
			return greeting, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
		cause = moreTelling(err, cause)
		if err := sleep(ctx, maxBackoff); err != nil {
			if errors.Is(cause, err) {
				cause = err // it would only name a seed again
			}
			return greeting, fmt.Errorf("%w: no ring answers at %s (is a node running there?): %w",
				ErrUnavailable, listPeers(c.seeds), gaveUp(cause, err))
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
