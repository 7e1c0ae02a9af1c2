package node_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func TestMajorityServesAndMinoritySaysUnavailable(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 5)
		majority, minority := r.Node(0).Client(), r.Node(4).Client()
		fill(t, majority, "old")
		l := startLoad(t, r.Client(), majority, minority)
		r.Partition(3, 4)
		wantFilled(t, majority, "old")
		fill(t, majority, "new")
		eachStored(t, func(key string) error {
			item, err := minority.Get(t.Context(), key)
			if !errors.Is(err, dht.ErrUnavailable) {
				return fmt.Errorf("the minority answered %q, %w", item.Value, err)
			}
			if !mentions(err, "dhtnode recover") || !mentions(err, addr(0), addr(1), addr(2)) {
				return fmt.Errorf("no advice, or no node awaited, in: %w", err)
			}
			return nil
		})
		wantFilled(t, r.Dial(dht.Config{Seeds: []string{addr(4), addr(0)}}), "new")

		r.Heal()
		r.Settle()
		wantFilled(t, minority, "new")
		wantCopies(t, r, 3*(storedKeys+l.finish(minority).present(minority)))
	})
}

func TestCutBetweenTwoLiveNodesBlocksNoKey(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3)
		fill(t, r.Client(), "v")
		l := startLoad(t, r.Client())
		r.Cut(0, 1)
		for i := range 3 {
			wantFilled(t, r.Node(i).Client(), "v")
			fill(t, r.Node(i).Client(), "v")
		}
		time.Sleep(3 * time.Second) // long enough for any verdict
		fill(t, r.Client(), "w")
		wantFilled(t, r.Node(0).Client(), "w")
		l.finish(r.Client()).wantNoErrors()
		r.Heal()
		r.Settle()
	})
}

func TestClientCutOffFromPrimaryGoesThroughAnotherNode(t *testing.T) {
	t.Parallel()
	for _, copies := range []int{1, 3} {
		t.Run(fmt.Sprint(copies, " replicas"), func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r := start(t, 3, replicas(copies))
				c := r.Client()
				fill(t, c, "v")
				r.Cut(nodetest.Clients, 0)
				wantFilled(t, c, "v")
				fill(t, c, "w")
				fill(t, r.Dial(dht.Config{}), "x")
				wantFilled(t, r.Node(0).Client(), "x")
			})
		})
	}
}

func TestNodeCutOffByPauseServesNothingStale(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3)
		sleeper, other, stale := r.Node(0).Client(), r.Node(1).Client(), r.Dial(dht.Config{})
		fill(t, stale, "old")
		wantFilled(t, sleeper, "old")
		r.Pause(0)
		wantFilled(t, other, "old")
		fill(t, other, "new")
		time.Sleep(10 * time.Second)
		time.AfterFunc(50*time.Millisecond, func() { r.Resume(0) })
		wantFilled(t, stale, "new") // these reach the sleeper before any news does
		wantFilled(t, sleeper, "new")
		wantCopies(t, r, 3*storedKeys)
	})
}

// The frozen node handles no event at all, so it wakes believing that it is the primary. A frozen
// node holds a mutex, which would stop a virtual clock, so this runs in real time.
func TestFrozenPrimaryWakesToServeNothingStale(t *testing.T) {
	t.Parallel()
	r := start(t, 3, func(_ int, cfg *node.Config) { cfg.Timeout = time.Minute })
	sleeper, other, key := r.Node(0).Client(), r.Node(1).Client(), keyServedBy(t, r, 0)
	put(t, sleeper, key, "old")
	r.Pause(0)
	thaw := r.Node(0).Freeze()
	defer thaw()
	wantValue(t, other, key, "old")
	put(t, other, key, "new")

	read := make(chan string, 1)
	go func() {
		item, err := sleeper.Get(t.Context(), key)
		read <- fmt.Sprint(string(item.Value), " ", err)
	}()
	thaw()
	r.Resume(0)
	if got := <-read; got != "new <nil>" {
		t.Fatalf("the woken node read %s", got)
	}
}

