package transport

import "sync/atomic"

// A signal wakes those who wait for a condition. While nobody waits it costs one atomic load.
// The zero value is ready to use.
type signal struct {
	waiters atomic.Pointer[chan struct{}]
}

// notify must follow every change that may make a waiter's condition true.
func (s *signal) notify() {
	if s.waiters.Load() == nil {
		return
	}
	if ch := s.waiters.Swap(nil); ch != nil {
		close(*ch)
	}
}

// await returns true as soon as ready does, or false if done is closed first.
func (s *signal) await(done <-chan struct{}, ready func() bool) bool {
	for {
		ch := s.waiters.Load()
		if ch == nil {
			s.waiters.CompareAndSwap(nil, new(make(chan struct{})))
			continue
		}
		if ready() {
			return true
		}
		select {
		case <-*ch:
		case <-done:
			return false
		}
	}
}

// poke leaves a token in ch unless one is there already.
func poke(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
