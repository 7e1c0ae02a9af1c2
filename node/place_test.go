package node_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

var placedNodes = flag.Int("placed", 5, "how many nodes the tests of balance start")

func settledRing(t *testing.T, r *nodetest.Ring) dht.Ring {
	t.Helper()
	r.Settle()
	return ringNow(t, r)
}

func ringNow(t *testing.T, r *nodetest.Ring) dht.Ring {
	t.Helper()
	survey, err := r.Node(r.Running()[0]).Client().Ring(t.Context())
	must(t, err)
	return survey
}

func standings(survey dht.Ring) map[wire.NodeID][]ring.Point {
	points := map[wire.NodeID][]ring.Point{}
	for _, n := range survey.Nodes {
		points[n.ID] = n.Positions
	}
	return points
}

// firstMoved returns the index in after of a node that stood elsewhere before, or -1.
func firstMoved(before, after dht.Ring) int {
	old := standings(before)
	return slices.IndexFunc(after.Nodes, func(n dht.Node) bool { return old[n.ID] != nil && !slices.Equal(old[n.ID], n.Positions) })
}

func wantUnmoved(t *testing.T, before, after dht.Ring) {
	t.Helper()
	if i := firstMoved(before, after); i >= 0 {
		n := after.Nodes[i]
		t.Fatalf("%s has moved from %v to %v", n.Addr, standings(before)[n.ID], n.Positions)
	}
}

// wantEven checks the shares that the nodes really hold against their weights.
func wantEven(t *testing.T, what string, survey dht.Ring) {
	t.Helper()
	var weight, primaries, copies float64
	for _, n := range survey.Nodes {
		weight += n.Weight
	}
	for _, n := range survey.Nodes {
		primaries, copies = max(primaries, n.PrimaryShare*weight/n.Weight), max(copies, n.CopyShare*weight/n.Weight)
	}
	t.Logf("%s: the fullest of %d nodes has %.3f of its primaries and %.3f of its copies", what, len(survey.Nodes), primaries, copies)
	if max(primaries, copies) > 1.05 {
		t.Fatal("that is more than 1.05")
	}
}

func TestBalanceOfNodesThatJoinOneByOne(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 1)
		before := settledRing(t, r)
		for i, point := range before.Nodes[0].Positions {
			if point != ring.Point(i)<<60 {
				t.Fatalf("the founder stands on %v", before.Nodes[0].Positions)
			}
		}
		for nodes := 2; nodes <= *placedNodes; nodes++ {
			r.Add(1)
			after := settledRing(t, r)
			wantEven(t, "one by one", after)
			wantUnmoved(t, before, after) // so the joiner's share is all that moved
			before = after
		}
	})
}

func TestBalanceOfNodesThatJoinAtOnceAndAfterRemovals(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 2)
		two := settledRing(t, r)
		r.Add(*placedNodes - 2) // through either seed
		all := settledRing(t, r)
		wantEven(t, "at once", all)
		wantUnmoved(t, two, all)

		fill(t, r.Client(), "v")
		r.Kill(0) // the owner of point zero
		wantEven(t, "after a crash", settledRing(t, r))
		must(t, r.Node(3).Leave(t.Context()))
		fewer := settledRing(t, r)
		wantEven(t, "after a leave", fewer)
		if firstMoved(all, fewer) < 0 {
			t.Fatal("the removals called for no move, so this test shows nothing")
		}
		wantFilled(t, r.Client(), "v")

		// Settled was the last word, and then nobody looks any more.
		time.Sleep(5 * node.DefaultLease)
		wantUnmoved(t, fewer, ringNow(t, r))
		for _, i := range r.Running() {
			if status(t, r, i).Balancing {
				t.Fatalf("node %d is still looking at an even ring", i)
			}
		}
	})
}

func TestJoinerThatLeavesAtOnceKeepsNoPoints(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 2)
		before := settledRing(t, r)
		r.Add(1)
		must(t, r.Node(2).Leave(t.Context()))
		r.Add(1)
		after := settledRing(t, r)
		wantEven(t, "after one came and went", after)
		wantUnmoved(t, before, after) // as they would, had the last been placed around the one that left
	})
}

func TestJoinerThatCrashesAtOnceKeepsNoPoints(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3)
		r.Add(1)
		r.Settle()
		r.Kill(3)
		await(t, 15*node.DefaultLease, "the node that chose them to stop looking", func() bool { return !status(t, r, 0).Balancing })
	})
}

func TestSharesFollowWeights(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 4, replicas(2), func(i int, cfg *node.Config) { cfg.Weight = []float64{1, 1, 1.5, 0.5}[i] })
		wantEven(t, "weighted", settledRing(t, r))
	})
}

func TestMovedPositionsOutlastARestartAndGivenOnesNeverMove(t *testing.T) {
	virtual(t, func(t *testing.T) {
		given := []ring.Point{1 << 58, 3 << 60, 5<<61 + 1, 7<<61 + 1}
		r := startDurable(t, 4, func(i int, cfg *node.Config) {
			if cfg.Positions = 8; i == 1 {
				cfg.Positions, cfg.Points = 0, given
			}
		})
		before := settledRing(t, r)
		must(t, r.Node(3).Leave(t.Context()))
		moved := settledRing(t, r)
		if firstMoved(before, moved) < 0 {
			t.Fatal("no position moved")
		}
		if points := standings(moved)[r.Node(1).ID()]; !slices.Equal(points, given) {
			t.Fatalf("the node that was given %v stands on %v", given, points)
		}
		r.PowerCut(0, 1, 2)
		r.Restart(0, 1, 2)
		wantUnmoved(t, moved, ringNow(t, r))
		wantUnmoved(t, moved, settledRing(t, r))
	})
}

