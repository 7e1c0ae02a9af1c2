package dht_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func with(opts ...dht.Option) []dht.Option { return opts }

func TestEachOperation(t *testing.T) {
	const absent = "(absent)"
	hour, day := dht.TTL(time.Hour), dht.TTL(24*time.Hour)
	cases := []struct {
		before   string
		mortal   bool // for an hour
		op       dht.Op
		err      error
		value    string
		n        int64
		after    string
		lifetime time.Duration
	}{
		{before: "abc", op: dht.Op{Kind: dht.OpStat}, n: 3, after: "abc"},
		{before: absent, op: dht.Op{Kind: dht.OpStat}, err: dht.ErrNotFound, after: absent},
		{before: "abc", op: dht.Op{Options: with(dht.IfAtMost(2))}, err: dht.ErrLongValue, n: 3, after: "abc"},
		{before: "abc", op: dht.Op{Kind: dht.OpDelete, Options: with(dht.IfAtMost(2))}, err: dht.ErrLongValue, n: 3, after: "abc"},
		{before: "abc", op: dht.Op{Options: with(dht.IfAtMost(3))}, value: "abc", after: "abc"},

		{before: "a", op: dht.Op{Kind: dht.OpPut}},
		{before: absent, op: dht.Op{Kind: dht.OpPut}},
		{before: "a", mortal: true, op: dht.Op{Kind: dht.OpPut, Value: []byte("b"), Options: with(dht.Previous())}, value: "a", after: "b"},
		{before: "a", mortal: true, op: dht.Op{Kind: dht.OpPut, Value: []byte("b"), Options: with(dht.KeepLifetime())}, after: "b", lifetime: time.Hour},
		{before: "a", op: dht.Op{Kind: dht.OpPut, Options: with(dht.IfAbsent(), dht.Previous())}, err: dht.ErrConflict, value: "a", after: "a"},
		{before: absent, op: dht.Op{Kind: dht.OpPut, Options: with(dht.IfPresent())}, err: dht.ErrConflict, after: absent},
		{before: absent, op: dht.Op{Kind: dht.OpPut, Options: with(dht.IfValue(nil))}, err: dht.ErrConflict, after: absent},
		{before: "", op: dht.Op{Kind: dht.OpPut, Value: []byte("b"), Options: with(dht.IfValue(nil))}, after: "b"},
		{before: "a", op: dht.Op{Kind: dht.OpDelete, Options: with(dht.IfValue([]byte("b")))}, err: dht.ErrConflict, after: "a"},
		{before: "a", op: dht.Op{Kind: dht.OpDelete, Options: with(dht.IfValue([]byte("a")), dht.Previous())}, value: "a", after: absent},
		{before: "a", op: dht.Op{Kind: dht.OpPut, Options: with(dht.KeepLifetime(), hour)}, err: dht.ErrInvalid, after: "a"},

		{before: absent, op: dht.Op{Kind: dht.OpExpire, Options: with(day)}, err: dht.ErrNotFound, after: absent},
		{before: "a", mortal: true, op: dht.Op{Kind: dht.OpExpire}, after: "a"},
		{before: "a", op: dht.Op{Kind: dht.OpExpire, Options: with(dht.ExpiresAt(time.Unix(1, 0)))}, after: absent},
		{before: "a", op: dht.Op{Kind: dht.OpExpire, Options: with(day, dht.IfLater())}, err: dht.ErrConflict, after: "a"},
		{before: "a", op: dht.Op{Kind: dht.OpExpire, Options: with(day, dht.IfSooner())}, after: "a", lifetime: 24 * time.Hour},
		{before: "a", op: dht.Op{Kind: dht.OpExpire, Options: with(day, dht.IfSooner(), dht.IfLifetime())}, err: dht.ErrConflict, after: "a"},
		{before: "a", mortal: true, op: dht.Op{Kind: dht.OpExpire, Options: with(day, dht.IfLater())}, after: "a", lifetime: 24 * time.Hour},
		{before: "a", mortal: true, op: dht.Op{Kind: dht.OpExpire, Options: with(day, dht.IfNoLifetime())}, err: dht.ErrConflict, after: "a", lifetime: time.Hour},

		{before: absent, op: dht.Op{Kind: dht.OpIncr, N: -5}, n: -5, after: "-5"},
		{before: "41", mortal: true, op: dht.Op{Kind: dht.OpIncr, N: 1}, n: 42, after: "42", lifetime: time.Hour},
		{before: "", op: dht.Op{Kind: dht.OpIncr}, err: dht.ErrNotNumber},
		{before: "007", op: dht.Op{Kind: dht.OpIncr}, err: dht.ErrNotNumber, after: "007"},
		{before: "+7", op: dht.Op{Kind: dht.OpIncr}, err: dht.ErrNotNumber, after: "+7"},
		{before: "1", op: dht.Op{Kind: dht.OpIncr, N: math.MaxInt64}, err: dht.ErrOverflow, after: "1"},
		{before: "-1", op: dht.Op{Kind: dht.OpIncr, N: math.MinInt64}, err: dht.ErrOverflow, after: "-1"},
		{before: "1", op: dht.Op{Kind: dht.OpIncr, Options: with(hour)}, err: dht.ErrInvalid, after: "1"},

		{before: "10.5", op: dht.Op{Kind: dht.OpIncrFloat, Value: []byte("0.1")}, value: "10.6", after: "10.6"},
		{before: "5.0e3", op: dht.Op{Kind: dht.OpIncrFloat, Value: []byte("0x10")}, value: "5016", after: "5016"},
		{before: "1", op: dht.Op{Kind: dht.OpIncrFloat, Value: []byte("1e999999999")}, err: dht.ErrNotNumber, after: "1"},
		{before: "1", op: dht.Op{Kind: dht.OpIncrFloat, Value: []byte("-Infinity")}, err: dht.ErrOverflow, after: "1"},

		{before: absent, op: dht.Op{Kind: dht.OpAppend}},
		{before: "ab", mortal: true, op: dht.Op{Kind: dht.OpAppend, Value: []byte("c")}, n: 3, after: "abc", lifetime: time.Hour},
		{before: "abc", op: dht.Op{Kind: dht.OpSetRange, N: 1, Value: []byte("X")}, n: 3, after: "aXc"},
		{before: absent, op: dht.Op{Kind: dht.OpSetRange, N: 2, Value: []byte("X")}, n: 3, after: "\x00\x00X"},
		{before: absent, op: dht.Op{Kind: dht.OpSetRange, N: 2}, after: absent},
		{before: "a", op: dht.Op{Kind: dht.OpSetRange, N: math.MaxInt64, Value: []byte("X")}, err: dht.ErrTooLarge, after: "a"},
		{before: "a", op: dht.Op{Kind: 99}, err: dht.ErrInvalid, after: "a"},
	}
	bothClients(t, func(t *testing.T, _ *nodetest.Ring, c *dht.Client) {
		for i, want := range cases {
			want.op.Key = fmt.Sprint("key-", i)
			if want.mortal {
				put(t, c, want.op.Key, want.before, hour)
			} else if want.before != absent {
				put(t, c, want.op.Key, want.before)
			}
			got := c.Do(t.Context(), want.op)
			if !errors.Is(got.Err, want.err) || string(got.Value) != want.value || got.N != want.n {
				t.Errorf("case %d: %v of %q gave %q, %d, %v", i, want.op.Kind, want.before, got.Value, got.N, got.Err)
			}
			if got.Err == nil && got.Found != (want.before != absent) {
				t.Errorf("case %d: %v of %q says that found is %v", i, want.op.Kind, want.before, got.Found)
			}
			item, err := c.Get(t.Context(), want.op.Key)
			if errors.Is(err, dht.ErrNotFound) {
				item.Value = []byte(absent)
			}
			if left := max(time.Until(item.ExpiresAt), 0).Round(time.Minute); string(item.Value) != want.after || left != want.lifetime {
				t.Errorf("case %d: %v of %q left %q for %v", i, want.op.Kind, want.before, item.Value, left)
			}
		}
	})
}

