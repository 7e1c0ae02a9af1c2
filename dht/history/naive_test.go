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
	expires        time.Duration
}

// run carries out op, giving a put this version.
func (r register) run(op Op, version uint64) (register, Op) {
	op.Outcome = OK
	switch {
	case op.Condition == IfAbsent && r.present,
		op.Condition >= IfVersion && !r.present,
		op.Condition == IfVersion && r.version != op.Expect,
		op.Condition == IfValue && uint64(r.value) != op.Expect:
		op.Outcome = Conflict
	case op.Kind == Put:
		op.Version = version
		r = register{true, op.Value, version, max(r.floor, version), op.expires()}
	case op.Kind == Incr:
		op.Value = r.value + 1
		r = register{present: true, value: op.Value}
	case !r.present:
		op.Outcome = NotFound
	case op.Kind == Delete:
		r = register{floor: r.floor}
	default:
		op.Value, op.Version = r.value, r.version
	}
	return r, op
}

// naive tries every order of ops and of expiry. read has the version with which each value was read.
func naive(r register, ops []Op, read map[Value]uint64) bool {
	dueBefore := func(t time.Duration) bool {
		return slices.ContainsFunc(ops, func(op Op) bool { return op.Outcome != Unknown && op.Return < t })
	}
	if !dueBefore(time.Hour) || r.expires != 0 && !dueBefore(r.expires) && naive(register{floor: r.floor}, ops, read) {
		return true
	}
	for i, op := range ops {
		if dueBefore(op.Call) {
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

// randomCall returns the next call of a history, which takes effect at about the time of its number.
func randomCall(rng *rand.Rand, earlier []Op, kinds ...Kind) Op {
	at := time.Duration(100 * (len(earlier) + 3))
	reach := []int64{10, 250}[rng.IntN(2)]
	op := Op{Kind: kinds[rng.IntN(len(kinds))], Call: at - time.Duration(rng.Int64N(reach)), Return: at + time.Duration(rng.Int64N(reach))}
	if op.Kind != Put && op.Kind != Delete {
		return op
	}
	op.Condition = []Condition{Always, IfPresent}[rng.IntN(2)]
	if op.Kind == Put {
		op.Value, op.Condition = Value(len(earlier)+1), []Condition{Always, IfAbsent, IfPresent}[rng.IntN(3)]
		if rng.IntN(2) == 0 {
			op.Lifetime = expiryMargin + time.Duration(rng.IntN(600))
		}
	}
	for _, known := range earlier {
		if known.Version != 0 && known.Return < op.Call && rng.IntN(3) == 0 {
			op = []Op{op.ifVersion(known.Version), op.ifValue(known.Value)}[rng.IntN(2)]
		}
	}
	return op
}

// randomHistory runs a register that sometimes goes back in time, and lets values expire at any.
func randomHistory(rng *rand.Rand, kinds ...Kind) (ops []Op, read map[Value]uint64) {
	past := []register{{}}
	read = make(map[Value]uint64)
	for i := range 3 + rng.IntN(8) {
		r := past[len(past)-1]
		if rng.IntN(4) == 0 {
			r = past[rng.IntN(len(past))]
		}
		if r.expires != 0 && rng.IntN(3) == 0 {
			r = register{floor: r.floor}
		}
		after, op := r.run(randomCall(rng, ops, kinds...), uint64(i+1))
		if op.Kind != Get && op.Kind != Count && rng.IntN(3) == 0 {
			op.Outcome, op.Version = Unknown, 0
		} else if op.Kind == Get && op.Outcome == OK {
			read[op.Value] = op.Version
		}
		past, ops = append(past, after), append(ops, op)
	}
	return ops, read
}

// agree compares the check with a naive one, on histories from so many seeds.
func agree(t *testing.T, seeds uint64, generate func(*rand.Rand) (ops []Op, linearizable bool)) {
	t.Parallel()
	seen := make(map[Verdict]uint64)
	for seed := range seeds {
		ops, linearizable := generate(rand.New(rand.NewPCG(seed, 0)))
		want := NotLinearizable
		if linearizable {
			want = Linearizable
		}
		seen[want]++
		for _, length := range []int{1, pieceLength} {
			if got, _ := checkKey(ops, length, time.Now().Add(time.Minute)); got != want {
				t.Fatalf("seed %d, pieces of %d: %v, want %v: %v", seed, length, got, want, ops)
			}
		}
	}
	if seen[Linearizable] < seeds/30 || seen[NotLinearizable] < seeds/30 {
		t.Errorf("too few of one verdict to mean much: %v", seen)
	}
}

func TestRegisterAgreesWithNaiveSearch(t *testing.T) {
	agree(t, 30_000, func(rng *rand.Rand) ([]Op, bool) {
		ops, read := randomHistory(rng, Get, Put, Put, Delete)
		return ops, naive(register{}, ops, read)
	})
}

func TestCounterAgreesWithNaiveSearch(t *testing.T) {
	agree(t, 3000, func(rng *rand.Rand) ([]Op, bool) {
		ops, read := randomHistory(rng, Incr, Count)
		return ops, naive(register{}, ops, read)
	})
}

// The naive check of a lock compares every two holders.
func TestLockAgreesWithNaiveCheck(t *testing.T) {
	agree(t, 3000, func(rng *rand.Rand) ([]Op, bool) {
		var locks, holds []Op
		for i := range 2 + rng.IntN(4) {
			op := randomCall(rng, locks, Lock)
			op.Version = uint64(4*i + 1 + rng.IntN(6))
			until := op.Return + 1 + time.Duration(rng.IntN(100))
			locks, holds = append(locks, op), append(holds, Op{Kind: Hold, Version: op.Version, Call: until, Return: until})
		}
		sound := true
		for i, a := range locks {
			for j, b := range locks {
				sound = sound && (i == j || a.Version > b.Version || a.Version < b.Version && holds[i].Call <= b.Return)
			}
		}
		return append(locks, holds...), sound
	})
}