func TestNothingMovesForANodeThatIsAwayOrRestarting(t *testing.T) {
	t.Parallel()
	for _, replicaCount := range []int{2, 3} { // with two, no record keeps a place for it
		t.Run(fmt.Sprint(replicaCount), func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r := startDurable(t, 4, replicas(replicaCount), longLeases, func(_ int, cfg *node.Config) { cfg.Positions = 8 })
				before := settledRing(t, r)
				r.Stop(1)
				time.Sleep(7 * longLease)
				wantUnmoved(t, before, ringNow(t, r))
				r.Restart(1)
				wantUnmoved(t, before, settledRing(t, r))

				r.PowerCut(2)
				time.Sleep(4 * longLease) // its copies have been made again by now
				r.Restart(2)
				wantUnmoved(t, before, settledRing(t, r))
			})
		})
	}
}

func TestTheRingIsEvenedOutWhenANodeStaysAway(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 4, replicas(2), func(_ int, cfg *node.Config) { cfg.Positions, cfg.Lease = 8, 10*time.Second })
		before := settledRing(t, r)
		r.Stop(0)
		time.Sleep(time.Minute + 10*time.Second)
		after := settledRing(t, r)
		if wantEven(t, "after a minute", after); firstMoved(before, after) < 0 {
			t.Fatal("no position moved")
		}
	})
}

func TestSmallZonesStillLeaveJuriesOfFive(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 5, fewPositions, func(i int, cfg *node.Config) { cfg.Zone = "aaabc"[i : i+1] })
		fill(t, r.Client(), "v")
		r.Kill(3, 4)
		wantFilled(t, r.Client(), "v")
		wantCopies(t, r, 3*storedKeys)
	})
}

func TestLosingOneOfThreeZonesLosesNothing(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{3, 6, 9} {
		t.Run(fmt.Sprint(nodes), func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r := start(t, nodes, fewPositions, func(i int, cfg *node.Config) { cfg.Zone = fmt.Sprint("zone-", i%3) })
				fill(t, r.Client(), "before")
				var doomed []int
				zoneOf := map[wire.NodeID]int{}
				for i := range nodes {
					if zoneOf[r.Node(i).ID()] = i % 3; i%3 == nodes/3%3 {
						doomed = append(doomed, i)
					}
				}
				largest := func(peers []wire.Peer) int {
					var count [3]int
					for _, p := range peers {
						count[zoneOf[p.ID]]++
					}
					return slices.Max(count[:])
				}
				for i := range nodes {
					s := status(t, r, i)
					if largest(s.Standing.Jury) > len(s.Standing.Jury)/2 {
						t.Fatalf("one zone has a majority of %v", s.Standing.Jury)
					}
					for _, arc := range s.Arcs {
						if len(arc.Members) != 3 || largest(arc.Members.Peers()) != 1 {
							t.Fatalf("%v is on %v", arc.Arc, arc.Members)
						}
					}
				}
				r.Kill(doomed...)
				wantFilled(t, r.Client(), "before")
				fill(t, r.Client(), "after")
				wantCopies(t, r, min(3, nodes-len(doomed))*storedKeys)
				wantFilled(t, r.Client(), "after")
			})
		})
	}
}

// One position each, so that only a list that is long enough finds the zones of nodes 0 to 3.
func TestMoreCopiesThanThreeReachAsManyZones(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 13, replicas(5), func(i int, cfg *node.Config) {
			cfg.Zone, cfg.Points = fmt.Sprint(min(i, 4)), []ring.Point{ring.Point(i) << 60}
		})
		for _, arc := range status(t, r, 4).Arcs {
			for i := range 4 {
				if arc.Members.Index(r.Node(i).ID()) < 0 {
					t.Fatalf("%v has no copy in zone %d: %v", arc.Arc, i, arc.Members)
				}
			}
		}
	})
}

func TestAZoneIsPartOfANodesIdentity(t *testing.T) {
	virtual(t, func(t *testing.T) {
		zone := "east"
		r := startDurable(t, 1, fewPositions, func(_ int, cfg *node.Config) { cfg.Zone = zone })
		put(t, r.Client(), "k", "v")
		r.Stop(0)
		zone = "west"
		wantError(t, errOf(node.Start(t.Context(), r.Config(0))), node.ErrConfig, `zone "east"`)
		zone = ""
		r.Restart(0)
		if got := status(t, r, 0).Zone; got != "east" {
			t.Fatalf("the node came back in zone %q", got)
		}
	})
}

func TestF20AThousandthOfTheWeightStillHasAPosition(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3, func(i int, cfg *node.Config) { cfg.Weight = []float64{1, 1, 1, 0.001}[i] })
		before := settledRing(t, r)
		r.Add(1)
		after := settledRing(t, r)
		wantUnmoved(t, before, after)
		if light := after.Nodes[3]; light.Weight != 0.001 || len(light.Positions) != 1 || light.PrimaryShare == 0 || light.PrimaryShare > 0.01 {
			t.Fatalf("the light node is %+v", light)
		}
		// In a Config zero is the default; dhtnode's --weight refuses it, as testdata/usage.txtar shows.
		for _, weight := range []float64{-1, math.NaN(), math.Inf(1)} {
			cfg := r.Config(0)
			cfg.Weight = weight
			wantError(t, errOf(node.Start(t.Context(), cfg)), node.ErrConfig, "weight")
		}
	})
}
