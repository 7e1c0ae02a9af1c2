package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/target"
	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
)

// stampSize is the length of the number that starts each value of a verified run.
const stampSize = 8

// A recordingCaller writes unique values, and adds every call to the run's history.
type recordingCaller struct {
	*run
	number int
	rng    *rand.Rand
	buffer []byte
}

func (c *recordingCaller) read(key int) error { return c.do(key, history.Op{Kind: history.Get}) }
func (c *recordingCaller) load(key int) error { return c.do(key, history.Op{Kind: history.Put}) }

func (c *recordingCaller) write(key int) error {
	if _, ok := c.store.(target.Conditional); !ok {
		return c.load(key)
	}
	for {
		if op := c.history.Pick(c.rng, c.number, c.data.key(key)); op.Kind != history.Get {
			return c.do(key, op)
		}
	}
}

func (c *recordingCaller) do(key int, op history.Op) error {
	var item dht.Item
	var err error
	ctx := context.Background()
	op.Key, op.Caller, op.Call = c.data.key(key), c.number, c.history.Now()
	switch op.Kind {
	case history.Get:
		if item, err = c.store.Get(ctx, op.Key); err == nil {
			op.Value, op.Version = c.decode(key, item.Value), item.Version
		}
	case history.Put:
		op.Value = c.history.NewValue()
		op.Version, err = c.store.Put(ctx, op.Key, c.encode(key, op.Value), op.Options()...)
	case history.Delete:
		err = c.store.(target.Conditional).Delete(ctx, op.Key, op.Options()...)
	}
	op.Return, op.Outcome = c.history.Now(), history.OutcomeOf(err)
	c.history.Record(op)
	switch {
	case op.Value == history.Garbage:
		return wrongValue(op.Key)
	case op.Outcome == history.NotFound, op.Outcome == history.Conflict:
		return nil
	case err != nil:
		c.buffer = nil // a client that gave up on a write may not have let go of it
	}
	return err
}

// encode returns the stamp, followed by bytes that depend on it and on the key.
func (c *recordingCaller) encode(key int, stamp history.Value) []byte {
	c.buffer = append(c.buffer[:0], c.data.value(uint64(key)+uint64(stamp))...)
	binary.BigEndian.PutUint64(c.buffer, uint64(stamp))
	return c.buffer
}

func (c *recordingCaller) decode(key int, value []byte) history.Value {
	if len(value) != c.data.size {
		return history.Garbage
	}
	stamp := binary.BigEndian.Uint64(value)
	if !bytes.Equal(value[stampSize:], c.data.value(uint64(key) + stamp)[stampSize:]) {
		return history.Garbage
	}
	return history.Value(stamp)
}

// verify reads every key back, so that no write goes unseen, and checks the history.
func (r *run) verify(report *Report) {
	r.progress(Progress{Phase: ReadingBack})
	// An interrupted run deserves its verdict too.
	unread := r.sweep(context.Background(), ReadingBack, caller.read)
	r.progress(Progress{Phase: Checking})
	report.History = r.history.Check(r.CheckTimeout)
	report.unread = unread
	verdict := report.History.Verdict
	if verdict == history.Linearizable && unread != nil {
		verdict = history.Undecided
	}
	linearizable := verdict == history.Linearizable
	counts := r.history.Counts()
	report.Linearizable, report.Verdict, report.Checked = &linearizable, verdict.String(), counts.Known+counts.Unknown
}
