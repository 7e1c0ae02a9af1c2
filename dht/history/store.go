package history

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
)

// A Store is what a [Caller] calls: a [Ring], or another way to the same keys.
type Store interface {
	// Call makes any call but a Lock, and reports errors as package dht does. It returns the value
	// that was found, or a counter's sum in decimal, and the version if the store has versions.
	Call(ctx context.Context, req Request) (dht.Item, error)
	// ComparesValues reports whether Call takes IfValue.
	ComparesValues() bool
}

// A Locker is a Store with locks.
type Locker interface {
	Store
	TryLock(ctx context.Context, key string, lifetime time.Duration) (*dht.Lock, error)
}

// A Request is an Op with the bytes that its Value and its Expect stand for.
type Request struct {
	Op
	Data, Expected []byte
}

// A Ring is a ring's client as a [Locker].
type Ring struct{ *dht.Client }

// Call implements Store.
func (r Ring) Call(ctx context.Context, req Request) (item dht.Item, err error) {
	switch req.Kind {
	case Put:
		item.Version, err = r.Put(ctx, req.Key, req.Data, req.options()...)
	case Delete:
		err = r.Delete(ctx, req.Key, req.options()...)
	case Incr:
		var sum int64
		sum, err = r.Incr(ctx, req.Key, 1)
		item.Value = strconv.AppendInt(nil, sum, 10)
	default:
		item, err = r.Get(ctx, req.Key)
	}
	return item, err
}

// ComparesValues implements Store.
func (Ring) ComparesValues() bool { return true }

func (req Request) options() []dht.Option {
	var options []dht.Option
	if req.Lifetime != 0 {
		options = append(options, dht.TTL(req.Lifetime))
	}
	switch req.Condition {
	case IfAbsent:
		return append(options, dht.IfAbsent())
	case IfPresent:
		return append(options, dht.IfPresent())
	case IfVersion:
		return append(options, dht.IfVersion(req.Expect))
	case IfValue:
		return append(options, dht.IfValue(req.Expected))
	}
	return options
}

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
