package history

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// A Verdict is what a check found. Only Linearizable is a pass.
type Verdict uint8

// The verdicts.
const (
	// Undecided means that the search ran out of time or of memory.
	Undecided Verdict = iota
	// Linearizable means that one order of the calls explains every result.
	Linearizable
	// NotLinearizable means that none does.
	NotLinearizable
)

// String returns the verdict in words.
func (v Verdict) String() string {
	switch v {
	case Linearizable:
		return "linearizable"
	case NotLinearizable:
		return "not linearizable"
	}
	return "undecided"
}

// A Result is a verdict and its evidence.
type Result struct {
	Verdict Verdict
	// Key is the first key that is not linearizable or, failing that, the first undecided one.
	Key string

	evidence piece
}

// Check decides whether the calls so far are linearizable, in about timeout and 256 MiB at most.
// Every call must have been recorded first, or a get may find a value that no put explains.
//
// The search grows steeply with the number of calls on one key at one time. Keep that to a few,
// as by having at least as many keys as callers.
func (r *Recorder) Check(timeout time.Duration) Result {
	deadline := time.Now().Add(timeout)
	r.mu.Lock()
	defer r.mu.Unlock()
	result := Result{Verdict: Linearizable}
	for _, key := range slices.Sorted(maps.Keys(r.keys)) {
		verdict, evidence := checkKey(r.keys[key].ops, pieceLength, deadline)
		if verdict == NotLinearizable {
			return Result{verdict, key, evidence}
		}
		if verdict == Undecided && result.Verdict == Linearizable {
			result = Result{verdict, key, evidence}
		}
	}
	return result
}

// checkKey returns the verdict on one key's calls and, unless they pass, the piece that does not.
func checkKey(ops []Op, length int, deadline time.Time) (Verdict, piece) {
	ops = settleUnknowns(ops)
	var start state
	var unspent spares // every spare before this piece
	for rest := ops; len(rest) > 0; {
		p := piece{start, rest[:firstPiece(rest, length)]}
		verdict, end := p.check(deadline)
		if verdict == NotLinearizable && start.spare != unspent {
			// Another order of the earlier pieces might have left more spares for this one.
			p.start.spare = unspent
			if verdict, _ = p.check(deadline); verdict == Linearizable {
				p = piece{ops: ops}
				verdict, _ = p.check(deadline)
				return verdict, p
			}
		}
		if verdict != Linearizable {
			return verdict, p
		}
		for i := range p.ops {
			if p.ops[i].Outcome == Unknown {
				unspent = unspent.with(&p.ops[i])
			}
		}
		start, rest = end, rest[len(p.ops):]
	}
	return Linearizable, piece{}
}

// Err returns nil if the history is linearizable, and otherwise says what is wrong.
func (r Result) Err() error {
	switch r.Verdict {
	case Linearizable:
		return nil
	case NotLinearizable:
		return fmt.Errorf("not linearizable: no order explains the calls on key %q", r.Key)
	}
	return fmt.Errorf("undecided: the check ran out of time or memory on key %q; "+
		"give it longer, or spread the calls over more keys", r.Key)
}

// Ops returns the stretch of Key's calls that did not pass, in the order in which they began.
// An unknown put whose value was read appears as one that succeeded, and the instants from which
// values may expire appear too.
func (r Result) Ops() []Op { return slices.Clone(r.evidence.ops) }

// WritePicture writes porcupine's picture of [Result.Ops] as an HTML file. It shows the longest
// order found and the calls that cannot follow it.
func (r Result) WritePicture(path string) error {
	if len(r.evidence.ops) == 0 {
		return errors.New("no key failed, so there is nothing to draw")
	}
	// Without hints the order goes as far as the call that is wrong, which is the one to show.
	steps := make([]step, len(r.evidence.ops))
	for i := range steps {
		steps[i].Op = &r.evidence.ops[i]
	}
	const patience = 10 * time.Second
	search := newSearch(r.evidence, time.Now().Add(patience))
	_, info := porcupine.CheckOperationsVerbose(search.model(), operations(steps), 0)
	// Drawing replays the orders that were found, which must not be cut short.
	replay := newSearch(piece{start: r.evidence.start}, time.Now().Add(time.Hour))
	replay.room = math.MaxInt / 2
	if err := porcupine.VisualizePath(replay.model(), info, path); err != nil {
		return fmt.Errorf("writing the picture: %w", err)
	}
	return nil
}
