package chord_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/chord"
	"github.com/ringlet-dht/ringlet/node/internal/chord/chordsim"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func TestDeadNodeVanishesEverywhere(t *testing.T) {
	eachSeed(t, 1, func(w world) {
		w.Positions = 4
		nodes := w.ring(40)
		w.Positions = 64
		big := w.Add()
		big.Join(nodes[0].Peer)
		w.Run(3 * period)
		big.Kill()
		w.Run(7 * period)
		for _, n := range nodes {
			if mentions(n, big) {
				w.t.Errorf("%s still has the dead node", n.Peer)
			}
		}
		w.settle(nodes, 0)
	})
}

func TestHalfTheRingDies(t *testing.T) {
	eachSeed(t, 4, func(w world) {
		w.vary()
		nodes := w.ring(30)
		w.Run(2 * period)
		for _, n := range nodes[15:] {
			n.Kill()
		}
		w.settle(w.Nodes(), 15*period)
		w.checkLookups(w.Nodes(), w.Nodes())
	})
}

func TestForgetTakesEffectAtOnceAndHolds(t *testing.T) {
	eachSeed(t, 4, func(w world) {
		nodes := w.ring(5)
		w.Run(period)
		judge, dead := nodes[0], nodes[1:3]
		dead[0].Kill()
		dead[1].Kill()
		w.Run(period / 100) // for their last words to arrive
		changes := judge.Changes()
		judge.Forget(dead[0].ID)
		judge.Forget(dead[1].ID)
		if judge.Changes() == changes {
			w.t.Error("Changes did not rise")
		}
		// The others still list the dead, and say so.
		truth := chordsim.Ring(w.Nodes())
		for range 40 {
			for _, p := range judge.Points {
				route, _ := judge.Wanted(p, chordsim.Copies)
				if err := chordsim.Agrees(truth, p, route); err != nil {
					w.t.Fatal(err)
				}
			}
			if mentions(judge, dead[0]) || mentions(judge, dead[1]) {
				w.t.Fatal("a forgotten node is back")
			}
			w.Run(period / 10)
		}
		w.settle(w.Nodes(), 0)
	})
}

func TestLookupEndsSoonAfterTheSuccessorForgets(t *testing.T) {
	eachSeed(t, 6, func(w world) {
		w.Positions = 4
		nodes := w.ring(12)
		dead := nodes[3]
		dead.Kill()
		p := dead.Points[0]
		heir, arc := chordsim.Ring(w.Nodes()).Owner(p)
		w.After(period, func() {
			nodes[slices.IndexFunc(nodes, func(n *chordsim.Node) bool { return uint64(n.ID) == heir.Node })].Forget(dead.ID)
		})
		began := w.Now().Mono
		route, err := w.lookup(w.Pick(), p)
		if took := w.Now().Mono - began; err != nil || route.Arc != arc || took > period*13/10 {
			w.t.Errorf("got %v, %v after %v; want %v", route, err, took, arc)
		}
	})
}

func TestForgottenNodeReturns(t *testing.T) {
	absences := map[string]func(world, *chordsim.Node, time.Duration){
		"paused": func(_ world, n *chordsim.Node, d time.Duration) { n.Pause(d) },
		"cut off": func(w world, n *chordsim.Node, d time.Duration) {
			n.Island = 1
			w.After(d, func() { n.Island = 0 })
		},
	}
	for name, vanish := range absences {
		t.Run(name, func(t *testing.T) {
			eachSeed(t, 6, func(w world) {
				w.vary()
				nodes := w.ring(2 + w.Rand.IntN(10))
				away := []time.Duration{period * 3 / 2, 4 * period, 60 * period}[w.Rand.IntN(3)]
				vanish(w, nodes[0], away)
				w.Run(period)
				for _, n := range nodes[1:] {
					n.Forget(nodes[0].ID)
				}
				w.Run(away - period)
				w.settle(nodes, period*3/2)
			})
		})
	}
}

func TestShortSilenceDropsNobody(t *testing.T) {
	eachSeed(t, 2, func(w world) {
		nodes := w.ring(5)
		changes := func() (sum uint64) {
			for _, n := range nodes {
				sum += n.Changes()
			}
			return sum
		}
		w.Run(period)
		before := changes()
		nodes[0].Island = 1
		w.Run(period * 3 / 2)
		nodes[0].Island = 0
		w.Run(3 * period)
		for _, n := range nodes { // as when the machine is suspended
			n.Pause(time.Minute)
		}
		w.Run(time.Minute + 3*period)
		if changes() != before {
			w.t.Error("pointers changed")
		}
	})
}

