package node_test

import (
	"errors"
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

const smallMemory = 1 << 20

func small(_ int, cfg *node.Config)   { cfg.MaxMemory = smallMemory }
func caching(_ int, cfg *node.Config) { cfg.Mode = node.Cache }

func numbered(from, n, size int) []dht.Pair {
	pairs, value := make([]dht.Pair, n), make([]byte, size)
	for i := range pairs {
		pairs[i] = dht.Pair{Key: fmt.Sprint("key-", from+i), Value: value}
	}
	return pairs
}

func keysOf(pairs []dht.Pair) (keys []string) {
	for _, pair := range pairs {
		keys = append(keys, pair.Key)
	}
	return keys
}

// succeeded counts the results without an error. The others may only have the one allowed.
func succeeded(t *testing.T, results []dht.Result, allowed error) (n int) {
	t.Helper()
	for _, result := range results {
		if result.Err == nil {
			n++
		} else if !errors.Is(result.Err, allowed) {
			t.Fatal(result.Err)
		}
	}
	return n
}

// wantWithinLimits checks every node's memory, and returns the most that any uses.
func wantWithinLimits(t *testing.T, r *nodetest.Ring) (most int64) {
	t.Helper()
	for _, i := range r.Running() {
		s := status(t, r, i)
		if most = max(most, s.Memory); s.Memory > s.MaxMemory {
			t.Fatalf("node %d uses %d bytes of %d", i, s.Memory, s.MaxMemory)
		}
	}
	return most
}

// fillUp puts keys until hardly any fits, and returns those that did.
func fillUp(t *testing.T, r *nodetest.Ring) (kept []string) {
	t.Helper()
	for from, took := 0, 100; took > 2; from += 100 {
		pairs := numbered(from, 100, 1000)
		results := r.Client().PutMany(t.Context(), pairs)
		took = succeeded(t, results, dht.ErrFull)
		for i, result := range results {
			if result.Err == nil {
				kept = append(kept, pairs[i].Key)
			}
		}
		wantWithinLimits(t, r)
	}
	return kept
}

func TestFullStoreRefusesWritesAndLosesNothing(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3, func(i int, cfg *node.Config) { cfg.MaxMemory = smallMemory << i })
		c, kept := r.Client(), fillUp(t, r)
		if used := status(t, r, 0).Memory; used < smallMemory*3/4 {
			t.Fatalf("full at %d bytes", used)
		}
		large := make([]byte, 100<<10)
		wantError(t, errOf(c.Put(t.Context(), "one more", large)), dht.ErrFull, "--max-memory")
		wantError(t, errOf(c.Append(t.Context(), kept[0], large)), dht.ErrFull)
		put(t, c, kept[0], strings.Repeat("x", 1000))
		must(t, c.Expire(t.Context(), kept[1], dht.TTL(time.Hour)))
		if n := succeeded(t, c.GetMany(t.Context(), kept...), nil); n != len(kept) {
			t.Fatalf("%d of %d keys are left", n, len(kept))
		}

		for _, key := range kept[:300] {
			must(t, c.Expire(t.Context(), key, dht.TTL(time.Second)))
		}
		time.Sleep(2 * time.Second) // they give their memory back unread
		must(t, errOf(c.Put(t.Context(), "one more", large)))
	})
}

func TestFullStoreDeclinesADeadNeighboursArcs(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 4, small, fewPositions)
		c, kept := r.Client(), fillUp(t, r)
		r.Kill(3)
		await(t, 10*time.Second, "an arc to wait for room", func() bool {
			wantWithinLimits(t, r)
			return slices.ContainsFunc(r.Running(), func(i int) bool {
				return slices.ContainsFunc(status(t, r, i).Arcs, func(a protocol.ArcStatus) bool { return strings.Contains(a.Move, "room") })
			})
		})
		time.Sleep(3 * time.Second)
		wantWithinLimits(t, r)
		succeeded(t, c.GetMany(t.Context(), kept...), nil)

		for _, key := range kept[200:] {
			must(t, c.Delete(t.Context(), key))
		}
		wantCopies(t, r, 3*200)
	})
}

