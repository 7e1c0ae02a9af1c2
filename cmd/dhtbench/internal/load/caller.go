package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
)

// ErrWrong means that the target gave an answer that it must not give.
var ErrWrong = errors.New("wrong answer")

// A caller makes one call at a time on the key of a given index. An error means that the target
// did not answer, or answered wrongly. Calls take no context that can end, which would cost every
// one of them time: the targets have timeouts of their own.
type caller interface {
	read(key int) error
	// write is the workload's write.
	write(key int) error
	// load is a plain put.
	load(key int) error
}

// A plainCaller gives each key the same value every time, and so can check a read on the spot.
type plainCaller struct{ *run }

func (c plainCaller) read(key int) error {
	item, err := c.store.Get(context.Background(), c.data.key(key))
	switch {
	case err == nil && bytes.Equal(item.Value, c.data.value(uint64(key))):
		return nil
	case err == nil:
		return wrongValue(c.data.key(key))
	case errors.Is(err, dht.ErrNotFound):
		return fmt.Errorf("%w: key %s was stored, but is gone", ErrWrong, c.data.key(key))
	}
	return err
}

func (c plainCaller) write(key int) error {
	_, err := c.store.Put(context.Background(), c.data.key(key), c.data.value(uint64(key)))
	return err
}

func (c plainCaller) load(key int) error { return c.write(key) }

func wrongValue(key string) error {
	return fmt.Errorf("%w: key %s has a value that this run did not give it", ErrWrong, key)
}

func (r *run) newCaller(number int) caller {
	if r.history == nil {
		return plainCaller{r}
	}
	return &recordingCaller{run: r, number: number, rng: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))}
}

func unknown(err error) bool { return history.OutcomeOf(err) == history.Unknown }
