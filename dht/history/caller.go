package history

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/ring"
)

// MinValueSize is the length of the number that makes each value unique.
const MinValueSize = 8

const (
	// lockLifetime is about as long as a failover, so that locks both survive one and are lost.
	lockLifetime = time.Second
	// holdPoll is how often a lock's holder looks at its context.
	holdPoll = 10 * time.Millisecond
)

// A Caller makes calls, one at a time, and records them.
type Caller struct {
	// Store may be changed between calls, for another way to the same keys.
	Store Store
	// ValueSize is the length of each value, or MinValueSize if that is more. All the callers of
	// a history must agree on it.
	ValueSize int

	history *Recorder
	number  int
	rng     *rand.Rand
	closed  chan struct{}
	holders sync.WaitGroup
}

// NewCaller returns a caller whose choices follow from its number and the seed. Close it before
// the history is checked.
func (r *Recorder) NewCaller(store Store, number int, seed uint64) *Caller {
	return &Caller{
		Store: store, history: r, number: number,
		rng: rand.New(rand.NewPCG(seed, uint64(number))), closed: make(chan struct{}),
	}
}

// Close gives up the caller's locks, and waits until that is done. It must follow the last call.
func (c *Caller) Close() {
	close(c.closed)
	c.holders.Wait()
}

// Random makes a read or, as often, a write from [Caller.PickWrite].
func (c *Caller) Random(ctx context.Context, key string, role Role) (Op, error) {
	if c.rng.IntN(2) == 0 {
		return c.Do(ctx, role.Read(key))
	}
	return c.Do(ctx, c.PickWrite(key, role))
}

// Do makes the call that op's Key, Kind, Condition, Expect and Lifetime describe, and records it.
// A put writes a new value. A lock that is free is taken, and held in the background for a while.
// Do returns the finished op and, unless the store answered, the error.
func (c *Caller) Do(ctx context.Context, op Op) (Op, error) {
	call := c.call
	if op.Kind == Lock {
		call = c.lock
	}
	op.Caller = c.number
	err := call(ctx, &op)
	op.Return, op.Outcome = c.history.Now(), OutcomeOf(err)
	c.history.Record(op)
	if op.Outcome == NotFound || op.Outcome == Conflict {
		return op, nil
	}
	return op, err
}

func (c *Caller) call(ctx context.Context, op *Op) error {
	var data, expected []byte
	if op.Kind == Put {
		op.Value = c.history.NewValue()
		data = c.encode(op.Key, op.Value)
	}
	if op.Condition == IfValue {
		expected = c.encode(op.Key, Value(op.Expect))
	}
	op.Call = c.history.Now()
	item, err := c.Store.Call(ctx, Request{*op, data, expected})
	switch {
	case err != nil:
	case op.Kind == Put:
		op.Version = item.Version
	case op.Kind == Get:
		op.Value, op.Version = c.decode(op.Key, item.Value), item.Version
	case op.Kind == Incr, op.Kind == Count:
		op.Value = Garbage
		if sum, err := strconv.ParseUint(string(item.Value), 10, 63); err == nil {
			op.Value = Value(sum)
		}
	}
	return err
}

func (c *Caller) lock(ctx context.Context, op *Op) error {
	op.Call = c.history.Now()
	lock, err := c.Store.(Locker).TryLock(ctx, op.Key, lockLifetime)
	if err != nil {
		return err
	}
	op.Version = lock.Token()
	// Most holds are short, so that the lock changes hands often. The rest need renewing.
	longest := lockLifetime / 10
	if c.rng.IntN(8) == 0 {
		longest = 3 * lockLifetime
	}
	key, length := op.Key, time.Duration(c.rng.Int64N(int64(longest)))
	c.holders.Go(func() { c.hold(ctx, key, lock, length) })
	return nil
}

// hold keeps a lock for so long at most, and records the last time that its context was alive.
func (c *Caller) hold(ctx context.Context, key string, lock *dht.Lock, length time.Duration) {
	var alive time.Duration
	for until := c.history.Now() + length; alive < until; {
		now := c.history.Now()
		if lock.Context().Err() != nil {
			break
		}
		alive = now
		select {
		case <-time.After(holdPoll):
		case <-c.closed:
			until = now
		}
	}
	if alive != 0 {
		c.history.Record(Op{Key: key, Caller: c.number, Kind: Hold, Version: lock.Token(), Call: alive, Return: alive})
	}
	_ = lock.Unlock(context.WithoutCancel(ctx)) // if that fails, the lock lasts out its lifetime
}

// encode returns the value's number, followed by bytes that depend on it and on the key.
func (c *Caller) encode(key string, value Value) []byte {
	size := max(c.ValueSize, MinValueSize)
	data := binary.BigEndian.AppendUint64(make([]byte, 0, size+8), uint64(value))
	for noise := rand.NewPCG(uint64(ring.HashString(key)), uint64(value)); len(data) < size; {
		data = binary.BigEndian.AppendUint64(data, noise.Uint64())
	}
	return data[:size]
}

func (c *Caller) decode(key string, data []byte) Value {
	if len(data) >= MinValueSize {
		if value := Value(binary.BigEndian.Uint64(data)); bytes.Equal(data, c.encode(key, value)) {
			return value
		}
	}
	return Garbage
}
