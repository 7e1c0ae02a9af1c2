// Command simulate runs many seeds of the simulation, or narrates one. Use scripts/simulate.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alecthomas/kong"

	"github.com/ringlet-dht/ringlet/node/internal/sim"
)

type flags struct {
	Seeds    uint64  `default:"1000" help:"How many seeds to run."`
	From     uint64  `default:"1" help:"The first seed."`
	Failures int     `default:"10" help:"Stop after so many seeds have failed."`
	Idle     []int   `placeholder:"NODES" help:"Measure idle rings of these sizes instead."`
	Churn    float64 `placeholder:"RATE" help:"Instead, check two minutes of so many joins and departures a second on 1,000 nodes."`
	Replay   *uint64 `placeholder:"SEED" help:"Narrate this one seed instead."`
}

type tally struct {
	sync.Mutex
	seeds, failed, recovered, steps, answered, verdicts int
}

func main() {
	var f flags
	kong.Parse(&f, kong.Name("simulate"), kong.Description("Runs whole nodes under seeded faults, and checks them."))
	if len(f.Idle) > 0 {
		printIdleCosts(f.Idle)
		return
	}
	if f.Churn > 0 {
		r, err := sim.Churn(1000, f.Churn, 2*time.Minute)
		exitOn(err)
		fmt.Printf("%d departures; %d answered calls are linearizable, and every key is served\n", r.Departures, r.Answered)
		return
	}
	debug.SetGCPercent(800) // a run's heap is tiny
	if f.Replay != nil {
		_, err := sim.Run(*f.Replay, os.Stdout)
		exitOn(err)
		return
	}

	var (
		t       tally
		next    atomic.Uint64
		workers sync.WaitGroup
	)
	began := time.Now()
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1); i <= f.Seeds; i = next.Add(1) {
				if t.add(sim.Run(f.From+i-1, nil)) >= f.Failures {
					return
				}
			}
		})
	}
	workers.Wait()
	fmt.Printf("%d seeds, %d failed, in %v: %d events checked, %d calls answered, %d nodes with a verdict, %d runs with an operator's recover\n",
		t.seeds, t.failed, time.Since(began).Round(time.Second), t.steps, t.answered, t.verdicts, t.recovered)
	if t.failed > 0 {
		fmt.Println("Narrate a seed with: scripts/simulate --replay SEED")
		os.Exit(1)
	}
}

// add counts one run, and returns how many have failed.
func (t *tally) add(r sim.Report, err error) int {
	t.Lock()
	defer t.Unlock()
	t.seeds++
	t.steps += r.Steps
	t.answered += r.Answered
	t.verdicts += r.Verdicts
	if r.Recovered {
		t.recovered++
	}
	if err != nil {
		t.failed++
		fmt.Println(err)
	}
	if t.seeds%10000 == 0 {
		fmt.Fprintf(os.Stderr, "%d seeds, %d failed\n", t.seeds, t.failed)
	}
	return t.failed
}

func printIdleCosts(sizes []int) {
	fmt.Println("nodes\tarcs\tpointers\theap KiB\tpeers\tmessages/s\tbytes/s")
	for _, nodes := range sizes {
		c, err := sim.IdleCost(nodes)
		exitOn(err)
		fmt.Printf("%d\t%.0f\t%.0f\t%.0f\t%.0f\t%.1f\t%.0f\n", nodes, c.Arcs, c.Pointers, c.HeapKiB, c.Peers, c.Messages, c.Bytes)
	}
}

func exitOn(err error) {
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}
