package target

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/valkey-io/valkey-go"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
)

// Get implements Store.
func (r *redis) Get(ctx context.Context, key string) (dht.Item, error) {
	value, err := r.client.Do(ctx, r.client.B().Get().Key(key).Build()).AsBytes()
	switch {
	case err == nil:
		return dht.Item{Value: value}, nil
	case valkey.IsValkeyNil(err):
		return dht.Item{}, dht.ErrNotFound
	}
	return dht.Item{}, noReply(err, false)
}

// Put implements Store.
func (r *redis) Put(ctx context.Context, key string, value []byte, _ ...dht.Option) (uint64, error) {
	_, err := r.write(ctx, r.client.B().Set().Key(key).Value(valkey.BinaryString(value)).Build())
	return 0, err
}

// Incr implements Counter.
func (r *redis) Incr(ctx context.Context, key string, n int64, _ ...dht.Option) (int64, error) {
	return r.writeForNumber(ctx, r.client.B().Incrby().Key(key).Increment(n).Build())
}

// Call implements history.Store. There are no versions, so no request has one for its condition.
func (r *redis) Call(ctx context.Context, req history.Request) (dht.Item, error) {
	switch req.Kind {
	case history.Put:
		_, err := r.write(ctx, r.set(req))
		return dht.Item{}, err
	case history.Delete:
		return dht.Item{}, r.delete(ctx, req)
	case history.Incr:
		sum, err := r.Incr(ctx, req.Key, 1)
		return dht.Item{Value: strconv.AppendInt(nil, sum, 10)}, err
	}
	return r.Get(ctx, req.Key)
}

// ComparesValues implements history.Store.
func (r *redis) ComparesValues() bool { return r.comparesValues }

func (r *redis) set(req history.Request) valkey.Completed {
	set := r.client.B().Arbitrary("SET").Keys(req.Key).Args(valkey.BinaryString(req.Data))
	switch req.Condition {
	case history.IfAbsent:
		set = set.Args("NX")
	case history.IfPresent:
		set = set.Args("XX")
	case history.IfValue:
		set = set.Args("IFEQ", valkey.BinaryString(req.Expected))
	}
	if req.Lifetime != 0 {
		set = set.Args("PX", strconv.FormatInt(req.Lifetime.Milliseconds(), 10))
	}
	return set.Build()
}

func (r *redis) delete(ctx context.Context, req history.Request) error {
	del, unmet := r.client.B().Del().Key(req.Key).Build(), dht.ErrNotFound
	if req.Condition == history.IfValue {
		del, unmet = r.client.B().Arbitrary("DELIFEQ").Keys(req.Key).Args(valkey.BinaryString(req.Expected)).Build(), dht.ErrConflict
	}
	deleted, err := r.writeForNumber(ctx, del)
	if err == nil && deleted == 0 {
		return unmet
	}
	return err
}

func (r *redis) write(ctx context.Context, cmd valkey.Completed) (valkey.ValkeyResult, error) {
	if r.waiter != nil {
		return r.waiter.write(cmd)
	}
	reply := r.client.Do(ctx, cmd)
	return reply, writeError(reply.Error())
}

func (r *redis) writeForNumber(ctx context.Context, cmd valkey.Completed) (int64, error) {
	reply, err := r.write(ctx, cmd)
	if err != nil {
		return 0, err
	}
	n, err := reply.AsInt64()
	return n, writeError(err)
}

// writeError tells a write that was refused or never sent from one that may have happened. Of the
// errors that a server replies, only a ring's UNCERTAIN leaves that open.
func writeError(err error) error {
	if err == nil {
		return nil
	}
	switch refusal, refused := valkey.IsValkeyErr(err); {
	case valkey.IsValkeyNil(err):
		return dht.ErrConflict
	case refused && !strings.HasPrefix(refusal.Error(), "UNCERTAIN"):
		return fmt.Errorf("%w: %w", dht.ErrUnavailable, err)
	}
	return noReply(err, true)
}
