package dht_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func TestPutGetDelete(t *testing.T) {
	bothClients(t, func(t *testing.T, r *nodetest.Ring, c *dht.Client) {
		for primary := range 3 {
			key := keyWhere(t, r, servedBy(primary))
			wantError(t, errOf(c.Get(t.Context(), key)), dht.ErrNotFound)
			version := put(t, c, key, "one")
			if item := wantValue(t, r.Node(1).Client(), key, "one"); item.Version != version || !item.ExpiresAt.IsZero() {
				t.Fatalf("got %+v, want version %d and no expiry", item, version)
			}
			wantError(t, c.Delete(t.Context(), key), nil)
			wantError(t, c.Delete(t.Context(), key), dht.ErrNotFound)
			wantError(t, errOf(c.Get(t.Context(), key)), dht.ErrNotFound)
		}
	})
}

func TestValuesShareNoMemoryWithTheRing(t *testing.T) {
	bothClients(t, func(t *testing.T, r *nodetest.Ring, c *dht.Client) {
		key, value := keyWhere(t, r, servedBy(0)), []byte("kept")
		if _, err := c.Put(t.Context(), key, value); err != nil {
			t.Fatal(err)
		}
		clear(value)
		clear(wantValue(t, c, key, "kept").Value)
		item := wantValue(t, c, key, "kept")
		put(t, c, key, "next")
		if wantValue(t, c, key, "next"); string(item.Value) != "kept" {
			t.Fatalf("an earlier result changed to %q", item.Value)
		}
	})
}

func TestEmptyAndBinaryKeysAndValues(t *testing.T) {
	bothClients(t, func(t *testing.T, r *nodetest.Ring, c *dht.Client) {
		pairs := map[string]string{"": "of the empty key", "empty": "", "\x00": "\x00", "\x00\x00": "\xff\xfe\r\n", "\xc3\x28": "é"}
		for key, value := range pairs {
			put(t, c, key, value)
		}
		r.Stop(1, 2)
		for key, value := range pairs {
			wantValue(t, c, key, value)
		}
	})
}

func TestConditions(t *testing.T) {
	bothClients(t, func(t *testing.T, _ *nodetest.Ring, c *dht.Client) {
		ctx := t.Context()
		wantError(t, errOf(c.Put(ctx, "k", nil, dht.IfVersion(0))), dht.ErrConflict)
		wantError(t, c.Delete(ctx, "k", dht.IfVersion(1)), dht.ErrConflict)
		first := put(t, c, "k", "first", dht.IfAbsent())
		wantError(t, errOf(c.Put(ctx, "k", nil, dht.IfAbsent())), dht.ErrConflict)
		second := put(t, c, "k", "second", dht.IfVersion(first))
		wantError(t, errOf(c.Put(ctx, "k", nil, dht.IfVersion(first))), dht.ErrConflict)
		wantError(t, c.Delete(ctx, "k", dht.IfVersion(first)), dht.ErrConflict)
		wantValue(t, c, "k", "second")
		wantError(t, c.Delete(ctx, "k", dht.IfVersion(second)), nil)
		wantError(t, errOf(c.Put(ctx, "k", nil, dht.IfVersion(second))), dht.ErrConflict)
		put(t, c, "k", "third", dht.IfAbsent())
	})
}

func TestRefusedCallsChangeNothing(t *testing.T) {
	bothClients(t, func(t *testing.T, _ *nodetest.Ring, c *dht.Client) {
		ctx, longKey := t.Context(), strings.Repeat("k", dht.MaxKeySize+1)
		version := put(t, c, "k", "v")
		wantError(t, errOf(c.Put(ctx, "k", nil, dht.TTL(0))), dht.ErrInvalid)
		wantError(t, errOf(c.Put(ctx, "k", nil, dht.TTL(-time.Second))), dht.ErrInvalid)
		wantError(t, errOf(c.Put(ctx, "k", nil, dht.IfAbsent(), dht.IfVersion(version))), dht.ErrInvalid)
		wantError(t, c.Delete(ctx, "k", dht.IfAbsent()), dht.ErrInvalid)
		wantError(t, c.Delete(ctx, "k", dht.TTL(time.Second)), dht.ErrInvalid)
		wantError(t, errOf(c.Put(ctx, "k", make([]byte, dht.MaxValueSize+1))), dht.ErrTooLarge, "16 MiB")
		wantError(t, errOf(c.Put(ctx, longKey, nil)), dht.ErrTooLarge, "64 KiB")
		wantError(t, errOf(c.Get(ctx, longKey)), dht.ErrTooLarge, "64 KiB")
		wantError(t, errOf(c.Lookup(ctx, longKey)), dht.ErrTooLarge, "64 KiB")
		wantError(t, c.Delete(ctx, longKey), dht.ErrTooLarge, "64 KiB")

		ended, cancel := context.WithCancel(ctx)
		cancel()
		err := c.Delete(ended, "k")
		if wantError(t, err, dht.ErrUnavailable); !errors.Is(err, context.Canceled) {
			t.Fatalf("%v does not wrap the context's error", err)
		}
		if item := wantValue(t, c, "k", "v"); item.Version != version {
			t.Fatalf("the version went from %d to %d", version, item.Version)
		}
	})
}

