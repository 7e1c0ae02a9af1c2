package node_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

var powerCuts = flag.Int("power-cuts", 4, "rounds of TestPowerCutsLoseNoAcknowledgedWrite")

// fewPositions makes a ring cheap to move about.
func fewPositions(_ int, cfg *node.Config) { cfg.Positions = 4 }

func noSeeds(cfg node.Config) node.Config {
	cfg.Seeds = nil
	return cfg
}

// writeUntilPowerCut writes each of a round's keys once, until the power goes in mid-flight. It
// returns those that were acknowledged.
func writeUntilPowerCut(t *testing.T, r *nodetest.Ring, round int, after time.Duration) []string {
	const writers = 8
	acked := make([][]string, writers)
	var cut atomic.Bool
	var all sync.WaitGroup
	running := r.Running()
	for w := range acked {
		c := r.Node(running[w%len(running)]).Client()
		all.Go(func() {
			for i := 0; !cut.Load(); i++ {
				key := fmt.Sprintf("%d-%d-%d", round, w, i)
				if _, err := c.Put(t.Context(), key, []byte(key)); err == nil {
					acked[w] = append(acked[w], key)
				}
			}
		})
	}
	ballast := r.Node(running[0]).Client()
	all.Go(func() { // fills segments, so that cuts also fall while the log cleans itself
		for value := make([]byte, 64<<10); !cut.Load(); {
			_, _ = ballast.Put(t.Context(), fmt.Sprint("ballast-", round%4), value)
		}
	})
	time.Sleep(after)
	cut.Store(true)
	r.PowerCut(running...)
	all.Wait()
	return slices.Concat(acked...)
}

// wantOwnNames checks that each key has itself as its value.
func wantOwnNames(t *testing.T, c *dht.Client, keys []string) {
	t.Helper()
	eachKey(t, keys, func(key string) error {
		item, err := c.Get(t.Context(), key)
		if err == nil && string(item.Value) != key {
			err = fmt.Errorf("got %q", item.Value)
		}
		return err
	})
}

// eachKey does something to many keys, a few hundred at a time.
func eachKey(t *testing.T, keys []string, do func(key string) error) {
	t.Helper()
	errs := make([]error, len(keys))
	var all sync.WaitGroup
	const callers = 256
	for first := range min(callers, len(keys)) {
		all.Go(func() {
			for i := first; i < len(keys); i += callers {
				if errs[i] = do(keys[i]); errs[i] != nil {
					return
				}
			}
		})
	}
	all.Wait()
	for i, err := range errs {
		if err != nil {
			t.Fatalf("%s: %v", keys[i], err)
		}
	}
}

func TestPowerCutsLoseNoAcknowledgedWrite(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 5, fewPositions)
		for i := range 5 {
			r.Disk(i).SetSyncDelay(time.Duration(1+i) * time.Millisecond)
		}
		c := r.Dial(dht.Config{Timeout: time.Minute})
		l := startLoad(t, c)
		var acked []string
		for round := range *powerCuts {
			rng := seeded(round)
			latest := writeUntilPowerCut(t, r, round, 50*time.Millisecond+time.Duration(rng.Int64N(int64(50*time.Millisecond))))
			acked = append(acked, latest...)
			order := rng.Perm(5)
			if round%4 == 2 { // and again, while the ring is coming back
				r.Restart(order...)
				time.Sleep(time.Duration(rng.Int64N(int64(100 * time.Millisecond))))
				r.PowerCut(order...)
			}
			for _, i := range order[:4] {
				time.Sleep(time.Duration(rng.Int64N(int64(300 * time.Millisecond))))
				r.Restart(i)
			}
			if round%2 == 1 { // otherwise the fifth is back before its verdict
				wantOwnNames(t, r.Node(order[0]).Client(), latest)
				l.runOn()
			}
			r.Restart(order[4])
			wantOwnNames(t, r.Node(order[4]).Client(), latest)
		}
		l.finish(c)
		wantOwnNames(t, c, acked)
		wantCopies(t, r, 3*countKeys(t, r))
		if len(acked) < 8**powerCuts {
			t.Fatalf("only %d writes were acknowledged", len(acked))
		}
		t.Logf("%d rounds, %d keys acknowledged, other calls %+v", *powerCuts, len(acked), l.history.Counts())
	})
}

// countKeys counts the keys of a settled ring, by their primaries.
func countKeys(t *testing.T, r *nodetest.Ring) (keys int) {
	t.Helper()
	r.Settle()
	for _, i := range r.Running() {
		s := status(t, r, i)
		for _, arc := range s.Arcs {
			if len(arc.Members) > 0 && arc.Members[0].ID == s.ID {
				keys += int(arc.Keys)
			}
		}
	}
	return keys
}

func TestAllClosedAtOnceIsQuickAndLosesNothing(t *testing.T) {
	t.Parallel()
	for _, n := range []int{1, 2, 3, 5} {
		t.Run(fmt.Sprint(n, " nodes"), func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r := startDurable(t, n, fewPositions)
				c := r.Client()
				fill(t, c, "v")
				l := startLoad(t, c)
				all, began := r.Running(), time.Now()
				r.Stop(all...)
				if took := time.Since(began); took > 5*time.Second {
					t.Errorf("stopping took %v", took)
				}
				r.Restart(all...)
				wantFilled(t, c, "v")
				l.finish(c)
				wantCopies(t, r, min(n, 3)*(storedKeys+l.present(c)))
			})
		})
	}
}

func TestStoppedInTurnAndStartedInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, order := range [][]int{{0, 1, 2, 3}, {3, 2, 1, 0}, {1, 3, 0, 2}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r := startDurable(t, 4, fewPositions)
				for i := range 4 {
					fill(t, r.Node(3).Client(), fmt.Sprint("before ", i))
					r.Stop(i)
				}
				for _, i := range order {
					r.Restart(i)
					if !slices.Contains(r.Running(), 3) { // only the last to stop has the last writes
						wantError(t, errOf(r.Node(i).Client().Get(t.Context(), stored(0))), dht.ErrUnavailable)
					}
				}
				wantFilled(t, r.Client(), "before 3")
				wantCopies(t, r, 3*storedKeys)
			})
		})
	}
}

func TestF8BackOnNewAddresses(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*nodetest.Ring, ...int){
		"closed":    (*nodetest.Ring).Stop,
		"power cut": (*nodetest.Ring).PowerCut,
		"closed in turn": func(r *nodetest.Ring, nodes ...int) {
			for _, i := range nodes {
				r.Stop(i)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r := startDurable(t, 5, fewPositions, func(_ int, cfg *node.Config) {
					if strings.HasSuffix(cfg.Listen, ":7401") {
						cfg.Seeds = []string{"127.0.0.3:7401"}
					}
				})
				fill(t, r.Client(), "v")
				all, before := r.Running(), r.Node(4)
				stop(r, all...)
				r.Readdress(all...)
				for _, i := range all { // the seed comes third
					r.Restart(i)
				}
				if n := r.Node(4); n.ID() != before.ID() || n.Addr() == before.Addr() {
					t.Fatalf("%v at %s came back as %v at %s", before.ID(), before.Addr(), n.ID(), n.Addr())
				}
				wantFilled(t, r.Dial(dht.Config{}), "v")
				wantCopies(t, r, 3*storedKeys)
			})
		})
	}
}

func TestF3FounderRestartedWithNoSeed(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 3, fewPositions, func(i int, cfg *node.Config) {
			if i == 0 {
				cfg.Seeds = nil
			}
		})
		before := status(t, r, 0)
		for round, stop := range []func(...int){r.Stop, r.PowerCut} {
			stop(0)
			fill(t, r.Node(1).Client(), fmt.Sprint(round))
			r.Restart(0)
			wantFilled(t, r.Node(0).Client(), fmt.Sprint(round))
			wantCopies(t, r, 3*storedKeys)
			if after := status(t, r, 0); after.RingID != before.RingID || after.ID != before.ID {
				t.Fatalf("node %v of ring %v came back as %v of %v", before.ID, before.RingID, after.ID, after.RingID)
			}
		}
	})
}

func TestF13RollingRestartWithDisks(t *testing.T) {
	t.Parallel()
	for _, n := range []int{2, 3, 5} {
		t.Run(fmt.Sprint(n, " nodes"), func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r := startDurable(t, n, fewPositions)
				c := r.Client()
				fill(t, c, "v")
				l := startLoad(t, c)
				for i := range n {
					r.Stop(i)
					r.Restart(i)
				}
				l.finish(c).wantFailover()
				l.wantNoErrors()
				wantFilled(t, c, "v")
				wantCopies(t, r, min(n, 3)*(storedKeys+l.present(c)))
			})
		})
	}
}

func TestF17DeleteWhileHolderIsDown(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 3, fewPositions)
		c := r.Node(0).Client()
		for _, stop := range []func(...int){r.Stop, r.PowerCut} {
			fill(t, c, "v")
			stop(2)
			eachStored(t, func(key string) error { return errOf(c.Get(t.Context(), key)) })
			eachStored(t, func(key string) error { return c.Delete(t.Context(), key) })
			r.Restart(2)
			wantCopies(t, r, 0)
		}
		// The deletes reached its disk too: alone and restarted, it has nothing.
		r.Stop(0)
		r.Stop(1)
		r.PowerCut(2)
		r.Restart(2)
		for i := range storedKeys {
			wantError(t, errOf(r.Node(2).Client().Get(t.Context(), stored(i))), dht.ErrNotFound)
		}
	})
}

func TestF18LifetimesSurviveMovesAndRestarts(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 1, fewPositions)
		c := r.Client()
		lifetimes := map[string]time.Duration{"long": 20 * time.Second, "cleared": 20 * time.Second, "ends while down": 8 * time.Second}
		for key, d := range lifetimes {
			must(t, errOf(c.Put(t.Context(), key, []byte("v"), dht.TTL(d))))
		}
		put(t, c, "cleared", "for good")
		before, err := c.Get(t.Context(), "long")
		must(t, err)

		r.Add(3)
		must(t, r.Node(0).Leave(t.Context()))
		wantCopies(t, r, 3*3)
		r.PowerCut(1, 2, 3)
		time.Sleep(lifetimes["ends while down"])
		r.Restart(1, 2, 3)

		c = r.Dial(dht.Config{})
		wantError(t, errOf(c.Get(t.Context(), "ends while down")), dht.ErrNotFound)
		time.Sleep(time.Until(before.ExpiresAt) - 100*time.Millisecond)
		if after, err := c.Get(t.Context(), "long"); err != nil || !after.ExpiresAt.Equal(before.ExpiresAt) || after.Version != before.Version {
			t.Fatalf("%+v became %+v, %v", before, after, err)
		}
		time.Sleep(100 * time.Millisecond)
		wantError(t, errOf(c.Get(t.Context(), "long")), dht.ErrNotFound)
		if item, err := c.Get(t.Context(), "cleared"); err != nil || !item.ExpiresAt.IsZero() {
			t.Fatalf("an overwritten key is %+v, %v", item, err)
		}
	})
}
