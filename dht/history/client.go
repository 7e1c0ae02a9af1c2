package history

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"

	"github.com/ringlet-dht/ringlet/dht"
)

// OutcomeOf returns the outcome that a client's error stands for.
func OutcomeOf(err error) Outcome {
	switch {
	case err == nil:
		return OK
	case errors.Is(err, dht.ErrUnknownOutcome):
		return Unknown
	case errors.Is(err, dht.ErrNotFound):
		return NotFound
	case errors.Is(err, dht.ErrConflict):
		return Conflict
	}
	return Dropped
}

// Options returns op's condition as a client takes it.
func (op Op) Options() []dht.Option {
	switch op.Condition {
	case IfAbsent:
		return []dht.Option{dht.IfAbsent()}
	case IfVersion:
		return []dht.Option{dht.IfVersion(op.Expect)}
	}
	return nil
}

// Pick returns a random call on the key, yet to be made: half are gets, and the rest puts and
// deletes with every condition. If-version asks for the version last returned to any caller.
func (r *Recorder) Pick(rng *rand.Rand, caller int, key string) Op {
	op := Op{Key: key, Caller: caller}
	_, version := r.last(key)
	switch n := rng.IntN(100); {
	case n < 50:
		op.Kind = Get
	case n < 75:
		op.Kind = Put
	case n < 82:
		op.Kind, op.Condition = Put, IfAbsent
	case n < 92:
		op.Kind, op.Condition, op.Expect = Put, IfVersion, version
	case n < 97:
		op.Kind = Delete
	default:
		op.Kind, op.Condition, op.Expect = Delete, IfVersion, version
	}
	if op.Condition == IfVersion && op.Expect == 0 {
		op.Condition = Always
	}
	return op
}

// Do makes the call that op's Key, Kind, Condition and Expect describe, and records it. A put
// writes a new value. Do returns the finished op and, unless the ring answered, the client's error.
func (r *Recorder) Do(ctx context.Context, c *dht.Client, op Op) (Op, error) {
	var err error
	op.Call = r.Now()
	switch op.Kind {
	case Get:
		var item dht.Item
		if item, err = c.Get(ctx, op.Key); err == nil {
			op.Value, op.Version = Garbage, item.Version
			if n, err := strconv.ParseUint(string(item.Value), 10, 64); err == nil {
				op.Value = Value(n)
			}
		}
	case Put:
		op.Value = r.NewValue()
		op.Version, err = c.Put(ctx, op.Key, strconv.AppendUint(nil, uint64(op.Value), 10), op.Options()...)
	case Delete:
		err = c.Delete(ctx, op.Key, op.Options()...)
	}
	op.Return, op.Outcome = r.Now(), OutcomeOf(err)
	r.Record(op)
	if op.Outcome == NotFound || op.Outcome == Conflict {
		return op, nil
	}
	return op, err
}

// Random makes and records one random call on the key: see [Recorder.Pick] and [Recorder.Do].
// Each caller needs an rng of its own.
func (r *Recorder) Random(ctx context.Context, c *dht.Client, rng *rand.Rand, caller int, key string) (Op, error) {
	return r.Do(ctx, c, r.Pick(rng, caller, key))
}
