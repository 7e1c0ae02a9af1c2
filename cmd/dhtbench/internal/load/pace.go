package load

import (
	"errors"
	"time"
)

// pace hands the time at which each call falls due to whichever caller is free. When none is,
// calls start late, and the delay is part of their latency.
func (r *run) pace(due chan<- time.Duration) (err error) {
	const shortestNap, longestNap = 50 * time.Microsecond, 50 * time.Millisecond
	defer close(due)
	alarm, err := newAlarm()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, alarm.close()) }()
	poll := time.NewTicker(longestNap)
	defer poll.Stop()
	for n, now := 0.0, r.now(); !r.over(now); now = r.now() {
		at := time.Duration(min(n/r.Rate*float64(time.Second), float64(r.Duration)))
		if at > now {
			if err := alarm.sleep(min(max(at-now, shortestNap), longestNap)); err != nil {
				return err
			}
			continue
		}
		select {
		case due <- at:
			n++
		case <-poll.C: // the callers may all have stopped
		}
	}
	return nil
}