func TestCacheEvictsTheLeastRecentlyUsed(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 4, small, caching, fewPositions)
		c, hot := r.Client(), numbered(-100, 100, 1000)
		succeeded(t, c.PutMany(t.Context(), hot), nil)
		churn := func(from int) {
			for i := range 25 {
				succeeded(t, c.PutMany(t.Context(), numbered(from+100*i, 100, 1000)), nil)
				succeeded(t, c.GetMany(t.Context(), keysOf(hot)...), dht.ErrNotFound)
				wantWithinLimits(t, r)
			}
		}
		churn(0)
		found := succeeded(t, c.GetMany(t.Context(), keysOf(hot)...), dht.ErrNotFound)
		if used := wantWithinLimits(t, r); found < 97 || used < smallMemory*3/4 {
			t.Fatalf("%d of 100 keys in use are left, in %d bytes", found, used)
		}
		must(t, errOf(c.Put(t.Context(), "large", make([]byte, 70<<10))))
		time.Sleep(2 * time.Second) // for the ticks to win back their slack
		before, _ := c.Count(t.Context())
		wantError(t, errOf(c.Put(t.Context(), "hopeless", make([]byte, smallMemory*2/5))), dht.ErrFull)
		if after, err := c.Count(t.Context()); err != nil || after < before-50 {
			t.Fatalf("a refused write took the keys from %d to %d: %v", before, after, err)
		}

		r.Kill(3) // the others make room for its copies
		r.Settle()
		c = r.Dial(dht.Config{}) // the first would send a write to the dead node
		churn(10_000)
	})
}

func TestCacheRestartsArcsThatLostEveryCopy(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 4, caching, fewPositions)
		fill(t, r.Client(), "old")
		r.Kill(1, 2, 3)
		time.Sleep(node.DefaultLease) // until then the survivor rightly serves its own arcs
		c := r.Dial(dht.Config{Timeout: 15 * time.Second})
		eachStored(t, func(key string) error {
			if _, err := c.Get(t.Context(), key); !errors.Is(err, dht.ErrNotFound) {
				return fmt.Errorf("want it empty, got %w", err)
			}
			return nil
		})
		fill(t, c, "new")
		wantCopies(t, r, storedKeys)
	})
}

func TestCacheDiscardsBothSidesOfAPartition(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3, caching, fewPositions, func(_ int, cfg *node.Config) { cfg.Timeout = 15 * time.Second })
		r.Partition(2)
		time.Sleep(2 * time.Second)
		fill(t, r.Node(2).Client(), "minority")
		fill(t, r.Node(0).Client(), "majority")
		r.Heal()
		r.Settle()
		await(t, 10*time.Second, "both copies to go", func() bool {
			keys, err := r.Node(0).Client().Count(t.Context())
			return err == nil && keys == 0
		})
	})
}

func TestJoinerAdoptsTheRingsMode(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 1, caching)
		cfg := config(r, 1, addr(0))
		cfg.Mode = node.Store
		wantError(t, errOf(node.Start(t.Context(), cfg)), node.ErrConfig, "not in store mode")
		if !startNode(t, config(r, 1, addr(0))).Client().Cache() {
			t.Fatal("the joiner is no cache")
		}
	})
}

func TestF22MemoryStaysFlatAndIsUsedAgain(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3, small)
		c := r.Client()
		// Each round takes half of the limit, with values of a new size, and goes in another way.
		for round, size := range []int{500, 9000, 200, 2000, 40_000, 700} {
			pairs := numbered(round<<20, smallMemory/2/(size+40), size)
			succeeded(t, c.PutMany(t.Context(), pairs), nil)
			succeeded(t, c.PutMany(t.Context(), pairs, dht.TTL(time.Second)), nil)
			if round%2 == 0 {
				must(t, errOf(c.DeleteAll(t.Context(), "")))
			}
			await(t, 5*time.Second, "the memory to come back", func() bool { return wantWithinLimits(t, r) < smallMemory/5 })
		}
	})
}

func TestFullStoreBuildsOnlySoManyHugeValuesAtATime(t *testing.T) {
	virtual(t, func(t *testing.T) {
		c, began := start(t, 1, small).Client(), time.Now()
		for range 12 {
			wantError(t, c.Do(t.Context(), dht.Op{Kind: dht.OpSetRange, Key: "k", Value: []byte("x"), N: 15 << 20}).Err, dht.ErrFull)
		}
		if took := time.Since(began); took < 20*time.Millisecond {
			t.Errorf("180 MiB were built and refused in %v, with no pause for other work", took)
		}
	})
}
