// Package nodetest runs a ring inside a test:
//
//	ring := nodetest.Start(t, 3)
//	client := ring.Client()
//
// The nodes are whole and speak QUIC, over a network in memory that a test can cut. It works
// under testing/synctest too, where a failover takes no real time.
package nodetest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/internal/disk/memfs"
	"github.com/ringlet-dht/ringlet/transport/memnet"
)

// patience is how long anything may take before the test fails.
const patience = time.Minute

// leastDelay gives QUIC a round trip to measure. Under testing/synctest it would otherwise see none,
// and pace its packets as for a slow network.
const leastDelay = 5 * time.Microsecond

const firstPort = 7400

// A Ring is a test's nodes, numbered from zero in the order in which they were added. They are
// stopped when the test ends. Its methods fail the test if they cannot do their job, so call them
// from the test's own goroutine.
type Ring struct {
	t         testing.TB
	net       *memnet.Net // nil with UDP
	configure []func(i int, cfg *node.Config)
	nodes     []*node.Node
	addrs     map[int]string    // where each node last listened
	ports     map[int]int       // how often each was readdressed
	disks     map[int]*memfs.FS // nil without Disks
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
	r := &Ring{t: t, net: memnet.New(), addrs: map[int]string{}, ports: map[int]int{}}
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
		configs[i] = r.Config(first + i)
	}
	r.nodes = append(r.nodes, make([]*node.Node, n)...)
	r.each("start", numbers(first, n), func(ctx context.Context, i int) (err error) {
		r.nodes[i], err = node.Start(ctx, configs[i-first])
		return err
	})
	r.noteAddrs(numbers(first, n))
}

// Restart starts stopped nodes again, all at once, at their old addresses. With Disks they have
// their files; without, they are new nodes with no keys.
func (r *Ring) Restart(nodes ...int) {
	r.t.Helper()
	configs := map[int]node.Config{}
	for _, i := range nodes {
		configs[i] = r.Config(i)
	}
	r.each("restart", nodes, func(ctx context.Context, i int) error {
		n, err := node.Start(ctx, configs[i])
		if err == nil {
			r.nodes[i] = n
		}
		return err
	})
	r.noteAddrs(nodes)
}

// noteAddrs remembers where nodes listen, which with UDP is known only once they have started.
func (r *Ring) noteAddrs(nodes []int) {
	for _, i := range nodes {
		r.addrs[i] = r.nodes[i].Addr()
	}
}

// Readdress gives stopped nodes new ports, for their next Restart.
func (r *Ring) Readdress(nodes ...int) {
	for _, i := range nodes {
		r.ports[i]++
		delete(r.addrs, i)
	}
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

// Config returns what Add or Restart would start a node with, for a test that expects Start to fail.
func (r *Ring) Config(i int) node.Config {
	cfg := node.Config{Listen: cmp.Or(r.addrs[i], "127.0.0.1:0"), Seeds: r.Seeds(), Memory: true, Network: r.Network(i)}
	if r.net != nil && r.addrs[i] == "" {
		cfg.Listen = fmt.Sprintf("%s:%d", ip(i), firstPort+r.ports[i])
	}
	if r.disks != nil {
		cfg.Memory, cfg.DataDir, cfg.Files = false, DataDir, r.Disk(i)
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
