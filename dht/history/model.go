package history

import (
	"fmt"
	"time"
)

// A state is one key at one instant.
//
// Left open for ever, each write with an unknown outcome would double the orders to search. But
// if no get saw its value, all that matters is that it can still happen. So it is an instant that
// adds a spare write to the state, and a later call spends one only if nothing else explains its
// result. Spares never expire, so putting them off loses no order. Expiry is put off likewise.
type state struct {
	present bool
	value   Value         // zero after a spare put; of a counter, its sum
	version uint64        // zero after a spare put
	expires time.Duration // from when the value may vanish; zero for never
	floor   uint64        // the highest version or token so far
	clock   time.Duration // the time of the last lapse
	unread  int           // gets of this value that are still to come
	spare   spares
	// Spares on the condition of this very value, which are void once it changes.
	sparePutHere    [mortalities]bool
	spareDeleteHere bool
}

// A step is a call, with what the rest of the history says about it. The hints only cut off
// early those orders that would fail later.
type step struct {
	*Op
	reads int    // for a put: how many gets found its value
	after uint64 // for a put: the next lower version that was put
}

// next returns the states that the call can leave, and none if s cannot explain its result.
func (s state) next(call *step) []state {
	switch {
	case call.Kind == lapse:
		s.clock = call.Call
		return []state{s}
	case call.Kind == Incr, call.Kind == Count:
		return only(s.count(call.Op))
	case call.Kind == Lock, call.Kind == Hold:
		return only(s.lock(call.Op))
	case call.Outcome == Unknown:
		return s.afterUnknown(call.Op)
	}
	if after, ok := s.apply(call); ok {
		return []state{after}
	}
	var states []state
	for _, changed := range s.unseenChanges() {
		states = append(states, only(changed.apply(call))...)
	}
	return states
}

func only(s state, ok bool) []state {
	if !ok {
		return nil
	}
	return []state{s}
}

// apply is a register's sequential behaviour.
func (s state) apply(call *step) (state, bool) {
	switch {
	case call.Outcome == NotFound:
		return s, call.Kind != Put && !s.present
	case call.Outcome == Conflict:
		return s, !s.meets(call.Op)
	case call.Kind == Get:
		s.unread = max(s.unread-1, 0)
		return s, s.value != 0 && s.value == call.Value && s.version == call.Version
	case !s.meets(call.Op) || s.unread > 0:
		return s, false
	case call.Kind == Delete:
		return s.emptied(), s.present
	}
	after := s.overwritten(call.expires())
	after.value, after.version, after.floor, after.unread = call.Value, call.Version, max(s.floor, call.Version), call.reads
	return after, call.Version == 0 || call.Version > s.floor && call.after <= s.floor
}

// meets reports whether a write's condition holds.
func (s state) meets(write *Op) bool {
	switch write.Condition {
	case IfAbsent:
		return !s.present
	case IfPresent:
		return s.present
	case IfVersion:
		return s.version != 0 && s.version == write.Expect
	case IfValue:
		return s.value != 0 && uint64(s.value) == write.Expect
	}
	return true
}

func (s state) emptied() state { return state{floor: s.floor, clock: s.clock, spare: s.spare} }

// overwritten returns s with a value that nobody has seen.
func (s state) overwritten(expires time.Duration) state {
	s = s.emptied()
	s.present, s.expires = true, expires
	return s
}

// count is a counter's sequential behaviour. Unknown increments explain a sum that is too high.
func (s state) count(call *Op) (state, bool) {
	least := s.value
	switch {
	case call.Outcome == Unknown:
		s.spare = s.spare.with(call)
		return s, true
	case call.Outcome != OK:
		return s, call.Kind == Count && call.Outcome == NotFound && s.value == 0
	case call.Kind == Incr:
		least++
	}
	if call.Value < max(least, 1) || call.Value-least > Value(s.spare.increments) {
		return s, false
	}
	s.spare.increments -= int(call.Value - least)
	s.value = call.Value
	return s, true
}

// lock is a lock's sequential behaviour: tokens rise, and only the latest is still held. A refusal
// needs no explanation, since a holder that gave up may leave the lock taken for a while.
func (s state) lock(call *Op) (state, bool) {
	switch {
	case call.Outcome != OK:
		return s, true
	case call.Kind == Hold:
		return s, call.Version == s.floor
	}
	return state{floor: call.Version}, call.Version > s.floor
}

// String labels the state in a picture.
func (s state) String() string {
	text := "absent"
	switch {
	case s.present && s.value != 0:
		text = describe(s.value, s.version)
	case s.present:
		text = "the value of an unknown put"
	case s.value != 0:
		text = fmt.Sprintf("the sum is %d", s.value)
	case s.floor != 0:
		text = fmt.Sprintf("no value; the last version or token was %d", s.floor)
	}
	if n := s.spare.total(); n > 0 {
		text += fmt.Sprintf(" (%d unknown writes may yet happen)", n)
	}
	return text
}