func TestLifetimes(t *testing.T) {
	bothClients(t, func(t *testing.T, r *nodetest.Ring, c *dht.Client) {
		moved := keyWhere(t, r, servedBy(1))
		due := time.Now().Add(3 * time.Second)
		put(t, c, moved, "v", dht.TTL(3*time.Second))
		put(t, c, "cleared", "v", dht.TTL(3*time.Second))
		put(t, c, "cleared", "for good")
		r.Stop(1)
		wantValue(t, c, moved, "v")

		time.Sleep(time.Until(due) - 10*time.Millisecond)
		if item := wantValue(t, c, moved, "v"); item.ExpiresAt.Sub(due).Abs() > 10*time.Millisecond {
			t.Fatalf("it expires at %v, want %v", item.ExpiresAt, due)
		}
		time.Sleep(20 * time.Millisecond)
		wantError(t, errOf(c.Get(t.Context(), moved)), dht.ErrNotFound)
		put(t, c, moved, "again", dht.IfAbsent())
		if item := wantValue(t, c, "cleared", "for good"); !item.ExpiresAt.IsZero() {
			t.Fatalf("an overwrite left the expiry %v", item.ExpiresAt)
		}
	})
}

func TestVersionsRiseAcrossDeletesFailoversAndMoves(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 4)
		var last uint64
		for _, change := range []func(){
			func() {},
			func() { r.Kill(r.Holders("k")[0]) },
			func() { r.Add(2) },
			func() { r.Stop(r.Holders("k")...) },
		} {
			change()
			r.Settle()
			c := r.Dial(dht.Config{}) // an earlier client may know none of the nodes that are left
			wantError(t, errOf(c.Get(t.Context(), "k")), dht.ErrNotFound)
			for range 3 {
				version := put(t, c, "k", "v")
				if version <= last {
					t.Fatalf("version %d came after %d", version, last)
				}
				last = version
			}
			wantError(t, c.Delete(t.Context(), "k"), nil)
		}
	})
}

func TestLargestKeyAndValueAreStoredAndMoved(t *testing.T) {
	virtual(t, func(t *testing.T) {
		random := make([]byte, dht.MaxKeySize+dht.MaxValueSize)
		if _, err := rand.NewChaCha8([32]byte{1}).Read(random); err != nil {
			t.Fatal(err)
		}
		key, value := string(random[:dht.MaxKeySize]), string(random[dht.MaxKeySize:])
		r := nodetest.Start(t, 1, nodetest.Configure(func(_ int, cfg *node.Config) { cfg.Replicas = 2 }))
		version := put(t, r.Client(), key, value, dht.TTL(time.Hour))
		r.Add(1)
		r.Settle()
		r.Stop(0)
		if item := wantValue(t, r.Dial(dht.Config{}), key, value); item.Version != version {
			t.Fatalf("the move changed the version from %d to %d", version, item.Version)
		}
	})
}

func TestLocalReadAllocatesOnlyItsValue(t *testing.T) {
	if raceDetector {
		t.Skip("under the race detector, sync.Pool drops items at random")
	}
	c, ctx := nodetest.Start(t, 1).Node(0).Client(), t.Context()
	put(t, c, "k", "value")
	allocs := testing.AllocsPerRun(10_000, func() {
		if _, err := c.Get(ctx, "k"); err != nil {
			t.Fatal(err)
		}
	})
	if allocs > 1 {
		t.Fatalf("a local read makes %v allocations, want 1", allocs)
	}
}
