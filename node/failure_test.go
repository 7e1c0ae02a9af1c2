package node_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

// Nodes join together, so they differ only in that 0 founded the ring and is the client's seed.
// With 16 each, any two nodes hold some arcs together, in both orders.
func TestKillOneOrTwoOfFive(t *testing.T) {
	t.Parallel()
	for _, victims := range [][]int{{0}, {3}, {0, 1}, {2, 3}} {
		t.Run(fmt.Sprint(victims), func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r := start(t, 5)
				c := r.Client()
				fill(t, c, "v")
				l := startLoad(t, c, r.Node(4).Client())
				r.Kill(victims...)
				killed := time.Now()
				wantFilled(t, c, "v")
				fill(t, c, "w")
				if took := time.Since(killed); took > 1500*time.Millisecond {
					t.Errorf("it took %v until every key was served again", took)
				}
				l.finish(c).wantFailover()
				wantCopies(t, r, 3*(storedKeys+l.present(c)))
			})
		})
	}
}

func TestLossOfBackupGivesNoError(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 5)
		keys := keysWhere(t, r, 12, func(holders []int) bool { return slices.Index(holders, 0) > 0 })
		l := startLoadOn(t, keys, r.Client(), r.Node(1).Client())
		r.Kill(0)
		r.Settle()
		l.finish(r.Client()).wantNoErrors()
		l.wantFailover()
	})
}

func TestKilledInTurnDownToTwo(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 5)
		c := r.Client()
		fill(t, c, "v")
		l := startLoad(t, c)
		for i := range 3 {
			r.Kill(i)
			wantFilled(t, c, "v")
			r.Settle()
			l.runOn() // or one call could sit through two failovers
		}
		l.finish(c).wantFailover()
		wantCopies(t, r, 2*(storedKeys+l.present(c)))
	})
}

func TestFiveReplicas(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 6, replicas(5))
		fill(t, r.Client(), "v")
		wantCopies(t, r, 5*storedKeys)
		r.Kill(0, 1)
		wantFilled(t, r.Client(), "v")
		wantCopies(t, r, 4*storedKeys)
	})
}

func TestOneReplicaSurvivesLeavesButNotKills(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 4, replicas(1))
		c := r.Client()
		fill(t, c, "v")
		r.Stop(0)
		wantFilled(t, c, "v")
		wantCopies(t, r, storedKeys)

		lost, kept := keyServedBy(t, r, 1), keyServedBy(t, r, 2)
		put(t, c, lost, "v")
		r.Kill(1)
		wantError(t, errOf(c.Get(t.Context(), lost)), dht.ErrUnavailable, addr(1), "dhtnode recover")
		wantError(t, errOf(r.Node(2).Client().Get(t.Context(), lost)), dht.ErrUnavailable, "dhtnode recover")
		put(t, c, kept, "v")
	})
}

// F15: the node that gives an arc, or the one that receives it, dies part of the way through.
func TestF15KillDuringMove(t *testing.T) {
	t.Parallel()
	for _, side := range []struct {
		name   string
		victim int
	}{{"giver", 0}, {"receiver", 3}} {
		for _, after := range []time.Duration{0, 30 * time.Millisecond, 80 * time.Millisecond} {
			t.Run(fmt.Sprint(side.name, " after ", after), func(t *testing.T) {
				virtual(t, func(t *testing.T) {
					r := start(t, 3)
					c, value := r.Client(), strings.Repeat("v", 1000)
					fill(t, c, value)
					l := startLoad(t, c)
					r.Net().SetDelay(5 * time.Millisecond)
					r.Add(1)
					await(t, time.Second, "a move", func() bool { return len(status(t, r, 3).Arcs) > 0 })
					time.Sleep(after)
					r.Kill(side.victim)
					r.Settle()
					wantFilled(t, c, value)
					wantCopies(t, r, 3*(storedKeys+l.finish(c).present(c)))
				})
			})
		}
	}
}