func TestPartitionsMergeAgain(t *testing.T) {
	eachSeed(t, 4, func(w world) {
		w.Positions = 4
		nodes := w.ring(12)
		cut := 1 + w.Rand.IntN(6)
		for _, n := range nodes[:cut] {
			n.Island = 1
		}
		w.Run(90 * period)
		w.settle(nodes[:cut], 0)
		w.settle(nodes[cut:], 0)
		for _, n := range nodes {
			n.Island = 0
		}
		w.settle(nodes, 6*period)
	})
}

func TestWithdrawAndReturn(t *testing.T) {
	eachSeed(t, 6, func(w world) {
		w.vary()
		nodes := w.ring(2 + w.Rand.IntN(12))
		nodes[0].Withdraw()
		if _, ok := nodes[0].Wanted(nodes[0].Points[0], 1); ok {
			w.t.Error("a withdrawn node wants itself")
		}
		w.settle(nodes[1:], period/10)
		w.checkLookups(nodes, nodes[1:])
		if w.Rand.IntN(2) == 0 {
			nodes[0].Join(nodes[1].Peer)
		} else {
			nodes[0].Found()
		}
		w.settle(nodes, period)
	})
}

func TestAlmostEveryoneWithdraws(t *testing.T) {
	for _, positions := range []int{1, 16} {
		eachSeed(t, 2, func(w world) {
			w.Positions = positions
			nodes := w.ring(20)
			w.Rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
			staying, leaving := nodes[:2], nodes[2:]
			for _, n := range leaving {
				n.Withdraw()
			}
			w.settle(staying, period/2)
			w.checkLookups(nodes, staying)
			for _, n := range leaving {
				known := n.Neighbours()
				for _, m := range known {
					if !slices.Contains([]wire.NodeID{staying[0].ID, staying[1].ID}, m.ID) {
						w.t.Errorf("%s takes %s to be staying", n.Peer, m.Peer)
					}
				}
				if len(known) == 0 {
					w.t.Errorf("%s knows nobody", n.Peer)
				}
			}
		})
	}
}

// storm does one random thing after another to a ring on a bad network, and then calms down.
// It returns the nodes that should then form the ring.
func (w world) storm() []*chordsim.Node {
	w.vary()
	members := w.ring(2 + w.Rand.IntN(14))
	seed := members[0]
	w.Loss, w.Repeat, w.Jitter = w.Rand.Float64()*0.3, 0.1, time.Duration(w.Rand.Int64N(int64(period/2)))
	for range 15 {
		i := w.Rand.IntN(len(members))
		switch n := members[i]; w.Rand.IntN(8) {
		case 0, 1:
			members = append(members, w.Add())
			members[len(members)-1].Join(n.Peer)
		case 2:
			if n != seed {
				n.Kill()
				members = slices.Delete(members, i, i+1)
			}
		case 3:
			if n != seed {
				n.Withdraw()
				w.After(time.Duration(w.Rand.Int64N(int64(20*period))), n.Kill)
				members = slices.Delete(members, i, i+1)
			}
		case 4:
			n.Island = w.Rand.IntN(3)
		case 5:
			n.Pause(time.Duration(w.Rand.Int64N(int64(4 * period))))
		case 6:
			n.Forget(w.Pick().ID)
		case 7:
			n.Lookup(ring.Point(w.Rand.Uint64()), 3, func(chord.Route, error) {})
		}
		w.Run(time.Duration(w.Rand.Int64N(int64(period))))
	}
	w.Loss, w.Repeat, w.Jitter = 0, 0, time.Millisecond
	for _, n := range w.Nodes() {
		n.Island = 0
	}
	for range 3 {
		for _, n := range members {
			n.Join(seed.Peer)
		}
		w.Run(5 * period)
	}
	return members
}

func TestRingSettlesAfterAStorm(t *testing.T) {
	eachSeed(t, 20, func(w world) {
		members := w.storm()
		w.settle(members, 0)
		w.checkLookups(members, members)
	})
}

func TestASeedReplaysExactly(t *testing.T) {
	var traces [2]uint64
	for i := range traces {
		w := world{chordsim.New(7), t}
		w.storm()
		traces[i] = w.Trace
	}
	if traces[0] != traces[1] {
		t.Errorf("two runs differ: %x", traces)
	}
}
