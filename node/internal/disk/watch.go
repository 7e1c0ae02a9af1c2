package disk

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// StuckAfter is how long one call to the disk may take, counting only time in which the process ran.
const StuckAfter = 5 * time.Second

// Time is counted in ticks, so that a pause of the whole process counts as one at most.
const watchTick = StuckAfter / 20

var errHalted = errors.New("the log has stopped")

// A watch lets one goroutine notice that another is stuck in a call to the disk, and keep it from
// making any more.
type watch struct {
	steps  atomic.Uint64 // odd during a call
	called chan struct{}
	halted atomic.Bool
}

func newWatch() *watch { return &watch{called: make(chan struct{}, 1)} }

func (w *watch) call(io func() error) error {
	if w.halted.Load() {
		return errHalted
	}
	w.steps.Add(1)
	nudge(w.called)
	err := io()
	w.steps.Add(1)
	return err
}

// wait returns the caller's result, or ErrStuck. It keeps no timer while no calls are made.
func (w *watch) wait(result <-chan error) error {
	var (
		called = w.called
		tick   <-chan time.Time
		seen   uint64
		stuck  time.Duration
	)
	for {
		select {
		case err := <-result:
			return err
		case <-called:
		case <-tick:
		}
		steps := w.steps.Load()
		if steps == seen && steps%2 == 0 {
			called, tick = w.called, nil
			continue
		}
		if stuck += watchTick; steps != seen {
			seen, stuck = steps, 0
		}
		if stuck >= StuckAfter {
			return fmt.Errorf("%w: a write or sync has taken more than %v", ErrStuck, StuckAfter)
		}
		called, tick = nil, time.After(watchTick)
	}
}

// nudge leaves a signal in a channel with room for one.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
