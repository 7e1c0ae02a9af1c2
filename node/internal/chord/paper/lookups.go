package main

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/chord"
	"github.com/ringlet-dht/ringlet/node/internal/chord/chordsim"
)

const (
	lookups = 10_000 // for each row of a table
	// fingerRound is long enough for a node with one position to refresh all its fingers.
	fingerRound = 25 * time.Second
)

// paperRing returns an empty simulation whose nodes are shaped as in the paper.
func paperRing(seed uint64) *chordsim.Sim {
	s := chordsim.New(seed)
	s.Positions, s.Successors = 1, 20
	return s
}

// grow brings the ring to size nodes by real joins, and lets it come to rest.
func grow(s *chordsim.Sim, size int, rest time.Duration) error {
	s.Grow(size)
	s.Run(rest)
	return s.Check(s.Nodes())
}

// A tally collects the outcomes of lookups.
type tally struct {
	hops          []int // of those that were answered
	wrong, failed int
}

// lookUp starts a lookup of a random point from n. It is right if it names the owner in the ring
// that truth returns when it ends.
func (t *tally) lookUp(s *chordsim.Sim, n *chordsim.Node, truth func() *ring.Ring) {
	p := ring.Point(s.Rand.Uint64())
	n.Lookup(p, 1, func(route chord.Route, err error) {
		if err != nil {
			t.failed++
			return
		}
		t.hops = append(t.hops, len(route.Path))
		if owner, _ := truth().Owner(p); owner.Node != uint64(route.Wanted[0].ID) {
			t.wrong++
		}
	})
}

func (t *tally) ended() int { return len(t.hops) + t.failed }

func (t *tally) mean() float64 {
	sum := 0
	for _, h := range t.hops {
		sum += h
	}
	return float64(sum) / float64(len(t.hops))
}

func (t *tally) percentile(p int) int {
	slices.Sort(t.hops)
	return t.hops[len(t.hops)*p/100]
}

// burst starts all its lookups at one instant, from random nodes.
func burst(s *chordsim.Sim) *tally {
	t, truth := new(tally), chordsim.Ring(s.Nodes())
	for range lookups {
		t.lookUp(s, s.Pick(), func() *ring.Ring { return truth })
	}
	for t.ended() < lookups {
		s.Run(chordsim.Period / 10)
	}
	return t
}

func size(seed uint64) (*plot, error) {
	heading("Path length by ring size", "nodes", "mean hops", "99th percentile", "half of log2 N", "wrong or failed")
	ours, half := series{name: "Ringlet, 20 successors"}, series{name: "half of log2 N"}
	p := &plot{title: "Path length by ring size", xLabel: "nodes", yLabel: "mean hops"}
	s := paperRing(seed)
	for nodes := 8; nodes <= 16384; nodes *= 2 {
		if err := grow(s, nodes, fingerRound); err != nil {
			return nil, err
		}
		t, expected := burst(s), math.Log2(float64(nodes))/2
		fmt.Printf("| %d | %.2f | %d | %.1f | %d |\n", nodes, t.mean(), t.percentile(99), expected, t.wrong+t.failed)
		p.xs = append(p.xs, fmt.Sprint(nodes))
		ours.ys, half.ys = append(ours.ys, t.mean()), append(half.ys, expected)
	}
	p.series = []series{ours, half}
	return p, nil
}

func failures(seed uint64) (*plot, error) {
	const rings = 3 // which nodes happen to fail moves the mean of one ring
	heading("Path length at 1,000 nodes when some fail at once", "failed", "mean hops", "paper", "99th percentile", "wrong or failed")
	ours, paper := series{name: "Ringlet"}, series{"Stoica et al. (2003)", []float64{3.84, 4.03, 4.22, 4.44, 4.69, 5.09}}
	p := &plot{title: "Path length at 1,000 nodes when some fail at once", xLabel: "nodes failed", yLabel: "mean hops"}
	for tenths, theirs := range paper.ys {
		var all tally
		for i := range uint64(rings) {
			s := paperRing(seed*rings + i)
			if err := grow(s, 1000, fingerRound); err != nil {
				return nil, err
			}
			for range 100 * tenths {
				s.Pick().Kill()
			}
			t := burst(s)
			all = tally{append(all.hops, t.hops...), all.wrong + t.wrong, all.failed + t.failed}
		}
		fmt.Printf("| %d %% | %.2f | %.2f | %d | %d |\n", 10*tenths, all.mean(), theirs, all.percentile(99), all.wrong+all.failed)
		p.xs, ours.ys = append(p.xs, fmt.Sprintf("%d %%", 10*tenths)), append(ours.ys, all.mean())
	}
	p.series = []series{ours, paper}
	return p, nil
}
