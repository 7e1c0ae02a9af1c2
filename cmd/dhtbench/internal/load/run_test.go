package load

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
)

// A fake is a store in a map. Its hooks run before each call, with the number of calls so far.
type fake struct {
	before func(call int) error
	forget func(call int) bool // whether to lose a write

	mu          sync.Mutex
	values      map[string][]byte
	calls, gets int
}

func (f *fake) enter() (int, error) {
	f.mu.Lock()
	f.calls++
	call := f.calls
	f.mu.Unlock()
	if f.before == nil {
		time.Sleep(time.Millisecond)
		return call, nil
	}
	return call, f.before(call)
}

func (f *fake) Get(ctx context.Context, key string) (dht.Item, error) {
	return f.Call(ctx, history.Request{Op: history.Op{Key: key, Kind: history.Get}})
}

func (f *fake) Put(ctx context.Context, key string, value []byte, _ ...dht.Option) (uint64, error) {
	_, err := f.Call(ctx, history.Request{Op: history.Op{Key: key, Kind: history.Put}, Data: value})
	return 0, err
}

func (f *fake) Incr(ctx context.Context, key string, n int64, _ ...dht.Option) (int64, error) {
	item, err := f.Call(ctx, history.Request{Op: history.Op{Key: key, Kind: []history.Kind{history.Count, history.Incr}[n]}})
	if err == dht.ErrNotFound {
		return 0, nil
	}
	sum, _ := strconv.ParseInt(string(item.Value), 10, 64)
	return sum, err
}

func (f *fake) Batch(ctx context.Context, ops []dht.Op) []dht.Result {
	results := make([]dht.Result, len(ops))
	for i, op := range ops {
		if op.Kind == dht.OpGet {
			results[i].Item, results[i].Err = f.Get(ctx, op.Key)
		} else {
			_, results[i].Err = f.Put(ctx, op.Key, op.Value)
		}
	}
	return results
}

// Call lets no value expire.
func (f *fake) Call(_ context.Context, req history.Request) (dht.Item, error) {
	call, err := f.enter()
	reads := req.Kind == history.Get || req.Kind == history.Count
	if errors.Is(err, dht.ErrUnavailable) || err != nil && reads {
		return dht.Item{}, dht.ErrUnavailable
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.values == nil {
		f.values = make(map[string][]byte)
	}
	old, found := f.values[req.Key]
	value := bytes.Clone(req.Data)
	if req.Kind == history.Incr {
		sum, _ := strconv.Atoi(string(old))
		value = []byte(strconv.Itoa(sum + 1))
	}
	switch {
	case req.Condition == history.IfAbsent && found, req.Condition == history.IfPresent && !found:
		return dht.Item{}, dht.ErrConflict
	case !found && (reads || req.Kind == history.Delete):
		return dht.Item{}, dht.ErrNotFound
	case reads:
		f.gets++
		value = old
	case f.forget != nil && f.forget(call):
	case req.Kind == history.Delete:
		delete(f.values, req.Key)
	default:
		f.values[req.Key] = value
	}
	return dht.Item{Value: value}, err
}

func (*fake) ComparesValues() bool { return false }

func (*fake) Close() error { return nil }

func config(workload Workload) Config {
	return Config{Workload: workload, Keys: 100, ValueSize: 100, Callers: 4, Duration: time.Second, Timeout: time.Second, CheckTimeout: time.Minute}
}

func mustRun(t *testing.T, f *fake, cfg Config) *Report {
	t.Helper()
	report, err := Run(t.Context(), f, cfg, func(Progress) {})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func near(got, want, tolerance float64) bool {
	return got >= want*(1-tolerance) && got <= want*(1+tolerance)
}

func TestWorkloads(t *testing.T) {
	for workload, reads := range map[Workload]float64{"get": 1, "put": 0, "a": 0.5, "b": 0.95, "c": 1} {
		synctest.Test(t, func(t *testing.T) {
			f := new(fake)
			r := mustRun(t, f, config(workload))
			if r.Err() != nil || r.Ops != 4000 || !near(r.OpsPerSec, 4000, 0.002) || !near(r.P99, 1000, 0.002) || r.LongestStall != 1 {
				t.Errorf("%s with 4 callers and calls of 1 ms: %+v (%v)", workload, r, r.Err())
			}
			if !near(float64(f.gets), reads*4000, 0.1) || len(f.values) != 100 {
				t.Errorf("%s: %d reads of %d keys", workload, f.gets, len(f.values))
			}
		})
	}
}

func TestNoLoadReliesOnAnEarlierRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, cfg := new(fake), config("get")
		cfg.NoLoad = true
		if err := mustRun(t, f, cfg).Err(); !errors.Is(err, ErrWrong) {
			t.Errorf("on an empty store: %v", err)
		}
		mustRun(t, f, config("get"))
		if err := mustRun(t, f, cfg).Err(); err != nil {
			t.Errorf("on a loaded store: %v", err)
		}
		if cfg.Verify = true; cfg.Validate() == nil {
			t.Error("a verified run may skip loading")
		}
	})
}

func TestFailuresAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures := map[int]error{5: dht.ErrUnavailable, 200: dht.ErrUnknownOutcome, 300: dht.ErrUnavailable, 400: dht.ErrUnavailable}
		r := mustRun(t, &fake{before: func(call int) error {
			time.Sleep(time.Millisecond)
			if call == 300 {
				time.Sleep(4 * time.Second)
			}
			return failures[call]
		}}, config("put"))
		if r.Unknown != 1 || r.Errors != 2 || r.LongestStall != 4001 || r.Seconds != 1 || r.Err() != nil {
			t.Errorf("%+v (%v)", r, r.Err())
		}
	})
}

func TestNoAnswers(t *testing.T) {
	failFrom := func(first int) *fake {
		return &fake{before: func(call int) error {
			if call >= first {
				return dht.ErrUnavailable
			}
			return nil
		}}
	}
	synctest.Test(t, func(t *testing.T) {
		if _, err := Run(t.Context(), failFrom(50), config("a"), func(Progress) {}); !errors.Is(err, dht.ErrUnavailable) {
			t.Errorf("while loading: %v", err)
		}
		cfg := config("a")
		cfg.Verify = true
		if r := mustRun(t, failFrom(101), cfg); !errors.Is(r.Err(), dht.ErrUnavailable) || *r.Linearizable {
			t.Errorf("after loading: %s (%v)", r.Verdict, r.Err())
		}
	})
}

func TestEveryReadIsChecked(t *testing.T) {
	for name, value := range map[string][]byte{"missing": nil, "damaged": make([]byte, 100)} {
		synctest.Test(t, func(t *testing.T) {
			f := &fake{forget: func(int) bool { return true }, values: map[string][]byte{}}
			if value != nil {
				f.values["dhtbench00000000"] = value
			}
			cfg := config("get")
			cfg.Keys = 1
			if r := mustRun(t, f, cfg); !errors.Is(r.Err(), ErrWrong) || r.Wrong == 0 || r.Wrong != r.Errors || r.Ops != 0 {
				t.Errorf("%s: %+v (%v)", name, r, r.Err())
			}
		})
	}
}

func TestVerify(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := config("a")
		cfg.Verify = true
		shaky := &fake{before: func(call int) error {
			time.Sleep(time.Millisecond)
			return map[int]error{1: dht.ErrUnknownOutcome, 2: dht.ErrUnavailable}[call%50]
		}}
		if r := mustRun(t, shaky, cfg); r.Err() != nil || !*r.Linearizable || r.Unknown == 0 {
			t.Errorf("a correct store: %+v (%v)", r, r.Err())
		}
		// With no reads in the workload, only reading back can find this.
		cfg.Workload = "put"
		lossy := &fake{forget: func(call int) bool { return call > 4000 }}
		if r := mustRun(t, lossy, cfg); !errors.Is(r.Err(), ErrWrong) || *r.Linearizable || len(r.History.Ops()) == 0 {
			t.Errorf("a store that loses its last writes: %s (%v)", r.Verdict, r.Err())
		}
	})
}

func TestCountersMustAddUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shaky := &fake{before: func(call int) error {
			time.Sleep(time.Millisecond)
			return map[int]error{1: dht.ErrUnknownOutcome, 2: dht.ErrUnavailable}[call%50]
		}}
		for range 2 { // the second run finds the sums of the first
			if r := mustRun(t, shaky, config(Incr)); r.Err() != nil || r.Unknown == 0 || r.Ops == 0 {
				t.Errorf("a correct store: %+v (%v)", r, r.Err())
			}
		}
		if r := mustRun(t, &fake{forget: func(call int) bool { return call == 2000 }}, config(Incr)); !errors.Is(r.Err(), ErrWrong) {
			t.Errorf("a store that loses one increment: %v", r.Err())
		}
	})
}

func TestBatchesCountAndCheckEveryKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, cfg := new(fake), config("a")
		cfg.Batch = 10
		if r := mustRun(t, f, cfg); r.Err() != nil || r.Ops != 400 || !near(r.KeysPerSec, 4000, 0.02) {
			t.Errorf("%+v (%v)", r, r.Err())
		}
		cfg.Workload, cfg.NoLoad, cfg.Sequence, f.values["dhtbench00000007"] = "get", true, 1, nil
		if r := mustRun(t, f, cfg); !errors.Is(r.Err(), ErrWrong) || r.Wrong < 20 {
			t.Errorf("with one damaged key in a hundred, %d wrong batches (%v)", r.Wrong, r.Err())
		}
	})
}

func TestCacheRepeatsASequence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := config(Cache)
		cfg.Keys, cfg.Callers, cfg.Calls, cfg.Sequence = 1_000_000, 4, 203, 7
		first, second := new(fake), new(fake)
		if r := mustRun(t, first, cfg); r.Err() != nil || r.Ops != 203 || *r.HitRate != 0 || r.Seconds > 0.2 {
			t.Errorf("on an empty cache: %+v (%v)", r, r.Err())
		}
		if r := mustRun(t, first, cfg); *r.HitRate != 1 {
			t.Errorf("the same sequence again has a hit rate of %v", *r.HitRate)
		}
		cfg.Sequence++
		if mustRun(t, second, cfg); maps.EqualFunc(first.values, second.values, bytes.Equal) {
			t.Error("another sequence has the same keys")
		}
	})
}

func TestVerifiedCallsAreSpreadOverTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := config("a")
		cfg.Verify, cfg.Duration = true, time.Hour
		ctx, cancel := context.WithTimeout(t.Context(), 36*time.Second)
		defer cancel()
		r, err := Run(ctx, new(fake), cfg, func(Progress) {})
		if err != nil || r.Err() != nil || !near(float64(r.Ops), MaxVerifiedCalls/100, 0.01) || !near(r.Seconds, 36, 0.01) {
			t.Fatalf("a hundredth of the run: %+v (%v)", r, err)
		}
		if len(r.Timeline) < 360 {
			t.Errorf("its timeline has only %d intervals", len(r.Timeline))
		}
	})
}

func TestPacedLatencyCountsFromWhenDue(t *testing.T) {
	const stall = 300 * time.Millisecond
	cfg := config("get")
	cfg.Callers, cfg.Rate, cfg.Duration = 1, 1000, 500*time.Millisecond
	r := mustRun(t, &fake{before: func(call int) error {
		if call == cfg.Keys+1 {
			time.Sleep(stall)
		}
		return nil
	}}, cfg)
	// One call was slow, but hundreds were held up by it.
	if r.Ops > 500 || r.Ops+r.Missed != 500 || r.Latency(90) < stall/2 {
		t.Errorf("%d calls, %d missed, p90 %v", r.Ops, r.Missed, r.Latency(90))
	}
}

// An echo answers at once and allocates nothing.
type echo struct {
	fake
	value []byte
}

func (e *echo) Get(context.Context, string) (dht.Item, error) { return dht.Item{Value: e.value}, nil }

func (*echo) Put(context.Context, string, []byte, ...dht.Option) (uint64, error) { return 0, nil }

func TestLoopAllocatesOnlyKeys(t *testing.T) {
	const calls = 1000
	r := &run{Config: config("a"), data: newDataset("dhtbench", 100), chooser: newChooser(1, 0.99), start: time.Now()}
	r.store = &echo{value: r.data.value(0)}
	r.end.Store(int64(time.Hour))
	m := newMeter(r.Duration)
	c, rng, tally := r.newCaller(0), r.newRand(0), m.newTally()
	allocations := testing.AllocsPerRun(9, func() { r.loop(c, rng, calls, tally, nil) })
	if report := m.report(r.Config, r.Duration); allocations > calls || report.Ops != 10*calls {
		t.Errorf("%v allocations in each %d calls; %d calls in all", allocations, calls, report.Ops)
	}
}
