// Package node runs a Ringlet node inside a Go program.
//
// A node's logic is a core without goroutines, I/O or clock. This package gives it those: one
// lock around each event (engine.go), the network's readers to bring events in (handler.go), a
// disk (data.go), workers (run.go), and a way onto the ring (join.go, resume.go) and off it (stop.go).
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
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/balance"
	"github.com/ringlet-dht/ringlet/node/internal/bootstrap"
	"github.com/ringlet-dht/ringlet/node/internal/disk"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Node is one member of a ring. Its methods are safe for concurrent use.
type Node struct {
	cfg       Config
	endpoint  *transport.Endpoint
	client    *dht.Client
	engine    engine
	doors     []door
	doorAddrs DoorAddrs

	identity   identity  // as it was when the node started
	dir        *disk.Dir // nil with Memory
	log        *disk.Log
	outdated   []ring.Arc // of a cache, on which this node has met a newer era; under the engine's lock
	remembered []string   // addresses of the nodes that it knew when it last ran

	seeker    *bootstrap.Seeker
	balancer  *balance.Balancer // nil until there is a core
	readiness readiness
	callBacks int // under way, among the forwards

	life    context.Context // ends when the node begins to shut down
	endLife context.CancelFunc
	workers sync.WaitGroup
	// forwards are the goroutines that pass requests on. They start under the engine's lock.
	forwards   sync.WaitGroup
	forwarding int // bytes, with forwardCost for each

	closing  atomic.Bool // Close was called, so nothing may call the leave off
	left     atomic.Bool // for good, so its files are of no more use
	killed   atomic.Bool
	failure  atomic.Pointer[error]
	stopping atomic.Bool
	stopErr  error // set before done is closed
	done     chan struct{}
}

// Start runs a node, and returns once it is on a ring and usable. It waits for seeds that are not
// up yet, for as long as ctx allows. After Start has returned, ctx has no bearing on the node.
func Start(ctx context.Context, cfg Config) (*Node, error) {
	if err := cfg.check(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	cfg.Seeds, cfg.Secret, cfg.Points = slices.Clone(cfg.Seeds), slices.Clone(cfg.Secret), slices.Clone(cfg.Points)
	n, err := start(ctx, cfg)
	if errors.Is(err, disk.ErrDamaged) || errors.Is(err, errUnused) {
		n, err = n.startOver(ctx, err)
	}
	for errors.Is(err, errRingGone) {
		n, err = n.startOver(ctx, err)
	}
	if err != nil {
		return nil, err
	}
	return n, nil
}

// start returns the node even if it fails, stopped, for what it had learned by then.
func start(ctx context.Context, cfg Config) (*Node, error) {
	n := &Node{cfg: cfg, done: make(chan struct{})}
	n.engine.started = time.Now()
	if err := n.open(); err != nil {
		if !errors.Is(err, disk.ErrDamaged) {
			err = fmt.Errorf("%w: %w", ErrConfig, err)
		}
		return n, errors.Join(err, n.closeData())
	}
	n.life, n.endLife = context.WithCancel(context.Background())
	if err := n.bindDoors(); err != nil {
		return n, errors.Join(fmt.Errorf("%w: %w", ErrConfig, err), n.shutDown())
	}
	enter := n.enterRing
	if n.identity.settings.RingID != 0 {
		enter = n.resume
	}
	if err := enter(ctx); err != nil {
		if stopErr := n.shutDown(); n.Err() == nil { // a failure would only be repeated
			err = errors.Join(err, stopErr)
		}
		return n, err
	}
	for _, d := range n.doors {
		d.open(n.client)
	}
	return n, nil
}

// open claims the node's data directory and its port.
func (n *Node) open() (err error) {
	if err := n.openData(); err != nil {
		return err
	}
	n.engine.lock() // so that no call is handled before the endpoint is known
	defer n.engine.unlock()
	n.endpoint, err = transport.Open(transport.Config{
		Listen: cmp.Or(n.cfg.Listen, DefaultListen), Advertise: n.cfg.Advertise, ID: n.identity.self.ID,
		Secret: n.cfg.Secret, Network: n.cfg.Network, Handler: (*handler)(n), Log: n.cfg.Log,
	})
	n.seeker = bootstrap.New(bootstrap.Config{
		Endpoint: n.endpoint, Seeds: n.cfg.Seeds, Expect: n.cfg.Expect, Returning: n.identity.settings.RingID != 0,
		Agrees: n.cfg.agrees, Secret: n.cfg.Secret, Network: n.cfg.Network, Log: n.cfg.Log,
	})
	return err
}

// Client returns a client that works through this node. It is the same one each time.
func (n *Node) Client() *dht.Client { return n.client }

// Addr returns the address at which others reach the node.
func (n *Node) Addr() string { return n.endpoint.Self().Addr }

// ID returns the node's identity, which lasts as long as its data directory.
func (n *Node) ID() wire.NodeID { return n.endpoint.Self().ID }

// Done is closed when the node has stopped, as when `dhtnode leave` told it to.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err returns why the node stopped by itself, as when its disk failed, and otherwise nil.
func (n *Node) Err() error {
	if err := n.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func randomID() wire.NodeID { return wire.NodeID(max(rand.Uint64(), 1)) }
