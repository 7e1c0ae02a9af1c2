package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/target"
	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
)

// ErrWrong means that the target gave an answer that it must not give.
var ErrWrong = errors.New("wrong answer")

// A caller makes one call at a time on the key of a given index. An error means that the target
// did not answer, or answered wrongly. Calls take no context that can end, which would cost every
// one of them time: the targets have timeouts of their own.
type caller interface {
	// read and write are the workload's.
	read(key int) error
	write(key int) error
	// load gives the key a value.
	load(key int) error
	// close follows the last call.
	close()
}

func (r *run) newCaller(number int) caller {
	plain := &plainCaller{r, target.Door(r.store, number)}
	switch {
	case r.history != nil:
		return r.newRecordingCaller(number, rand.Uint64())
	case r.Workload == Incr:
		return countingCaller{plain, plain.door.(target.Counter)}
	case r.Workload == Cache:
		return cachingCaller{plain}
	case r.Workload.operates():
		return operatingCaller{plain, plain.door.(target.Operator).Operation(string(r.Workload))}
	case r.Batch > 0:
		return &batchCaller{plainCaller: plain, batcher: plain.door.(target.Batcher), rng: r.newRand(r.Callers + number)}
	}
	if ring, ok := plain.door.(target.Client); ok {
		plain.door = ring.Client // as an application calls it, with no wrapper's frame beneath each call
	}
	return plain
}

// checkStore says what the run needs that the store lacks.
func (r *run) checkStore() error {
	door := target.Door(r.store, 0)
	_, records := door.(history.Store)
	_, counts := door.(target.Counter)
	_, batches := door.(target.Batcher)
	operator, _ := door.(target.Operator)
	ring, _ := door.(interface{ Cache() bool })
	switch {
	case r.Verify && !records:
		return errors.New("this target cannot be verified")
	case r.Workload == Incr && !counts, r.Workload.operates() && (operator == nil || operator.Operation(string(r.Workload)) == nil):
		return fmt.Errorf("this target does not offer the workload %s", r.Workload)
	case r.Batch > 0 && !batches:
		return errors.New("--batch is for a ring's own client, not for --redis or --http")
	case r.Verify && ring != nil && ring.Cache():
		return errors.New("--verify is for a ring in store mode: a cache may drop keys, and has no locks")
	}
	return nil
}

// A plainCaller gives each key the same value every time, and so can check a read on the spot.
type plainCaller struct {
	*run
	door target.Store
}

func (c *plainCaller) read(key int) error {
	item, err := c.door.Get(context.Background(), c.data.key(key))
	return c.checkRead(key, item.Value, err)
}

func (c *plainCaller) checkRead(key int, value []byte, err error) error {
	switch {
	case err == nil && bytes.Equal(value, c.data.value(uint64(key))):
		return nil
	case err == nil:
		return wrongValue(c.data.key(key))
	case errors.Is(err, dht.ErrNotFound):
		return fmt.Errorf("%w: key %s was stored, but is gone", ErrWrong, c.data.key(key))
	}
	return err
}

func (c *plainCaller) write(key int) error {
	_, err := c.door.Put(context.Background(), c.data.key(key), c.data.value(uint64(key)))
	return err
}

func (c *plainCaller) load(key int) error { return c.write(key) }

func (*plainCaller) close() {}

// A cachingCaller reads through: it stores each key that it does not find.
type cachingCaller struct{ *plainCaller }

func (c cachingCaller) read(key int) error {
	item, err := c.door.Get(context.Background(), c.data.key(key))
	if !errors.Is(err, dht.ErrNotFound) {
		return c.checkRead(key, item.Value, err)
	}
	if err = c.write(key); err == nil {
		c.misses.Add(1)
	}
	return err
}

// An operatingCaller does one operation to keys that were loaded as usual.
type operatingCaller struct {
	*plainCaller
	operation target.Operation
}

func (c operatingCaller) write(key int) error {
	err := c.operation(context.Background(), c.data.key(key), c.data.value(uint64(key)))
	if errors.Is(err, dht.ErrConflict) || errors.Is(err, dht.ErrNotFound) {
		return fmt.Errorf("%w: key %s lacks the value that it was given: %w", ErrWrong, c.data.key(key), err)
	}
	return err
}

// A batchCaller adds more keys to the one that it is given. A batch fails if any of them does.
type batchCaller struct {
	*plainCaller
	batcher target.Batcher
	rng     *rand.PCG
	keys    []int
	ops     []dht.Op
}

func (c *batchCaller) read(key int) error  { return c.batch(dht.OpGet, key) }
func (c *batchCaller) write(key int) error { return c.batch(dht.OpPut, key) }

func (c *batchCaller) batch(kind dht.Kind, key int) error {
	c.keys, c.ops = c.keys[:0], c.ops[:0]
	for ; len(c.ops) < c.Batch; key = c.chooser.choose(c.rng.Uint64()) {
		op := dht.Op{Kind: kind, Key: c.data.key(key)}
		if kind == dht.OpPut {
			op.Value = c.data.value(uint64(key))
		}
		c.keys, c.ops = append(c.keys, key), append(c.ops, op)
	}
	var failure error
	results := c.batcher.Batch(context.Background(), c.ops)
	for i := range results {
		err := results[i].Err
		if kind == dht.OpGet {
			err = c.checkRead(c.keys[i], results[i].Value, err)
		}
		if err != nil && (failure == nil || errors.Is(err, ErrWrong)) {
			failure = err
		}
	}
	return failure
}

func wrongValue(key string) error {
	return fmt.Errorf("%w: key %s has a value that this run did not give it", ErrWrong, key)
}

func unknown(err error) bool { return history.OutcomeOf(err) == history.Unknown }
