package node_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
)

const loadCallers = 8

// A load is callers that make random calls and record them: on registers, with every condition and
// with lifetimes, and on counters and locks.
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
		l.sweep(c, history.Role.Write)
	}
	t.Cleanup(l.stop)
	for caller := range loadCallers {
		l.callers.Go(func() {
			c := l.history.NewCaller(history.Ring{Client: clients[caller%len(clients)]}, caller, 1)
			defer c.Close()
			for rng := seeded(caller); !l.stopped.Load(); time.Sleep(time.Duration(rng.Int64N(int64(2 * meanPause)))) {
				key := rng.IntN(len(keys))
				l.note(c.Random(t.Context(), keys[key], history.RoleOf(key, c.Store)))
			}
		})
	}
	l.runOn()
	return l
}

// sweep makes one call on each key, which must be answered.
func (l *load) sweep(client *dht.Client, call func(role history.Role, key string) history.Op) {
	l.t.Helper()
	c := l.history.NewCaller(history.Ring{Client: client}, loadCallers, 1)
	defer c.Close()
	for i, key := range l.keys {
		must(l.t, errOf(c.Do(l.t.Context(), call(history.RoleOf(i, c.Store), key))))
	}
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
	l.sweep(c, history.Role.Read)
	if result := l.history.Check(time.Minute); result.Err() != nil {
		l.t.Fatalf("%v\n%v", result.Err(), result.Ops())
	}
	l.dropMortals(c)
	return l
}

// dropMortals deletes the values with lifetimes, so that the number of keys stays as it is.
func (l *load) dropMortals(c *dht.Client) {
	l.t.Helper()
	for _, key := range l.keys {
		item, err := c.Get(l.t.Context(), key)
		if err == nil && !item.ExpiresAt.IsZero() {
			err = c.Delete(l.t.Context(), key)
		}
		if !errors.Is(err, dht.ErrNotFound) {
			must(l.t, err)
		}
	}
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
