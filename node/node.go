// Package node runs a Ringlet node inside a Go program.
//
// A node's logic is a core without goroutines, I/O or clock. This package gives it those: one
// lock around each event (engine.go), the network's readers to bring events in (handler.go), and
// a way onto the ring (join.go) and off it (stop.go).
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Node is one member of a ring. Its methods are safe for concurrent use.
type Node struct {
	cfg      Config
	endpoint *transport.Endpoint
	client   *dht.Client
	engine   engine

	life    context.Context // ends when the node begins to shut down
	endLife context.CancelFunc
	workers sync.WaitGroup
	// forwards are the goroutines that pass requests on. They start under the engine's lock.
	forwards   sync.WaitGroup
	forwarding int

	closing  atomic.Bool // Close was called, so nothing may call the leave off
	stopping atomic.Bool
	done     chan struct{}
}

// Start runs a node, and returns once it is on a ring and usable. It waits for seeds that are not
// up yet, for as long as ctx allows. After Start has returned, ctx has no bearing on the node.
func Start(ctx context.Context, cfg Config) (*Node, error) {
	if err := cfg.check(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	cfg.Seeds = slices.Clone(cfg.Seeds)
	n := &Node{cfg: cfg, done: make(chan struct{})}
	n.life, n.endLife = context.WithCancel(context.Background())

	var err error
	n.engine.lock() // so that no call is handled before the endpoint is known
	n.endpoint, err = transport.Open(transport.Config{
		Listen: cmp.Or(cfg.Listen, DefaultListen), Advertise: cfg.Advertise, ID: randomID(),
		Secret: cfg.Secret, Network: cfg.Network, Handler: (*handler)(n), Log: cfg.Log,
	})
	n.engine.unlock()
	if err != nil {
		n.endLife()
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	if err := n.enterRing(ctx); err != nil {
		return nil, errors.Join(err, n.shutDown())
	}
	return n, nil
}

// Client returns a client that works through this node. It is the same one each time.
func (n *Node) Client() *dht.Client { return n.client }

// Addr returns the address at which others reach the node.
func (n *Node) Addr() string { return n.endpoint.Self().Addr }

// ID returns the node's identity, which is new at each start.
func (n *Node) ID() wire.NodeID { return n.endpoint.Self().ID }

// Done is closed when the node has stopped, as when `dhtnode leave` told it to.
func (n *Node) Done() <-chan struct{} { return n.done }

func randomID() wire.NodeID { return wire.NodeID(max(rand.Uint64(), 1)) }
