package chord_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/chord"
	"github.com/ringlet-dht/ringlet/node/internal/chord/chordsim"
)

var seeds = flag.Int("seeds", 0, "how many seeds each simulated test tries, if not its usual number")

const period = chordsim.Period

// world is a simulation that fails a test.
type world struct {
	*chordsim.Sim
	t *testing.T
}

// eachSeed runs a scenario once for each seed, as a subtest whose name replays it.
func eachSeed(t *testing.T, usual int, scenario func(w world)) {
	if *seeds > 0 {
		usual = *seeds
	}
	for seed := range usual {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { scenario(world{chordsim.New(uint64(seed)), t}) })
	}
}

// vary picks the shape of the nodes by chance.
func (w world) vary() {
	w.Positions = []int{1, 2, 5}[w.Rand.IntN(3)]
	w.Zones = 1 + w.Rand.IntN(4)
}

// ring makes a settled ring of size nodes.
func (w world) ring(size int) []*chordsim.Node {
	w.t.Helper()
	w.Grow(size)
	w.settle(w.Nodes(), 2*period)
	return w.Nodes()
}

func (w world) settle(nodes []*chordsim.Node, limit time.Duration) {
	w.t.Helper()
	if _, err := w.Settle(nodes, limit); err != nil {
		w.t.Fatalf("not settled after %v: %v", limit, err)
	}
}

// lookup runs one lookup to its end.
func (w world) lookup(from *chordsim.Node, p ring.Point) (route chord.Route, err error) {
	w.t.Helper()
	calls := 0
	from.Lookup(p, chordsim.Copies, func(r chord.Route, e error) {
		route, err = r, e
		if calls++; calls > 1 {
			w.t.Error("a lookup ended twice")
		}
	})
	for began := w.Now().Mono; calls == 0; w.Run(period / 100) {
		if w.Now().Mono-began > 9*period {
			w.t.Fatal("a lookup did not end")
		}
	}
	return route, err
}

// checkLookups has each asker look a point up in the ring of members.
func (w world) checkLookups(askers, members []*chordsim.Node) {
	w.t.Helper()
	truth := chordsim.Ring(members)
	for _, n := range askers {
		p := ring.Point(w.Rand.Uint64())
		route, err := w.lookup(n, p)
		if err == nil {
			err = chordsim.Agrees(truth, p, route)
		}
		if err != nil {
			w.t.Fatalf("lookup from %s: %v", n.Peer, err)
		}
	}
}

// mentions reports whether n has other in any list or finger.
func mentions(n, other *chordsim.Node) bool {
	table := n.Table()
	entries := table.Fingers
	for _, p := range table.Positions {
		entries = append(append(entries, p.Predecessor), p.Successors...)
	}
	return slices.ContainsFunc(entries, func(e chord.Entry) bool { return e.ID == other.ID })
}
