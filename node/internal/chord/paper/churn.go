package main

import (
	"fmt"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/chord/chordsim"
)

const (
	stabilizeEvery   = 30 * time.Second
	lookupsPerSecond = 5
)

func churn(seed uint64) (*plot, error) {
	heading("10,000 lookups at 1,000 nodes under churn", "joins and departures a second", "departures", "mean hops", "wrong", "failed")
	for _, departure := range []string{"leave", "crash"} {
		for _, rate := range []float64{0.05, 0.1, 0.2, 0.4} {
			t, err := churnAt(seed, rate, departure == "leave")
			if err != nil {
				return nil, err
			}
			fmt.Printf("| %.2f | %s | %.2f | %d | %d |\n", rate, departure, t.mean(), t.wrong, t.failed)
		}
	}
	return nil, nil
}

func churnAt(seed uint64, rate float64, clean bool) (*tally, error) {
	s := paperRing(seed)
	s.Idle = stabilizeEvery
	if err := grow(s, 1000, stabilizeEvery); err != nil {
		return nil, err
	}
	s.Delay, s.Jitter = 10*time.Millisecond, 80*time.Millisecond

	// A node counts from the moment that it has joined, before any other has heard of it.
	members := func() (nodes []*chordsim.Node) {
		for _, n := range s.Nodes() {
			if n.Joined() {
				nodes = append(nodes, n)
			}
		}
		return nodes
	}
	var cached *ring.Ring
	var cachedSize int
	truth := func() *ring.Ring {
		if nodes := members(); cached == nil || len(nodes) != cachedSize {
			cached, cachedSize = chordsim.Ring(nodes), len(nodes)
		}
		return cached
	}
	pick := func() *chordsim.Node {
		nodes := members()
		return nodes[s.Rand.IntN(len(nodes))]
	}

	poisson(s, rate, func() { s.Add().Join(pick().Peer) })
	poisson(s, rate, func() {
		n := pick()
		if clean {
			n.Withdraw()
		}
		n.Kill()
		cached = nil
	})
	t := new(tally)
	poisson(s, lookupsPerSecond, func() { t.lookUp(s, pick(), truth) })
	for t.ended() < lookups {
		s.Run(time.Millisecond)
	}
	return t, nil
}

// poisson calls f at random times, perSecond times a second on average.
func poisson(s *chordsim.Sim, perSecond float64, f func()) {
	s.After(time.Duration(s.Rand.ExpFloat64()/perSecond*float64(time.Second)), func() {
		f()
		poisson(s, perSecond, f)
	})
}
