package history_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

// A faulty store is a ring with a bug.
type faulty struct {
	history.Ring
	// beforeCall and beforeLock may be nil.
	beforeCall func(ctx context.Context, ring history.Ring, req *history.Request)
	beforeLock func(ctx context.Context, ring history.Ring, key string)
}

func (f faulty) Call(ctx context.Context, req history.Request) (dht.Item, error) {
	if f.beforeCall != nil {
		f.beforeCall(ctx, f.Ring, &req)
	}
	return f.Ring.Call(ctx, req)
}

func (f faulty) TryLock(ctx context.Context, key string, lifetime time.Duration) (*dht.Lock, error) {
	if f.beforeLock != nil {
		f.beforeLock(ctx, f.Ring, key)
	}
	return f.Ring.TryLock(ctx, key, lifetime)
}

// check makes random calls on eight keys of a new ring, through the store, and checks them.
func check(t *testing.T, store faulty) history.Result {
	const callers, calls = 4, 400
	store.Client = nodetest.Start(t, 1).Node(0).Client()
	r := history.NewRecorder()
	var group sync.WaitGroup
	for number := range callers {
		group.Go(func() {
			c, rng := r.NewCaller(store, number, 0), rand.New(rand.NewPCG(uint64(number), 1))
			c.ValueSize = 21
			defer c.Close()
			for range calls {
				key := rng.IntN(8)
				if op, err := c.Random(t.Context(), fmt.Sprint(key), history.RoleOf(key, store)); err != nil {
					t.Errorf("%v: %v", op, err)
					return
				}
				time.Sleep(time.Duration(rng.IntN(40)) * time.Millisecond)
			}
		})
	}
	group.Wait()
	if counts := r.Counts(); counts.Known <= callers*calls || counts.Unknown+counts.Dropped > 0 {
		t.Errorf("want every call answered, and some locks held: %+v", counts)
	}
	return r.Check(time.Minute)
}

func TestRandomCallsOnARing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if result := check(t, faulty{}); result.Err() != nil {
			t.Fatal(result.Err(), result.Ops())
		}
	})
}

func TestFindsBugs(t *testing.T) {
	changing := func(change func(*history.Request)) faulty {
		return faulty{beforeCall: func(_ context.Context, _ history.Ring, req *history.Request) { change(req) }}
	}
	ignoring := func(condition history.Condition) faulty {
		return changing(func(req *history.Request) {
			if req.Condition == condition {
				req.Condition = history.Always
			}
		})
	}
	for name, store := range map[string]faulty{
		"if-value is ignored":   ignoring(history.IfValue),
		"if-present is ignored": ignoring(history.IfPresent),
		"values expire early":   changing(func(req *history.Request) { req.Lifetime /= 2 }),
		"values are cut short":  changing(func(req *history.Request) { req.Data = req.Data[:max(0, len(req.Data)-1)] }),
		"increments happen twice": {beforeCall: func(ctx context.Context, ring history.Ring, req *history.Request) {
			if req.Kind == history.Incr {
				_, _ = ring.Call(ctx, *req) // the second has the same result
			}
		}},
		"locks are stolen": {beforeLock: func(ctx context.Context, ring history.Ring, key string) {
			_ = ring.Delete(ctx, key) // the lock may be free
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if result := check(t, store); result.Verdict != history.NotLinearizable {
					t.Error(result.Verdict)
				}
			})
		})
	}
}

func TestOutcomeOf(t *testing.T) {
	for err, want := range map[error]history.Outcome{
		dht.ErrNotFound: history.NotFound, dht.ErrConflict: history.Conflict, dht.ErrUnknownOutcome: history.Unknown,
		dht.ErrUnavailable: history.Dropped, dht.ErrClosed: history.Dropped,
	} {
		if got := history.OutcomeOf(fmt.Errorf("wrapped: %w", err)); got != want {
			t.Errorf("%v is outcome %d, want %d", err, got, want)
		}
	}
}
