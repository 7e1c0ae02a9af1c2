package load

import (
	"errors"
	"sync/atomic"
	"time"
)

// A schedule gives out, once each and in order, the times at which the calls of a paced run fall
// due. When no caller is free, calls start late, and the delay is part of their latency.
type schedule struct {
	run   *run
	taken atomic.Int64
	woken chan time.Duration // for callers that found nothing due; closed when the run is over
}

// take returns when the next call is due, and whether that time has come, so that it was taken.
func (s *schedule) take(now time.Duration) (at time.Duration, taken bool) {
	for {
		n := s.taken.Load()
		at = time.Duration(min(float64(n)/s.run.Rate*float64(time.Second), float64(s.run.Duration)))
		if at > now || s.taken.CompareAndSwap(n, n+1) {
			return at, at <= now
		}
	}
}

// overdue returns a call that need not be waited for, which spares a late caller a sleep.
func (s *schedule) overdue(now time.Duration) (at time.Duration, ok bool) {
	select {
	case at, ok = <-s.woken: // pace holds an earlier one
		return at, ok
	default:
		return s.take(now)
	}
}

// pace wakes a caller for each call that falls due, until the run is over.
func (s *schedule) pace() (err error) {
	const shortestNap, longestNap = 50 * time.Microsecond, 50 * time.Millisecond
	defer close(s.woken)
	alarm, err := newAlarm()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, alarm.close()) }()
	poll := time.NewTicker(longestNap)
	defer poll.Stop()
	at, taken := time.Duration(0), false
	for now := s.run.now(); !s.run.over(now); now = s.run.now() {
		if !taken {
			at, taken = s.take(now)
		}
		if !taken {
			if err := alarm.sleep(min(max(at-now, shortestNap), longestNap)); err != nil {
				return err
			}
			continue
		}
		select {
		case s.woken <- at:
			taken = false
		case <-poll.C: // the callers may all have stopped
		}
	}
	return nil
}
