package sim

import (
	"errors"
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
	Peers    float64 // to which it sent anything in ten seconds
	Messages float64 // sent in a second
	Bytes    float64 // sent in a second
}

// IdleCost grows a ring of whole nodes with default settings, lets it settle, and measures it idle.
func IdleCost(nodes int) (Cost, error) {
	const positions, window = 16, 10 * period
	before := liveHeap()
	w := newWorld(1, 3, nil)
	all, err := w.grow(nodes, positions)
	if err != nil {
		return Cost{}, err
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

// Churn has nodes join a ring, and as many leave it or crash, at a rate a second, as in the Chord
// paper: one position each, and routing checked every 30 s. It checks the callers' history.
func Churn(nodes int, rate float64, length time.Duration) (report Report, err error) {
	const keys, callers = 500, 20
	w := newWorld(1, 3, nil)
	w.routingIdle = 30 * time.Second
	if _, err := w.grow(nodes, 1); err != nil {
		return report, err
	}
	for range keys {
		w.callers.addKey()
	}
	w.checker.probes = nil // the history is the check: watching so many points at every event is too slow
	for caller := range callers {
		w.callers.run(caller, period/10)
	}
	var poisson func(event func())
	poisson = func(event func()) {
		w.after(time.Duration(w.rand.ExpFloat64()/rate*float64(time.Second)), func() {
			if !w.callers.stopped {
				event()
				poisson(event)
			}
		})
	}
	poisson(func() { w.addRandomMachine(1).join() })
	poisson(func() {
		if m := pick(w, w.running()...); w.chance(0.5) {
			m.crash()
		} else if !m.leaving {
			m.leave()
		}
		report.Departures++
	})
	w.runFor(length)
	w.callers.stopped = true
	w.runFor(3 * period)
	w.callers.readAll()
	w.callers.verify()
	report.Steps, report.Answered = w.steps, w.callers.answered
	return report, w.fault
}

// grow makes a settled ring, by half as many nodes again each second.
func (w *world) grow(nodes, positions int) ([]protocol.Status, error) {
	w.addRandomMachine(positions).start((*core.Core).Found)
	for len(w.machines) < nodes {
		for range min(len(w.machines)/2+1, nodes-len(w.machines)) {
			w.addRandomMachine(positions).join()
		}
		w.runFor(period)
	}
	w.runFor(7 * period)
	all := statuses(w.machines)
	if err := errors.Join(w.fault, protocol.Settled(all)); err != nil {
		return nil, fmt.Errorf("%d nodes did not settle: %w", nodes, err)
	}
	return all, nil
}

func (w *world) addRandomMachine(positions int) *machine {
	points := make([]ring.Point, positions)
	for i := range points {
		points[i] = ring.Point(w.rand.Uint64())
	}
	slices.Sort(points)
	return w.addMachine(points, false)
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
