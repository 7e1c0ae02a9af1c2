// Package nodetest runs a ring inside a test:
//
//	ring := nodetest.Start(t, 3)
//	client := ring.Client()
//
// The nodes are whole and speak QUIC, over a network in memory that a test can cut. It works
// under testing/synctest too, where a failover takes no real time.
package nodetest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/memnet"
)

// patience is how long anything may take before the test fails.
const patience = time.Minute

// leastDelay gives QUIC a round trip to measure. Under testing/synctest it would otherwise see none,
// and pace its packets as for a slow network.
const leastDelay = 5 * time.Microsecond

// clientIP is the host of clients, which no fault touches unless a test names Clients.
const clientIP = "127.0.255.1"

// Clients stands for every dialled client, where a fault takes the number of a node.
const Clients = -1

// A Ring is a test's nodes, numbered from zero in the order in which they were added. They are
// stopped when the test ends. Its methods fail the test if they cannot do their job, so call them
// from the test's own goroutine.
type Ring struct {
	t         testing.TB
	net       *memnet.Net // nil with UDP
	configure []func(i int, cfg *node.Config)
	nodes     []*node.Node
	client    *dht.Client
}

// An Option changes how a Ring is made.
type Option func(*Ring)

// UDP uses real sockets on loopback, so that other processes can connect. The network's faults
// are then not available.
func UDP() Option { return func(r *Ring) { r.net = nil } }

// Configure calls change with each node's number and Config before the node starts.
func Configure(change func(i int, cfg *node.Config)) Option {
	return func(r *Ring) { r.configure = append(r.configure, change) }
}

// Start returns a settled ring of n nodes.
func Start(t testing.TB, n int, opts ...Option) *Ring {
	t.Helper()
	if n < 1 {
		t.Fatalf("nodetest: a ring needs at least one node, not %d", n)
	}
	r := &Ring{t: t, net: memnet.New()}
	r.net.SetDelay(leastDelay)
	for _, opt := range opts {
		opt(r)
	}
	t.Cleanup(func() {
		for _, n := range r.nodes {
			if n != nil {
				n.Kill()
			}
		}
	})
	r.Add(1)
	r.Add(n - 1)
	r.Settle()
	return r
}

// Add starts n more nodes at once, and returns when they have joined.
func (r *Ring) Add(n int) {
	r.t.Helper()
	first := len(r.nodes)
	configs := make([]node.Config, n)
	for i := range configs {
		configs[i] = r.config(first + i)
	}
	r.nodes = append(r.nodes, make([]*node.Node, n)...)
	r.each("start", numbers(first, n), func(ctx context.Context, i int) (err error) {
		r.nodes[i], err = node.Start(ctx, configs[i-first])
		return err
	})
}

// Restart starts a new node, with no keys, at the address of one that has stopped.
func (r *Ring) Restart(i int) {
	r.t.Helper()
	cfg := r.config(i)
	cfg.Listen = r.nodes[i].Addr()
	r.each("restart", []int{i}, func(ctx context.Context, i int) error {
		n, err := node.Start(ctx, cfg)
		if err == nil {
			r.nodes[i] = n
		}
		return err
	})
}

// Node returns a node by its number.
func (r *Ring) Node(i int) *node.Node { return r.nodes[i] }

// Running returns the numbers of the nodes that have not stopped.
func (r *Ring) Running() []int {
	return slices.DeleteFunc(numbers(0, len(r.nodes)), func(i int) bool {
		select {
		case <-r.nodes[i].Done():
			return true
		default:
			return false
		}
	})
}

// Seeds returns the addresses of the running nodes.
func (r *Ring) Seeds() []string {
	var seeds []string
	for _, i := range r.Running() {
		seeds = append(seeds, r.nodes[i].Addr())
	}
	return seeds
}

// Client returns a client from outside the ring, the same one each time.
func (r *Ring) Client() *dht.Client {
	r.t.Helper()
	if r.client == nil {
		r.client = r.Dial(dht.Config{})
	}
	return r.client
}