// F12: a node is cut off for longer than any connection lasts, and comes back by itself.
func TestF12RejoinsAfterMinutesCutOff(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3, func(_ int, cfg *node.Config) { cfg.Positions = 2 })
		fill(t, r.Client(), "old")
		r.Partition(0) // the founder, which has no seed to go back to
		time.Sleep(3 * time.Minute)
		fill(t, r.Node(1).Client(), "new")
		r.Heal()
		healed := time.Now()
		wantCopies(t, r, 3*storedKeys)
		if took := time.Since(healed); took > 10*time.Second {
			t.Errorf("it took %v to rejoin", took)
		}
		wantFilled(t, r.Node(0).Client(), "new")
	})
}

// recoverThrough plans a recovery as node i sees it, and carries it out.
func recoverThrough(t *testing.T, r *nodetest.Ring, i int) dht.Recovery {
	t.Helper()
	c := r.Node(i).Client()
	plan, err := c.PlanRecovery(t.Context())
	must(t, err)
	if !plan.Needed() {
		t.Fatal("the plan has nothing to recover")
	}
	must(t, c.Recover(t.Context(), plan))
	return plan
}

func TestRecoverGivesLoneSurvivorItsKeys(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3)
		c := r.Client()
		fill(t, c, "v")
		before, err := c.Get(t.Context(), stored(0))
		must(t, err)
		if plan, err := c.PlanRecovery(t.Context()); err != nil || plan.Needed() {
			t.Fatalf("the plan for a healthy ring is %+v, %v", plan, err)
		}
		r.Kill(0, 1)
		time.Sleep(time.Second) // the survivor's lease
		wantError(t, errOf(c.Get(t.Context(), stored(0))), dht.ErrUnavailable, addr(0), addr(1), "dhtnode recover")

		plan := recoverThrough(t, r, 2)
		for _, arc := range plan.Arcs {
			if arc.On.ID != r.Node(2).ID() || arc.Copy == "" || len(arc.Missing) != 2 {
				t.Errorf("planned %+v", arc)
			}
		}
		wantFilled(t, c, "v")
		if version, err := c.Put(t.Context(), stored(0), nil); err != nil || version <= before.Version {
			t.Fatalf("after version %d came %d, %v", before.Version, version, err)
		}
		r.Add(2)
		wantCopies(t, r, 3*storedKeys)
	})
}

func TestRecoverRestartsLostArcsEmpty(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3, replicas(1))
		c := r.Client()
		lost, kept := keyServedBy(t, r, 0), keyServedBy(t, r, 1)
		put(t, c, lost, "v")
		put(t, c, kept, "v")
		r.Kill(0)
		for _, arc := range recoverThrough(t, r, 1).Arcs {
			if arc.Copy != "" || arc.Keys != 0 {
				t.Errorf("planned %+v, but no copy is left", arc)
			}
		}
		wantError(t, errOf(c.Get(t.Context(), lost)), dht.ErrNotFound)
		put(t, c, lost, "again")
		wantValue(t, c, kept, "v")
		wantCopies(t, r, 2)
	})
}

func TestNodesOfOldEraYield(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ copies, operator int }{{3, 0}, {1, 1}} {
		t.Run(fmt.Sprint(c.copies, " replicas"), func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r := start(t, 3, replicas(c.copies))
				fill(t, r.Client(), "old")
				r.Partition(0)
				time.Sleep(time.Second)
				recoverThrough(t, r, c.operator)
				fill(t, r.Node(c.operator).Client(), "new")
				r.Heal()
				wantCopies(t, r, c.copies*storedKeys)
				for i := range 3 {
					wantFilled(t, r.Node(i).Client(), "new")
				}
			})
		})
	}
}

func TestRecoverRefusesPlanThatIsOutOfDate(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3, replicas(1))
		c := r.Node(1).Client()
		fill(t, c, "v")
		r.Partition(0)
		plan, err := c.PlanRecovery(t.Context())
		must(t, err)
		r.Heal()
		r.Settle()
		wantError(t, c.Recover(t.Context(), plan), dht.ErrConflict, "plan again")
		wantFilled(t, c, "v")
	})
}

// mentions reports whether the error's text has any of the words.
func mentions(err error, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(err.Error(), word) })
}

func TestJoinerThatCannotReachOneMember(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3, fewPositions)
		fill(t, r.Client(), "v")
		r.Cut(3, 1)
		r.Add(1)
		wantFilled(t, r.Node(3).Client(), "v")
		r.Heal()
		wantCopies(t, r, 3*storedKeys)
	})
}
