// Package load puts a target under load, times it and checks its answers.
//
// The measuring loop is the same for every target. Unless it is paced or verified, it allocates
// only the key, reads the clock once a call, and writes to shared memory once in many calls.
package load

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/target"
	"github.com/ringlet-dht/ringlet/dht/history"
)

// failurePause keeps a caller whose calls fail at once from spinning.
const failurePause = 10 * time.Millisecond

// A Phase is a part of a run.
type Phase string

// The phases, in order. Only counters and verified runs are read back.
const (
	Loading     Phase = "loading keys"
	Measuring   Phase = "measuring"
	ReadingBack Phase = "reading keys back"
	Checking    Phase = "checking the history"
)

// Progress says how far a run is.
type Progress struct {
	Phase Phase
	// Keys is how many have been loaded or read back.
	Keys int
	// Elapsed and Recent tell of the measuring. Recent is the last second.
	Elapsed time.Duration
	Recent  Interval
}

type run struct {
	Config
	store    target.Store
	progress func(Progress)
	data     *dataset
	chooser  chooser
	history  *history.Recorder // nil unless verified

	start time.Time
	end   atomic.Int64 // the time after start at which callers stop

	misses atomic.Int64 // of the workload cache
	total  atomic.Int64 // of the counters that were loaded or read back
}

// Run loads the keys and measures the store under a valid cfg. It calls progress as each phase
// starts and then once a second, never concurrently. If ctx ends during the measuring, the report
// covers the time until then.
func Run(ctx context.Context, store target.Store, cfg Config, progress func(Progress)) (*Report, error) {
	r := &run{Config: cfg, store: store, progress: progress, chooser: newChooser(cfg.Keys, cfg.Zipf)}
	if err := r.checkStore(); err != nil {
		return nil, err
	}
	prefix := "dhtbench"
	switch {
	case cfg.Verify:
		// A history needs keys that nothing has written, not even a late write of an earlier run.
		prefix, r.history = fmt.Sprintf("v%07x", rand.Uint32()>>4), history.NewRecorder()
	case cfg.Workload == Incr:
		prefix = "dhtcount"
	}
	r.data = newDataset(prefix, int(cfg.ValueSize))

	if !cfg.NoLoad && cfg.Workload != Cache {
		progress(Progress{Phase: Loading})
		if err := r.sweep(ctx, Loading, caller.load); err != nil {
			return nil, err
		}
	}
	progress(Progress{Phase: Measuring})
	report, err := r.measure(ctx)
	switch {
	case err != nil:
	case cfg.Verify:
		r.verify(report)
	case cfg.Workload == Incr && !cfg.NoLoad:
		r.recount(report)
	case cfg.Workload == Cache && report.Ops > 0:
		report.HitRate = new(round(1-float64(r.misses.Load())/float64(report.Ops), 5))
	}
	return report, err
}

// sweep makes a call on every key, with as many callers as gets it done soon.
func (r *run) sweep(ctx context.Context, phase Phase, call func(caller, int) error) error {
	const maxCallers, maxBytesInFlight = 256, 16 << 20
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var next atomic.Int64
	var callers sync.WaitGroup
	for number := range min(maxCallers, r.Keys, 1+maxBytesInFlight/int(r.ValueSize+1)) {
		callers.Go(func() {
			c := r.newCaller(number % r.Callers)
			defer c.close()
			for key := int(next.Add(1) - 1); key < r.Keys && ctx.Err() == nil; key = int(next.Add(1) - 1) {
				if err := r.insist(ctx, func() error { return call(c, key) }); err != nil {
					fail(err)
				}
			}
		})
	}
	r.await(&callers, func() Progress { return Progress{Phase: phase, Keys: min(int(next.Load()), r.Keys)} })
	if err := context.Cause(ctx); err != nil {
		return fmt.Errorf("%s: %w", phase, err)
	}
	return nil
}

// insist repeats a call that got no answer, for twice the target's timeout.
func (r *run) insist(ctx context.Context, call func() error) error {
	for start := time.Now(); ; time.Sleep(10 * failurePause) {
		if err := call(); err == nil || errors.Is(err, ErrWrong) || ctx.Err() != nil || time.Since(start) >= 2*r.Timeout {
			return err
		}
	}
}

// await waits for the callers, reporting progress meanwhile.
func (r *run) await(callers *sync.WaitGroup, progress func() Progress) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		callers.Wait()
	}()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
			r.progress(progress())
		}
	}
}

func (r *run) now() time.Duration { return time.Since(r.start) }

func (r *run) over(now time.Duration) bool { return int64(now) >= r.end.Load() }

func (r *run) measure(ctx context.Context) (*Report, error) {
	var callers sync.WaitGroup
	var due *schedule
	m := newMeter(r.Duration)
	r.start = time.Now()
	r.end.Store(int64(r.Duration))
	defer context.AfterFunc(ctx, func() { r.end.Store(int64(min(r.now(), r.Duration))) })()

	var paceErr error
	if r.Rate > 0 {
		due = &schedule{run: r, woken: make(chan time.Duration)}
		callers.Go(func() { paceErr = due.pace() })
	}
	for number := range r.Callers {
		callers.Go(func() {
			c := r.newCaller(number)
			defer c.close()
			r.loop(c, r.newRand(number), r.share(number), m.newTally(), due)
		})
	}
	r.await(&callers, func() Progress {
		now := r.now()
		return Progress{Phase: Measuring, Elapsed: now, Recent: m.recent(now)}
	})
	if paceErr != nil {
		return nil, fmt.Errorf("pacing the calls: %w", paceErr)
	}
	return m.report(r.Config, min(r.now(), time.Duration(r.end.Load()))), nil
}

// newRand returns one of the run's streams of random numbers.
func (r *run) newRand(stream int) *rand.PCG {
	// PCG's streams are alike if their seeds are, so these come from a generator that mixes well.
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], cmp.Or(r.Sequence, rand.Uint64()))
	binary.LittleEndian.PutUint64(seed[8:], uint64(stream))
	seeds := rand.NewChaCha8(seed)
	return rand.NewPCG(seeds.Uint64(), seeds.Uint64())
}

// share returns the most calls that a caller makes.
func (r *run) share(number int) int {
	if r.Calls == 0 {
		return math.MaxInt
	}
	return r.Calls/r.Callers + min(1, max(0, r.Calls%r.Callers-number))
}

// loop is the measuring loop of one caller. due is nil unless the run is paced.
func (r *run) loop(c caller, choices *rand.PCG, calls int, t *tally, due *schedule) {
	defer t.flush()
	rng := *choices // on this stack, it shares no cache line with another caller's
	reads, _ := r.Workload.reads()
	// A verified run spreads the calls that its history has room for over its whole duration.
	var gap, turn time.Duration
	if r.Verify && due == nil {
		gap = r.Duration/time.Duration(MaxVerifiedCalls/r.Callers) + 1
	}
	for now := r.now(); calls > 0 && !r.over(now); calls-- {
		from := now
		if due != nil {
			var ok bool
			if from, ok = due.overdue(now); !ok {
				t.flush()
				if from, ok = <-due.woken; !ok {
					return
				}
			}
			now = r.now()
		}
		var err error
		if key := r.chooser.choose(rng.Uint64()); uint32(rng.Uint64())%100 < reads {
			err = c.read(key)
		} else {
			err = c.write(key)
		}
		called := now
		now = r.now()
		t.add(from, called, now, err)

		turn += gap
		if err != nil {
			turn = max(turn, now+failurePause)
		}
		if turn > now {
			time.Sleep(turn - now)
			now = r.now()
		}
	}
}
