package history

import "fmt"

// A state is one key at one instant.
//
// Left open for ever, each write with an unknown outcome would double the orders to search. But
// if no get saw its value, all that matters is that it can still happen. So it is an instant that
// adds a spare write to the state, and a later call spends one only if nothing else explains its
// result. Spares never expire, so putting them off loses no order.
type state struct {
	present bool
	value   Value  // zero after a spare put
	version uint64 // zero after a spare put
	floor   uint64 // the highest version so far
	unread  int    // gets of this value that are still to come
	spare   spares
	// Spares on the condition of this very version, which lapse when it changes.
	sparePutHere, spareDeleteHere bool
}

type spares struct{ puts, putsIfAbsent, deletes int }

// with returns s with the unknown write op added.
func (s spares) with(op *Op) spares {
	switch {
	case op.Condition == IfVersion:
	case op.Kind == Delete:
		s.deletes++
	case op.Condition == IfAbsent:
		s.putsIfAbsent++
	default:
		s.puts++
	}
	return s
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
	if after, ok := s.apply(call); ok {
		return []state{after}
	}
	var states []state
	for _, spend := range [...]func(state) (state, bool){state.spendPut, state.spendDelete} {
		if spent, ok := spend(s); ok && s.unread == 0 {
			if after, ok := spent.apply(call); ok {
				states = append(states, after)
			}
		}
	}
	return states
}

// apply is the key's sequential behaviour.
func (s state) apply(call *step) (state, bool) {
	holds := call.Condition == Always ||
		call.Condition == IfAbsent && !s.present ||
		call.Condition == IfVersion && s.version != 0 && s.version == call.Expect
	switch {
	case call.Outcome == Unknown:
		s.spare = s.spare.with(call.Op)
		if call.Condition == IfVersion && holds {
			s.sparePutHere = s.sparePutHere || call.Kind == Put
			s.spareDeleteHere = s.spareDeleteHere || call.Kind == Delete
		}
		return s, true
	case call.Outcome == NotFound:
		return s, call.Kind != Put && !s.present
	case call.Outcome == Conflict:
		return s, !holds
	case call.Kind == Get:
		s.unread = max(s.unread-1, 0)
		return s, s.value != 0 && s.value == call.Value && s.version == call.Version
	case !holds || s.unread > 0:
		return s, false
	case call.Kind == Delete:
		return s.emptied(), s.present
	}
	rises := call.Version == 0 || call.Version > s.floor && call.after <= s.floor
	return state{
		present: true, value: call.Value, version: call.Version, floor: max(s.floor, call.Version),
		unread: call.reads, spare: s.spare,
	}, rises
}

func (s state) emptied() state { return state{floor: s.floor, spare: s.spare} }

// spendPut lets a spare put happen, choosing the one that would be of least use later.
func (s state) spendPut() (state, bool) {
	after := s.emptied()
	after.present = true
	switch {
	case s.sparePutHere:
	case !s.present && s.spare.putsIfAbsent > 0:
		after.spare.putsIfAbsent--
	default:
		after.spare.puts--
	}
	return after, after.spare.puts >= 0
}

// spendDelete is like spendPut.
func (s state) spendDelete() (state, bool) {
	after := s.emptied()
	if !s.spareDeleteHere {
		after.spare.deletes--
	}
	return after, after.spare.deletes >= 0
}

// String labels the state in a picture.
func (s state) String() string {
	text := "absent"
	if s.value != 0 {
		text = describe(s.value, s.version)
	} else if s.present {
		text = "the value of an unknown put"
	}
	if s.spare != (spares{}) {
		text += fmt.Sprintf(" (%d unknown puts and %d unknown deletes may yet happen)",
			s.spare.puts+s.spare.putsIfAbsent, s.spare.deletes)
	}
	return text
}