func TestConcurrentIncrementsAllCount(t *testing.T) {
	bothClients(t, func(t *testing.T, _ *nodetest.Ring, c *dht.Client) {
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() {
				for range 10 {
					if _, err := c.Incr(t.Context(), "n", 1); err != nil {
						t.Error(err)
					}
				}
			})
		}
		callers.Wait()
		wantValue(t, c, "n", "200")
	})
}

func randomOps(rng *rand.Rand, n, keys int) []dht.Op {
	ops := make([]dht.Op, n)
	for i := range ops {
		op := dht.Op{Kind: dht.Kind(rng.IntN(int(dht.OpSetRange) + 1)), Key: fmt.Sprint(rng.IntN(keys)), N: rng.Int64N(3)}
		if op.Value = fmt.Append(nil, rng.IntN(10)); rng.IntN(150) == 0 {
			op.Value = []byte(strings.Repeat("x", 600<<10))
		}
		op.Options = [][]dht.Option{nil, nil, nil, with(dht.IfAbsent()), with(dht.Previous()), with(dht.IfValue([]byte("1")))}[rng.IntN(6)]
		ops[i] = op
	}
	return ops
}

// The same operations go singly to one set of keys and as batches to another.
func TestBatchGivesTheResultsOfItsOperationsInOrder(t *testing.T) {
	bothClients(t, func(t *testing.T, r *nodetest.Ring, c *dht.Client) {
		rng := rand.New(rand.NewPCG(1, 2))
		for round, size := range []int{0, 1, 40, 300, 2, 300, 1100} {
			if round == 5 { // the client's routes are now out of date
				r.Add(1)
			}
			ops := randomOps(rng, size, 1+size/10)
			for i, got := range c.Batch(t.Context(), ops) {
				ops[i].Key = "singly " + ops[i].Key
				want := c.Do(t.Context(), ops[i])
				if fmt.Sprint(got.Err) != fmt.Sprint(want.Err) || string(got.Value) != string(want.Value) || got.N != want.N || got.Found != want.Found {
					t.Fatalf("round %d, %v %d: got %.20q, %d, %v; want %.20q, %d, %v", round, ops[i].Kind, i, got.Value, got.N, got.Err, want.Value, want.N, want.Err)
				}
			}
		}
	})
}

