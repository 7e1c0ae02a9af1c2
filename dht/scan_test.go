package dht_test

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func fillKeys(t *testing.T, c *dht.Client, n, size int) map[string]string {
	t.Helper()
	values := map[string]string{}
	for i := range n {
		key := fmt.Sprint("key-", i)
		values[key] = key + strings.Repeat(".", size)
		put(t, c, key, values[key])
	}
	return values
}

// gather adds a scan's keys to got, each of which must be new, and calls after with their count.
func gather(t *testing.T, got map[string]string, scan iter.Seq2[dht.Entry, error], after func(int)) {
	t.Helper()
	for entry, err := range scan {
		if _, again := got[entry.Key]; again || err != nil {
			t.Fatalf("scan: key %q, seen before: %v, error: %v", entry.Key, again, err)
		}
		got[entry.Key] = string(entry.Value)
		if after != nil {
			after(len(got))
		}
	}
}

func wantKeys(t *testing.T, got, want map[string]string) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("the scan's %d keys and values are not the ring's %d", len(got), len(want))
	}
}

func TestScanAndItsParts(t *testing.T) {
	bothClients(t, func(t *testing.T, _ *nodetest.Ring, c *dht.Client) {
		want := fillKeys(t, c, 100, 0)
		want[""], want["large"] = "", strings.Repeat("x", protocol.PageBytes+1)
		put(t, c, "", "")
		put(t, c, "large", want["large"])
		put(t, c, "expired", "v", dht.ExpiresAt(time.Now().Add(-time.Second)))

		got := map[string]string{}
		gather(t, got, c.Scan(t.Context(), dht.Query{}), nil)
		wantKeys(t, got, want)

		cut := ring.HashString("key-7")
		for _, arcs := range [][]ring.Arc{ring.Arc{}.Divide(7), {{From: cut, To: cut}}, {{From: cut - 1, To: cut}, {From: cut, To: cut - 1}}} {
			clear(got)
			for _, arc := range arcs {
				gather(t, got, c.ScanArc(t.Context(), arc), nil)
			}
			wantKeys(t, got, want)
		}
		for range c.Scan(t.Context(), dht.Query{}) {
			break
		}
	})
}

func TestScanPagesThroughOneArc(t *testing.T) {
	virtual(t, func(t *testing.T) {
		c := nodetest.Start(t, 1, nodetest.Configure(func(_ int, cfg *node.Config) { cfg.Positions = 1 })).Client()
		want, got := fillKeys(t, c, 40, protocol.PageBytes/8), map[string]string{}
		gather(t, got, c.Scan(t.Context(), dht.Query{}), nil)
		wantKeys(t, got, want)
	})
}

func TestScanPageHoldsAboutOneMiB(t *testing.T) {
	virtual(t, func(t *testing.T) {
		c := nodetest.Start(t, 1).Client()
		want, got := fillKeys(t, c, 20, 200<<10), map[string]string{}
		for q, more := (dht.Query{}), true; more; more = q.Cursor != 0 {
			entries, next, err := c.ScanPage(t.Context(), q, 1000)
			if q.Cursor = next; err != nil || len(entries) > 6 {
				t.Fatalf("%d values of 200 KiB in one page, and %v", len(entries), err)
			}
			for _, entry := range entries {
				got[entry.Key] = string(entry.Value)
			}
		}
		wantKeys(t, got, want)
	})
}

func TestScanThroughJoinsAndFailures(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 3)
		c := r.Client()
		want, got := fillKeys(t, c, 300, 0), map[string]string{}
		gather(t, got, c.Scan(t.Context(), dht.Query{}), func(n int) {
			switch n {
			case 50:
				r.Add(1)
			case 120:
				r.Settle()
				r.Kill(0)
			case 220:
				r.Stop(1)
			}
		})
		wantKeys(t, got, want)
	})
}