// F16: when a node with many positions dies, no pointer to any of them is left anywhere.
func TestF16DeadNodeVanishesFromEveryTable(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 4, func(i int, cfg *node.Config) { cfg.Positions = []int{8, 8, 8, 128}[i] })
		dead := r.Node(3).ID()
		mentioned := func() bool {
			return slices.ContainsFunc([]int{0, 1, 2}, func(i int) bool {
				s := status(t, r, i)
				for peer := range s.Mentions() {
					if peer.ID == dead {
						return true
					}
				}
				return slices.ContainsFunc(s.Fingers, func(p protocol.Position) bool { return p.ID == dead })
			})
		}
		if !mentioned() {
			t.Fatal("nobody points to the node even while it lives")
		}
		r.Kill(3)
		await(t, 10*time.Second, "the dead node to be forgotten", func() bool { return !mentioned() })
		r.Settle()
	})
}

// F17: a holder that missed a delete does not bring the key back, even once it serves it again.
func TestF17DeleteWhileHolderIsAway(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3)
		c := r.Client()
		fill(t, c, "v")
		r.Pause(2)
		wantFilled(t, c, "v")
		eachStored(t, func(key string) error { return c.Delete(t.Context(), key) })
		r.Resume(2)
		wantCopies(t, r, 0)
		r.Stop(0, 1)
		for i := range storedKeys {
			wantError(t, errOf(c.Get(t.Context(), stored(i))), dht.ErrNotFound)
		}
	})
}

// F19: a call over a connection to a process that has since restarted ends at once.
func TestF19RestartOnSamePortIsNoticedAtOnce(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3)
		c, key := r.Client(), keyServedBy(t, r, 2)
		put(t, c, key, "old")
		r.Kill(2)
		killed := time.Now()
		r.Restart(2)
		began := time.Now()
		if _, err := c.Put(t.Context(), key, []byte(strings.Repeat("x", 100))); err != nil && time.Since(began) > 200*time.Millisecond {
			t.Errorf("it took %v to notice: %v", time.Since(began), err)
		}
		put(t, c, key, "new")
		if took := time.Since(killed); took > 1500*time.Millisecond {
			t.Errorf("the key was unavailable for %v", took)
		}
		wantCopies(t, r, 3)
	})
}

func TestRandomFaultsKeepHistoriesLinearizable(t *testing.T) {
	t.Parallel()
	for seed := range 3 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r, rng := start(t, 5), seeded(seed)
				c := r.Client()
				l := startLoad(t, c, r.Dial(dht.Config{Timeout: time.Second}), r.Node(0).Client())
				for range 5 {
					running := r.Running()[1:] // node 0 has callers, so it is never stopped
					rng.Shuffle(len(running), func(i, j int) { running[i], running[j] = running[j], running[i] })
					a, b, anyone := running[0], running[1], append(running, 0)[rng.IntN(len(running)+1)]
					lasts := time.Duration(rng.Int64N(int64(2500 * time.Millisecond)))
					fault := faults(r, a, b, anyone, lasts)[rng.IntN(faultKinds)]
					t.Logf("%s: nodes %d, %d and %d, %v", fault.name, a, b, anyone, lasts)
					fault.run()
				}
				r.Settle()
				wantCopies(t, r, 3*l.finish(c).present(c))
			})
		})
	}
}

type fault struct {
	name string
	run  func()
}

const faultKinds = 7

// faults undo themselves, and overlap with the repairs that the last one caused. Those that lose
// copies for good wait for the ring to settle, since more than two lost at once is too many.
func faults(r *nodetest.Ring, a, b, anyone int, lasts time.Duration) [faultKinds]fault {
	during := func(begin, end func()) func() {
		return func() {
			begin()
			time.Sleep(lasts)
			end()
		}
	}
	return [...]fault{
		{"pause", during(func() { r.Pause(anyone) }, func() { r.Resume(anyone) })},
		{"isolate", during(func() { r.Partition(anyone) }, r.Heal)},
		{"partition", during(func() { r.Partition(a, b) }, r.Heal)},
		{"cut", during(func() { r.Cut(0, a); r.Cut(nodetest.Clients, b) }, r.Heal)},
		{"loss", during(func() { r.Net().SetLoss(0.1) }, func() { r.Net().SetLoss(0) })},
		{"kill", during(func() { r.Settle(); r.Kill(a) }, func() { r.Restart(a) })},
		{"replace", func() { r.Settle(); r.Add(1); r.Stop(a) }},
	}
}