func TestBatchesKeepTheirOrderThroughAFailover(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 3)
		r.Net().SetDelay(10 * time.Millisecond)
		c := r.Client()
		ops := make([]dht.Op, 60)
		for i := range ops {
			ops[i] = dht.Op{Kind: dht.OpIncr, Key: fmt.Sprint(i % 20), N: 1}
		}
		killed := time.AfterFunc(305*time.Millisecond, r.Node(1).Kill)
		defer killed.Stop()
		last, unknown := map[string]int64{}, map[string]int64{}
		for range 30 {
			for i, got := range c.Batch(t.Context(), ops) {
				switch key := ops[i].Key; {
				case errors.Is(got.Err, dht.ErrUnknownOutcome):
					unknown[key]++
				case got.Err != nil || got.N <= last[key] || got.N > last[key]+1+unknown[key]:
					t.Fatalf("key %s went from %d to %d, %v, with %d unknown", key, last[key], got.N, got.Err, unknown[key])
				default:
					last[key], unknown[key] = got.N, 0
				}
			}
		}
		if len(r.Running()) != 2 {
			t.Fatal("the batches ended before the kill")
		}
	})
}

func TestGetManyAndPutMany(t *testing.T) {
	bothClients(t, func(t *testing.T, _ *nodetest.Ring, c *dht.Client) {
		put(t, c, "b", "old")
		puts := c.PutMany(t.Context(), []dht.Pair{{Key: "a", Value: []byte("1")}, {Key: "b"}}, dht.IfAbsent())
		got := c.GetMany(t.Context(), "a", "b", "c")
		wantError(t, puts[1].Err, dht.ErrConflict)
		wantError(t, got[2].Err, dht.ErrNotFound)
		if string(got[0].Value) != "1" || got[0].Version != puts[0].Version || string(got[1].Value) != "old" {
			t.Fatalf("put %v, and got %v", puts, got)
		}
	})
}

func TestLosingABackupGivesABatchNoError(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 3)
		c, key := r.Client(), keyWhere(t, r, servedBy(0))
		put(t, c, key, "0")
		r.Kill(1)
		write := dht.Op{Kind: dht.OpPut, Key: key, Value: []byte("1")}
		results := c.Batch(t.Context(), []dht.Op{write, {Kind: dht.OpPut, Key: key, Options: with(dht.IfAbsent())}, write})
		if results[0].Err != nil || !errors.Is(results[1].Err, dht.ErrConflict) || results[2].Err != nil {
			t.Fatalf("got %v", results)
		}
	})
}

func TestBatchWaitsOnceForAnUnavailableKey(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 1)
		c := r.Client()
		r.Kill(0)
		began := time.Now()
		for _, result := range c.Batch(t.Context(), slices.Repeat([]dht.Op{{Kind: dht.OpGet}, {Kind: dht.OpPut}}, 10)) {
			wantError(t, result.Err, dht.ErrUnavailable)
		}
		if took := time.Since(began); took > 2*dht.DefaultTimeout {
			t.Fatalf("it took %v", took)
		}
	})
}

func TestFirstBatchesOfAClientSearchOnlyForTheirArcs(t *testing.T) {
	virtual(t, func(t *testing.T) {
		const callers, size = 8, 500
		r := nodetest.Start(t, 3)
		c := r.Client()
		var batches sync.WaitGroup
		for caller := range callers {
			keys := make([]string, size)
			for i := range keys {
				keys[i] = fmt.Sprint(caller, " ", i)
			}
			batches.Go(func() {
				if err := c.GetMany(t.Context(), keys...)[0].Err; !errors.Is(err, dht.ErrNotFound) {
					t.Error(err)
				}
			})
		}
		batches.Wait()
		if asked := reads(t, r); asked > callers*size+400 {
			t.Errorf("the nodes were asked %d times for %d keys", asked, callers*size)
		}
	})
}

// reads returns how many reads the nodes have been sent.
func reads(t *testing.T, r *nodetest.Ring) (n uint64) {
	t.Helper()
	for _, i := range r.Running() {
		status, err := r.Node(i).Client().Status(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		n += status.Counters.Reads
	}
	return n
}

func TestCallThatIsCutShortOnAHealthyRingAdvisesNoRecovery(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 3)
		r.Net().SetDelay(20 * time.Millisecond)
		c := r.Client()
		for range 2 { // before the client knows the route, and after
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			_, err := c.Get(ctx, "k")
			if cancel(); !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, dht.ErrUnavailable) || strings.Contains(err.Error(), "recover") {
				t.Errorf("got %v", err)
			}
			put(t, c, "k", "v")
		}
	})
}
