package sim

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/core"
)

// A Cost is what an idle ring asks of each node, on average.
type Cost struct {
	Arcs     float64 // of which it has a copy
	Pointers float64 // in successor lists and fingers
	HeapKiB  float64 // the simulation's own share included
	Peers    float64 // to which it sent anything in half a minute, each a connection
	Messages float64 // sent in a second
	Bytes    float64 // sent in a second
}

// IdleCost grows a ring of whole nodes with default settings, lets it settle, and measures it idle.
func IdleCost(nodes int) (Cost, error) {
	const positions, window = 16, 30 * period
	before := liveHeap()
	w := newWorld(1, 3, nil)
	for len(w.machines) < nodes {
		for range min(len(w.machines)/2+1, nodes-len(w.machines)) {
			points := make([]ring.Point, positions)
			for i := range points {
				points[i] = ring.Point(w.rand.Uint64())
			}
			slices.Sort(points)
			if m := w.addMachine(points, false); m.index == 0 {
				m.start((*core.Core).Found)
			} else {
				m.join()
			}
		}
		w.runFor(period)
	}
	w.runFor(10 * period)
	all := statuses(w.machines)
	if err := protocol.Settled(all); err != nil || w.fault != nil {
		return Cost{}, fmt.Errorf("%d nodes did not settle: %w (violation: %v)", nodes, err, w.fault)
	}
	var total Cost
	for _, s := range all {
		total.Arcs += float64(len(s.Arcs))
		total.Pointers += float64(len(s.Fingers))
		for _, p := range s.Positions {
			total.Pointers += float64(len(p.Successors))
		}
	}

	clear(w.network.links)
	total.HeapKiB = float64(liveHeap()-before) / 1024
	used := map[[2]int]bool{}
	w.network.intercept = func(p *packet) bool {
		used[[2]int{p.from.index, p.to.index}] = true
		total.Messages++
		total.Bytes += float64(len(p.body))
		return false
	}
	w.runFor(window)
	n, seconds := float64(nodes), float64(window/time.Second)
	return Cost{total.Arcs / n, total.Pointers / n, total.HeapKiB / n, float64(len(used)) / n, total.Messages / n / seconds, total.Bytes / n / seconds}, w.fault
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
