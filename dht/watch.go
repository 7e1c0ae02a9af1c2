package dht

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
)

// MaxWatches is how many watches, and waits for a lock, one client may have at once.
const MaxWatches = 8192

// A Change is a state of a watched key.
type Change struct {
	Item
	// Present is false if the key has no value: it was deleted, expired or never put.
	Present bool
}

// Watch returns the key's current state and then its changes, in order, whatever joins or fails
// meanwhile. It asks for each state when the loop is ready for it, so a watcher that is slower than
// the writers skips to the latest, and never holds them up.
//
// It ends without an error when ctx does, and with ErrUnavailable if the key stays unavailable for
// the client's timeout.
func (c *Client) Watch(ctx context.Context, key string) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		defer c.watches.Add(-1)
		if c.watches.Add(1) > MaxWatches {
			yield(Change{}, fmt.Errorf("%w: a client may have %d watches at once", ErrUnavailable, MaxWatches))
			return
		}
		var state Result
		for c.do(ctx, &Op{Kind: OpGet, Key: key}, &state); ctx.Err() == nil; state = c.awaitChange(ctx, key, state.Version) {
			if state.Err != nil && !errors.Is(state.Err, ErrNotFound) {
				yield(Change{}, state.Err)
				return
			}
			if !yield(Change{state.Item, state.Found}, nil) {
				return
			}
		}
	}
}

// maxWatchedValue is the longest value that comes with word of its change. A longer one is fetched
// afterwards, or one write would have a node copy it for thousands of watchers without a break.
const maxWatchedValue = 16 << 10

// awaitChange reads the key once its version is not the one seen, where zero is no value.
func (c *Client) awaitChange(ctx context.Context, key string, seen uint64) (state Result) {
	x := c.newExchange()
	defer x.release()
	for {
		x.request = protocol.Request{Op: protocol.Watch, Key: keyBytes(key), Version: seen, Flags: protocol.IfAtMost, AtMost: maxWatchedValue}
		x.deadline = time.Now().Add(2*protocol.WatchHold + c.timeout) // a new primary holds it afresh
		if err := x.run(ctx); err != nil {
			return Result{Err: err}
		}
		if state.read(&x.reply); errors.Is(state.Err, ErrLongValue) {
			c.do(ctx, &Op{Kind: OpGet, Key: key}, &state)
		}
		if state.Version != seen || state.Err != nil && !errors.Is(state.Err, ErrNotFound) {
			return state
		}
	}
}
