package dht_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

// watching returns a function that checks a watch's next state, which must come within a time.
func watching(t *testing.T, c *dht.Client, key string) (wantNext func(value string, within time.Duration)) {
	next, stop := iter.Pull2(c.Watch(t.Context(), key))
	t.Cleanup(stop)
	return func(value string, within time.Duration) {
		t.Helper()
		began := time.Now()
		change, err, _ := next()
		if took := time.Since(began); err != nil || string(change.Value) != value || change.Present != (value != "") || took > within {
			t.Fatalf("saw %+v, %v after %v; want %q", change, err, took, value)
		}
	}
}

func putAfter(t *testing.T, d time.Duration, c *dht.Client, key, value string, opts ...dht.Option) {
	var writer sync.WaitGroup
	t.Cleanup(writer.Wait)
	writer.Go(func() {
		time.Sleep(d)
		if _, err := c.Put(context.WithoutCancel(t.Context()), key, []byte(value), opts...); err != nil {
			t.Error(err)
		}
	})
}

func TestWatch(t *testing.T) {
	bothClients(t, func(t *testing.T, _ *nodetest.Ring, c *dht.Client) {
		const soon = 50 * time.Millisecond
		wantNext := watching(t, c, "k")
		wantNext("", soon)
		putAfter(t, 7*time.Second, c, "k", "late", dht.TTL(500*time.Millisecond))
		wantNext("late", 7*time.Second+soon)
		wantNext("", time.Second)

		for i := range 5 { // a slow watcher
			put(t, c, "k", fmt.Sprint(i))
		}
		wantNext("4", soon)
	})
}

func TestF26WatchCarriesOnThroughJoinsAndFailures(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 5)
		key := keyWhere(t, r, servedBy(1))
		wantNext := watching(t, r.Node(0).Client(), key)
		wantNext("", time.Second)
		for i, fault := range []func(){r.Node(1).Kill, func() { r.Add(2) }, func() { r.Pause(r.Holders(key)[0]) }} {
			if i == 2 && r.Holders(key)[0] == 0 {
				break // it would pause the watcher too
			}
			var watcher sync.WaitGroup
			watcher.Go(func() { wantNext(fmt.Sprint(i), 5*time.Second) })
			time.Sleep(100 * time.Millisecond)
			fault()
			time.Sleep(2 * time.Second)
			put(t, r.Node(0).Client(), key, fmt.Sprint(i))
			watcher.Wait()
		}
	})
}

func TestLockExcludesAndIsRenewed(t *testing.T) {
	bothClients(t, func(t *testing.T, _ *nodetest.Ring, c *dht.Client) {
		var holders sync.WaitGroup
		var mu sync.Mutex // which no holder should ever find locked
		var token uint64
		for range 3 {
			holders.Go(func() {
				lock, err := c.Lock(t.Context(), "l", 400*time.Millisecond)
				if err != nil || !mu.TryLock() {
					t.Errorf("two holders, or %v", err)
					return
				}
				time.Sleep(time.Second)
				_, err = c.TryLock(t.Context(), "l", time.Second)
				if !errors.Is(err, dht.ErrConflict) || lock.Token() <= token || lock.Context().Err() != nil {
					t.Errorf("token %d after %d; context: %v; a rival: %v", lock.Token(), token, lock.Context().Err(), err)
				}
				token = lock.Token()
				mu.Unlock()
				if err := lock.Unlock(t.Context()); err != nil || lock.Context().Err() == nil {
					t.Errorf("unlock: %v; context: %v", err, lock.Context().Err())
				}
			})
		}
		holders.Wait()
	})
}

func TestLockIsLostBeforeAnotherCanTakeIt(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 3)
		first, err := r.Client().Lock(t.Context(), "l", 2*time.Second)
		if err != nil {
			t.Fatal(err)
		}
		for i := range 3 {
			r.Cut(nodetest.Clients, i)
		}
		second, err := r.Node(0).Client().Lock(t.Context(), "l", 10*time.Second)
		if err != nil || second.Token() <= first.Token() || !errors.Is(context.Cause(first.Context()), dht.ErrLockLost) {
			t.Fatalf("second holder: %v; first: %v", err, context.Cause(first.Context()))
		}
		r.Heal()
		if err := first.Unlock(t.Context()); !errors.Is(err, dht.ErrLockLost) {
			t.Fatalf("unlocking a lost lock: %v", err)
		}

		r.Kill(max(r.Holders("l")[0], 1)) // its primary, unless that is the holder's own node
		time.Sleep(12 * time.Second)
		if err := second.Unlock(t.Context()); err != nil {
			t.Fatalf("the lock did not outlast a failover: %v", err)
		}
	})
}

func TestCacheRefusesLocks(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 1, nodetest.Configure(func(_ int, cfg *node.Config) { cfg.Mode = node.Cache }))
		wantError(t, errOf(r.Client().Lock(t.Context(), "l", time.Second)), dht.ErrInvalid, "cache mode")
	})
}

func TestLockTooShortForTheNetworkIsRefused(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 3)
		put(t, r.Client(), "l", "", dht.TTL(time.Millisecond)) // so that the route is known
		r.Net().SetDelay(15 * time.Millisecond)
		wantError(t, errOf(r.Client().Lock(t.Context(), "l", dht.MinLockLifetime)), dht.ErrUnavailable, "longer")
	})
}

func TestWatchOfALongValue(t *testing.T) {
	bothClients(t, func(t *testing.T, r *nodetest.Ring, c *dht.Client) {
		long := strings.Repeat("x", 100<<10)
		wantNext := watching(t, c, "k")
		wantNext("", time.Second)
		putAfter(t, time.Second, c, "k", long+"1")
		wantNext(long+"1", 2*time.Second)

		before := reads(t, r)
		putAfter(t, 5*time.Second, c, "k", long+"2")
		wantNext(long+"2", 6*time.Second)
		if n := reads(t, r) - before; n > 10 {
			t.Errorf("waiting for one change took %d reads", n)
		}
	})
}
