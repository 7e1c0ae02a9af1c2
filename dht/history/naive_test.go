package history

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// A register is a key, with none of the model's short cuts.
type register struct {
	present        bool
	value          Value
	version, floor uint64
}

// run carries out op, giving a put this version.
func (r register) run(op Op, version uint64) (register, Op) {
	op.Outcome = OK
	switch {
	case op.Condition == IfAbsent && r.present, op.Condition == IfVersion && (!r.present || r.version != op.Expect):
		op.Outcome = Conflict
	case op.Kind == Put:
		op.Version = version
		r = register{true, op.Value, version, max(r.floor, version)}
	case !r.present:
		op.Outcome = NotFound
	case op.Kind == Delete:
		r = register{floor: r.floor}
	default:
		op.Value, op.Version = r.value, r.version
	}
	return r, op
}

// naive tries every order of ops. read has the version with which each value was read.
func naive(r register, ops []Op, read map[Value]uint64) bool {
	if !slices.ContainsFunc(ops, func(op Op) bool { return op.Outcome != Unknown }) {
		return true
	}
	for i, op := range ops {
		if slices.ContainsFunc(ops, func(o Op) bool { return o.Outcome != Unknown && o.Return < op.Call }) {
			continue
		}
		version := op.Version
		if op.Outcome == Unknown {
			version = read[op.Value]
		}
		after, got := r.run(op, version)
		falls := got.Kind == Put && got.Outcome == OK && version != 0 && version <= r.floor
		if !falls && (op.Outcome == Unknown || got == op) && naive(after, slices.Delete(slices.Clone(ops), i, i+1), read) {
			return true
		}
	}
	return false
}

// randomHistory runs a register that sometimes goes back in time.
func randomHistory(rng *rand.Rand) (ops []Op, read map[Value]uint64) {
	past := []register{{}}
	read = make(map[Value]uint64)
	for i := range 3 + rng.IntN(8) {
		at := time.Duration(100 * (i + 3))
		reach := []int64{10, 250}[rng.IntN(2)]
		op := Op{Kind: Kind(rng.IntN(3)), Call: at - time.Duration(rng.Int64N(reach)), Return: at + time.Duration(rng.Int64N(reach))}
		if op.Kind == Put {
			op.Value, op.Condition = Value(i+1), Condition(rng.IntN(2))
		}
		for _, earlier := range ops {
			if op.Kind != Get && earlier.Version != 0 && earlier.Return < op.Call && rng.IntN(2) == 0 {
				op = op.ifVersion(earlier.Version)
			}
		}
		r := past[len(past)-1]
		if rng.IntN(4) == 0 {
			r = past[rng.IntN(len(past))]
		}
		after, op := r.run(op, uint64(i+1))
		if op.Kind != Get && rng.IntN(3) == 0 {
			op.Outcome, op.Version = Unknown, 0
		} else if op.Kind == Get && op.Outcome == OK {
			read[op.Value] = op.Version
		}
		past, ops = append(past, after), append(ops, op)
	}
	return ops, read
}

func TestAgreesWithNaiveSearch(t *testing.T) {
	seen := make(map[Verdict]int)
	for seed := range uint64(30_000) {
		ops, read := randomHistory(rand.New(rand.NewPCG(seed, 0)))
		want := NotLinearizable
		if naive(register{}, ops, read) {
			want = Linearizable
		}
		seen[want]++
		for _, length := range []int{1, pieceLength} {
			if got, _ := checkKey(ops, length, time.Now().Add(time.Minute)); got != want {
				t.Fatalf("seed %d, pieces of %d: %v, want %v: %v", seed, length, got, want, ops)
			}
		}
	}
	if seen[Linearizable] < 1000 || seen[NotLinearizable] < 1000 {
		t.Errorf("too few of one verdict to mean much: %v", seen)
	}
}