func TestScanOfALostArcFails(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 3, nodetest.Configure(func(_ int, cfg *node.Config) { cfg.Replicas = 1 }))
		c := r.Client()
		r.Kill(2)
		var last error
		for _, last = range c.Scan(t.Context(), dht.Query{}) {
		}
		wantError(t, last, dht.ErrUnavailable, "scanning from point")
	})
}

func TestExpiresAt(t *testing.T) {
	virtual(t, func(t *testing.T) {
		c := nodetest.Start(t, 1).Client()
		at := time.Now().Add(time.Minute).Truncate(time.Millisecond)
		put(t, c, "k", "v", dht.ExpiresAt(at))
		for entry := range c.Scan(t.Context(), dht.Query{}) {
			if item := wantValue(t, c, "k", "v"); !item.ExpiresAt.Equal(at) || !entry.ExpiresAt.Equal(at) || entry.Version != item.Version {
				t.Fatalf("got %+v and scanned %+v; want expiry at %v", item, entry, at)
			}
		}
		time.Sleep(time.Minute)
		wantError(t, errOf(c.Get(t.Context(), "k")), dht.ErrNotFound)

		put(t, c, "k", "v", dht.ExpiresAt(time.Time{}))
		wantValue(t, c, "k", "v")
		for _, past := range []time.Time{time.Unix(0, 0), time.Unix(-5, 0)} {
			put(t, c, "k", "v", dht.ExpiresAt(past))
			wantError(t, errOf(c.Get(t.Context(), "k")), dht.ErrNotFound)
		}
		wantError(t, errOf(c.Put(t.Context(), "k", nil, dht.ExpiresAt(at), dht.TTL(time.Hour))), dht.ErrInvalid, "either")
		wantError(t, errOf(c.Put(t.Context(), "k", nil, dht.ExpiresAt(at.AddDate(9000, 0, 0)))), dht.ErrInvalid, "10000")
		wantError(t, c.Delete(t.Context(), "k", dht.ExpiresAt(at)), dht.ErrInvalid)
	})
}

func TestScanByPrefixResumesFromItsCursor(t *testing.T) {
	bothClients(t, func(t *testing.T, r *nodetest.Ring, c *dht.Client) {
		var pairs []dht.Pair
		for i := range 300 {
			pairs = append(pairs, dht.Pair{Key: fmt.Sprint("ab"[i%2:][:1], i), Value: []byte("v")})
		}
		for _, result := range c.PutMany(t.Context(), pairs) {
			if result.Err != nil {
				t.Fatal(result.Err)
			}
		}
		var stepwise, paged []string
		q := dht.Query{Prefix: "a", KeysOnly: true}
		for more := true; more; {
			more = false
			for entry, err := range r.Node(len(stepwise)%3).Client().Scan(t.Context(), q) {
				if err != nil || entry.Key[0] != 'a' || len(entry.Value) > 0 {
					t.Fatalf("got %+v, %v", entry, err)
				}
				if stepwise, q.Cursor = append(stepwise, entry.Key), entry.Cursor; len(stepwise)%7 == 0 {
					more = true
					break
				}
			}
		}
		pages := 0
		for q.Cursor = 0; pages == 0 || q.Cursor != 0; pages++ {
			entries, next, err := c.ScanPage(t.Context(), q, 20)
			if q.Cursor = next; err != nil {
				t.Fatal(err)
			}
			for _, entry := range entries {
				paged = append(paged, entry.Key)
			}
		}
		if len(stepwise) != 150 || !slices.Equal(stepwise, paged) || pages < 15 || pages > 16 {
			t.Fatalf("%d keys by entries' cursors, and %d in %d pages", len(stepwise), len(paged), pages)
		}

		deleted, err := c.DeleteAll(t.Context(), "b")
		left, countErr := c.Count(t.Context())
		if deleted != 150 || left != 150 || err != nil || countErr != nil {
			t.Fatalf("deleted %d (%v), and counted %d (%v)", deleted, err, left, countErr)
		}
	})
}