// Dial returns a new client from outside the ring. It fills in cfg's Network, and its Seeds if
// it has none.
func (r *Ring) Dial(cfg dht.Config) *dht.Client {
	r.t.Helper()
	if cfg.Network = r.Network(Clients); len(cfg.Seeds) == 0 {
		cfg.Seeds = r.Seeds()
	}
	client, err := dht.Dial(r.t.Context(), cfg)
	if err != nil {
		r.t.Fatalf("nodetest: dial: %v", err)
	}
	r.t.Cleanup(func() {
		if err := client.Close(); err != nil {
			r.t.Errorf("nodetest: close a client: %v", err)
		}
	})
	return client
}

// Holders returns the numbers of the nodes that hold a key, the primary first.
func (r *Ring) Holders(key string) []int {
	r.t.Helper()
	location, err := r.nodes[r.Running()[0]].Client().Lookup(r.t.Context(), key)
	if err != nil {
		r.t.Fatalf("nodetest: look up %q: %v", key, err)
	}
	holders := make([]int, len(location.Holders))
	for i, addr := range location.Holders {
		holders[i] = slices.IndexFunc(r.nodes, func(n *node.Node) bool { return n.Addr() == addr })
	}
	return holders
}

// Settle waits until the running nodes make one ring with nothing left to move.
func (r *Ring) Settle() {
	r.t.Helper()
	running := r.Running()
	r.each("settle", running[:1], func(ctx context.Context, i int) error {
		return r.nodes[i].Client().Wait(ctx, len(running))
	})
}

// Stop stops nodes cleanly, all at once.
func (r *Ring) Stop(nodes ...int) {
	r.t.Helper()
	r.each("stop", nodes, func(ctx context.Context, i int) error { return r.nodes[i].Close(ctx) })
}

// Kill crashes nodes, all at once.
func (r *Ring) Kill(nodes ...int) {
	r.t.Helper()
	r.each("kill", nodes, func(_ context.Context, i int) error {
		r.nodes[i].Kill()
		return nil
	})
}

// Pause holds back every packet to and from a node until Resume. To the others that is a frozen
// process; the node's own clock and goroutines run on.
func (r *Ring) Pause(i int) { r.Net().Pause(ip(i)) }

// Resume delivers what Pause held back.
func (r *Ring) Resume(i int) { r.Net().Resume(ip(i)) }

// Partition cuts some nodes off from all the other nodes. Clients still reach both sides.
func (r *Ring) Partition(side ...int) {
	for other := range r.nodes {
		if !slices.Contains(side, other) {
			for _, i := range side {
				r.Cut(i, other)
			}
		}
	}
}

// Cut drops the packets between two nodes, in both directions.
func (r *Ring) Cut(a, b int) {
	r.Net().Cut(ip(a), ip(b))
	r.Net().Cut(ip(b), ip(a))
}

// Heal undoes every Partition and Cut.
func (r *Ring) Heal() { r.Net().Heal() }

// Net returns the network in memory, for delay and loss.
func (r *Ring) Net() *memnet.Net {
	r.t.Helper()
	if r.net == nil {
		r.t.Fatal("nodetest: the network's faults are not available with UDP")
	}
	return r.net
}

// Network returns the network as the host of a node, or of Clients, has it.
func (r *Ring) Network(i int) transport.Network {
	if r.net == nil {
		return nil
	}
	return r.net.Host(ip(i))
}

func ip(i int) string {
	if i == Clients {
		return clientIP
	}
	return fmt.Sprintf("127.0.%d.%d", i/250, i%250+1)
}

func (r *Ring) config(i int) node.Config {
	cfg := node.Config{Listen: "127.0.0.1:0", Seeds: r.Seeds(), Memory: true, Network: r.Network(i)}
	if r.net != nil {
		cfg.Listen = ip(i) + ":7400"
	}
	for _, change := range r.configure {
		change(i, &cfg)
	}
	return cfg
}

// each does something to some nodes at once.
func (r *Ring) each(what string, nodes []int, do func(ctx context.Context, i int) error) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	errs := make([]error, len(nodes))
	var all sync.WaitGroup
	for k, i := range nodes {
		all.Go(func() { errs[k] = do(ctx, i) })
	}
	all.Wait()
	for k, err := range errs {
		if err != nil {
			r.t.Fatalf("nodetest: %s node %d: %v", what, nodes[k], err)
		}
	}
}

func numbers(first, n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = first + i
	}
	return all
}
