package load

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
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

func (f *fake) Get(_ context.Context, key string) (dht.Item, error) {
	if _, err := f.enter(); err != nil {
		return dht.Item{}, dht.ErrUnavailable
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.gets++
	if value, ok := f.values[key]; ok {
		return dht.Item{Value: value}, nil
	}
	return dht.Item{}, dht.ErrNotFound
}

func (f *fake) Put(_ context.Context, key string, value []byte, _ ...dht.Option) (uint64, error) {
	call, err := f.enter()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.values == nil {
		f.values = make(map[string][]byte)
	}
	if !errors.Is(err, dht.ErrUnavailable) && (f.forget == nil || !f.forget(call)) {
		f.values[key] = bytes.Clone(value)
	}
	return 0, err
}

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

func TestLoopDoesNotAllocate(t *testing.T) {
	r := &run{Config: config("a"), data: newDataset("dhtbench", 1, 100), chooser: newChooser(1, 0.99)}
	r.store = &echo{value: r.data.value(0)}
	r.end.Store(int64(50 * time.Millisecond))
	m := newMeter(r.Duration)
	c, tally := r.newCaller(0), m.newTally()
	allocations := testing.AllocsPerRun(3, func() {
		r.start = time.Now()
		r.loop(c, tally, nil)
	})
	if report := m.report(r.Config, r.Duration); allocations > 0 || report.Ops < 100 {
		t.Errorf("%v allocations in %d calls", allocations, report.Ops)
	}
}
