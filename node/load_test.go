package node_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
)

const loadCallers = 8

// A load is callers that make random calls and record them.
type load struct {
	t       *testing.T
	keys    []string
	history *history.Recorder
	stopped atomic.Bool
	callers sync.WaitGroup

	mu       sync.Mutex
	errs     []error
	answered [loadCallers]int
	longest  history.Op
}

// startLoad runs callers on keys all round the ring.
func startLoad(t *testing.T, clients ...*dht.Client) *load {
	keys := make([]string, 24)
	for i := range keys {
		keys[i] = fmt.Sprint("load-", i)
	}
	return startLoadOn(t, keys, clients...)
}

// startLoadOn gives each key a value through each client, and then shares callers out among them.
func startLoadOn(t *testing.T, keys []string, clients ...*dht.Client) *load {
	t.Helper()
	const meanPause = 30 * time.Millisecond
	l := &load{t: t, keys: keys, history: history.NewRecorder()}
	for _, c := range clients {
		for _, key := range keys {
			must(t, errOf(l.history.Do(t.Context(), c, history.Op{Key: key, Kind: history.Put})))
		}
	}
	t.Cleanup(l.stop)
	for caller := range loadCallers {
		l.callers.Go(func() {
			for rng := seeded(caller); !l.stopped.Load(); time.Sleep(time.Duration(rng.Int64N(int64(2 * meanPause)))) {
				op, err := l.history.Random(t.Context(), clients[caller%len(clients)], rng, caller, keys[rng.IntN(len(keys))])
				l.note(op, err)
			}
		})
	}
	l.runOn()
	return l
}

func (l *load) note(op history.Op, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if op.Return-op.Call > l.longest.Return-l.longest.Call {
		l.longest = op
	}
	if err != nil {
		l.errs = append(l.errs, fmt.Errorf("%s on %s, from %v to %v: %w", op, op.Key, op.Call, op.Return, err))
	} else {
		l.answered[op.Caller]++
	}
}

// runOn waits until every caller has had a few more calls answered.
func (l *load) runOn() {
	l.t.Helper()
	progress := func() [loadCallers]int {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.answered
	}
	for caller, before := range progress() {
		await(l.t, 10*time.Second, "calls to be answered", func() bool { return progress()[caller] >= before+3 })
	}
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.callers.Wait()
}

// finish stops the callers, reads every key through c, and checks the whole history.
func (l *load) finish(c *dht.Client) *load {
	l.t.Helper()
	l.runOn()
	l.stop()
	for _, key := range l.keys {
		must(l.t, errOf(l.history.Do(l.t.Context(), c, history.Op{Key: key, Kind: history.Get})))
	}
	if result := l.history.Check(time.Minute); result.Err() != nil {
		l.t.Fatalf("%v\n%v", result.Err(), result.Ops())
	}
	return l
}

// present counts the load's keys that have a value.
func (l *load) present(c *dht.Client) (n int) {
	for _, key := range l.keys {
		if _, err := c.Get(l.t.Context(), key); err == nil {
			n++
		}
	}
	return n
}

func (l *load) wantNoErrors() {
	l.t.Helper()
	if len(l.errs) > 0 {
		l.t.Fatalf("%d calls failed, first %v", len(l.errs), l.errs[0])
	}
}

// wantFailover checks that no call stalled, and that the only failures were writes in doubt.
func (l *load) wantFailover() {
	l.t.Helper()
	for _, err := range l.errs {
		wantError(l.t, err, dht.ErrUnknownOutcome)
	}
	if op := l.longest; op.Return-op.Call > 1500*time.Millisecond {
		l.t.Fatalf("%s on %s stalled from %v to %v", op, op.Key, op.Call, op.Return)
	}
}
