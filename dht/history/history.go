// Package history records concurrent calls to a key-value store and checks, with porcupine, that
// they are linearizable: that each took effect at one instant between its call and its return.
//
// A key is a register, a counter or a lock, and takes only the calls of its [Role].
//
// The check is exact, given three things of whoever records:
//   - every key starts without a value, and nobody else writes to it;
//   - no two puts write the same [Value];
//   - a condition names a version or value that an earlier call returned or wrote, or one that the
//     key never has.
//
// A [Caller] sees to the last two.
package history

import (
	"sync"
	"sync/atomic"
	"time"
)

// A Recorder collects a history, at about 120 bytes a call. It is safe for concurrent use.
type Recorder struct {
	start  time.Time
	clock  atomic.Int64
	values atomic.Uint64

	mu    sync.Mutex
	keys  map[string]*keyLog
	count Counts
}

type keyLog struct {
	ops []Op
	// The version and value that a call most recently showed the key to have.
	version uint64
	value   Value
}

// Counts says how many calls ended in each way.
type Counts struct {
	// Known calls were answered: OK, NotFound or Conflict.
	Known int
	// Unknown calls are writes that may or may not have happened.
	Unknown int
	// Dropped calls had no effect and learned nothing.
	Dropped int
}

// NewRecorder returns an empty history.
func NewRecorder() *Recorder {
	return &Recorder{start: time.Now(), keys: make(map[string]*keyLog)}
}

// Now returns the time since the recorder was made, for an Op's Call and Return. Each reading is
// above the last, so the order of calls survives a coarse clock or the still one of testing/synctest.
func (r *Recorder) Now() time.Duration {
	for {
		last := r.clock.Load()
		now := max(last+1, int64(time.Since(r.start)))
		if r.clock.CompareAndSwap(last, now) {
			return time.Duration(now)
		}
	}
}

// NewValue returns a value that it has not returned before.
func (r *Recorder) NewValue() Value { return Value(r.values.Add(1)) }

// Record adds a finished call to the history.
func (r *Recorder) Record(op Op) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case op.Outcome == Dropped, op.Outcome == Unknown && (op.Kind == Get || op.Kind == Count):
		r.count.Dropped++
		return
	case op.Outcome == Unknown:
		r.count.Unknown++
	default:
		r.count.Known++
	}
	log := r.keys[op.Key]
	if log == nil {
		log = new(keyLog)
		r.keys[op.Key] = log
	}
	log.ops = append(log.ops, op)
	if op.Outcome == OK && op.Kind != Delete {
		log.version, log.value = op.Version, op.Value
	}
}

// Counts returns how the calls so far have ended. A history with few known calls proves little.
func (r *Recorder) Counts() Counts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.count
}

// last returns the value and version that a call most recently showed the key to have, or zeros.
func (r *Recorder) last(key string) (Value, uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if log := r.keys[key]; log != nil {
		return log.value, log.version
	}
	return 0, 0
}
