package history

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

const (
	// Porcupine's memory grows with the square of a history's length, so a key's calls are
	// checked in pieces: of about this many, where they allow it.
	pieceLength = 250
	// searchMemory is the most bytes that the search of one piece may take.
	searchMemory = 256 << 20
)

// A piece is a run of one key's calls that overlaps no other, in the order in which they began.
type piece struct {
	start state
	ops   []Op
}

// settleUnknowns returns a sorted copy of one key's calls in which none is left open. An unknown
// put whose value was read did happen, before that read returned. The others become spares: at
// once or, with a lifetime, when that could have ended. Each lifetime gets its lapse.
func settleUnknowns(ops []Op) []Op {
	ops = slices.Clone(ops)
	open := make(map[Value]*Op)
	for i := range ops {
		if op := &ops[i]; op.Outcome == Unknown {
			op.Return = max(op.Call, op.expires())
			if op.Kind == Put {
				open[op.Value] = op
			}
		}
	}
	for _, get := range ops {
		if get.Kind != Get || get.Outcome != OK {
			continue
		}
		if put := open[get.Value]; put != nil && (put.Outcome == Unknown || get.Return < put.Return) {
			put.Outcome, put.Version, put.Return = OK, get.Version, max(put.Call, get.Return)
		}
	}
	for _, put := range ops {
		if at := put.expires(); at != 0 && put.Outcome != Conflict {
			ops = append(ops, Op{Key: put.Key, Caller: put.Caller, Kind: lapse, Value: put.Value, Call: at, Return: at})
		}
	}
	slices.SortFunc(ops, func(a, b Op) int { return cmp.Compare(a.Call, b.Call) })
	return ops
}

// firstPiece returns how many calls to check together, at least atLeast if there are so many.
// A piece ends with a call that overlaps no other and shows what the key then holds.
func firstPiece(ops []Op, atLeast int) int {
	busyUntil := time.Duration(math.MinInt64)
	for i, op := range ops[:len(ops)-1] {
		alone := busyUntil < op.Call && op.Return < ops[i+1].Call
		if alone && i+1 >= atLeast && op.Kind != lapse && (op.Outcome == OK || op.Outcome == NotFound) {
			return i + 1
		}
		busyUntil = max(busyUntil, op.Return)
	}
	return len(ops)
}

// steps returns the calls with their hints.
func (p piece) steps() []step {
	steps := make([]step, len(p.ops))
	reads := make(map[Value]int)
	var puts []*step
	for i := range p.ops {
		steps[i].Op = &p.ops[i]
		switch op := &p.ops[i]; {
		case op.Outcome == OK && op.Kind == Get:
			reads[op.Value]++
		case op.Outcome == OK && op.Kind == Put:
			puts = append(puts, &steps[i])
		}
	}
	slices.SortFunc(puts, func(a, b *step) int { return cmp.Compare(a.Version, b.Version) })
	for i, put := range puts {
		put.reads = reads[put.Value]
		if i > 0 {
			put.after = puts[i-1].Version
		}
	}
	return steps
}

// check searches for an order of the calls, and returns a state that it ends in.
func (p piece) check(deadline time.Time) (Verdict, state) {
	s := newSearch(p, deadline)
	// A last operation without input notes the state that is reached.
	ops := append(operations(p.steps()), porcupine.Operation{Call: math.MaxInt64, Return: math.MaxInt64})
	switch {
	case porcupine.CheckOperations(s.model(), ops):
		return Linearizable, s.end
	case s.gaveUp:
		return Undecided, state{}
	}
	return NotLinearizable, state{}
}

func operations(steps []step) []porcupine.Operation {
	ops := make([]porcupine.Operation, len(steps), len(steps)+1)
	for i := range steps {
		s := &steps[i]
		ops[i] = porcupine.Operation{ClientId: s.Caller, Input: s, Call: int64(s.Call), Return: int64(s.Return)}
	}
	return ops
}

// A search is one run of porcupine, held to a deadline and to searchMemory.
type search struct {
	start, end state
	deadline   time.Time
	room       int // how many more orders porcupine may remember
	tried      int
	gaveUp     bool
}

func newSearch(p piece, deadline time.Time) *search {
	const overhead = 256 // of a remembered order, beside a bit for each call
	return &search{start: p.start, deadline: deadline, room: searchMemory / (len(p.ops)/8 + overhead)}
}

// model returns porcupine's view of a key: the set of states that it may be in.
func (s *search) model() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return []state{s.start} },
		Step: func(from, input, _ any) (bool, any) {
			call, _ := input.(*step)
			if to := s.step(from.([]state), call); len(to) > 0 {
				s.room--
				return true, to
			}
			return false, nil
		},
		Equal: func(a, b any) bool {
			same := slices.Equal(a.([]state), b.([]state))
			if same {
				s.room++ // porcupine had this order already
			}
			return same
		},
		DescribeOperation: func(input, _ any) string { return input.(*step).String() },
		DescribeState:     func(states any) string { return states.([]state)[0].String() },
	}
}

// step refuses everything once the search has given up, which soon ends it.
func (s *search) step(from []state, call *step) []state {
	s.tried++
	s.gaveUp = s.gaveUp || s.room <= 0 || s.tried%1024 == 1 && !time.Now().Before(s.deadline)
	switch {
	case s.gaveUp:
		return nil
	case call == nil:
		s.end = from[0]
		return from
	}
	to := from[0].next(call)
	for _, other := range from[1:] {
		for _, after := range other.next(call) {
			if !slices.Contains(to, after) {
				to = append(to, after)
			}
		}
	}
	return to
}
