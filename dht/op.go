package dht

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// The longest key and value, in bytes. Both may hold any bytes, or none.
const (
	MaxKeySize   = wire.MaxKey
	MaxValueSize = wire.MaxValue
)

// A Kind is what an Op does.
type Kind uint8

// The kinds. The last four keep the key's lifetime, and take a missing value for empty, or zero.
const (
	OpGet       Kind = iota
	OpStat           // OpGet with the value's length in place of the value
	OpPut            // stores Value
	OpDelete         // removes the value
	OpExpire         // sets the lifetime by TTL or ExpiresAt, or with neither clears it
	OpIncr           // adds N to a 64-bit integer, stored as decimal text
	OpIncrFloat      // adds the decimal number in Value, with a mantissa of 64 bits
	OpAppend         // adds Value at the end
	OpSetRange       // writes Value at offset N, after zero bytes if need be
)

var kinds = [...]struct {
	name     string
	op       protocol.Op
	takes    protocol.Flags
	lifetime bool
}{
	OpGet:       {name: "get", op: protocol.Get},
	OpStat:      {name: "stat", op: protocol.Stat},
	OpPut:       {"put", protocol.Put, valueConditions | protocol.KeepLifetime | protocol.Previous, true},
	OpDelete:    {"delete", protocol.Delete, valueConditions&^protocol.IfAbsent | protocol.Previous, false},
	OpExpire:    {"expire", protocol.Expire, valueConditions&^protocol.IfAbsent | lifetimeConditions | protocol.Previous, true},
	OpIncr:      {"incr", protocol.Incr, valueConditions, false},
	OpIncrFloat: {"incr_float", protocol.IncrFloat, valueConditions, false},
	OpAppend:    {"append", protocol.Append, valueConditions, false},
	OpSetRange:  {"set_range", protocol.SetRange, valueConditions, false},
}

// String returns the kind's name in lower case.
func (k Kind) String() string {
	if int(k) >= len(kinds) {
		return fmt.Sprintf("kind %d", k)
	}
	return kinds[k].name
}

// An Op is one operation on one key, for Do and Batch.
type Op struct {
	Kind    Kind
	Key     string
	Value   []byte
	N       int64
	Options []Option
}

// An Item is a key's value.
type Item struct {
	Value []byte
	// Version changes with every write to the key, and only rises, even across a delete.
	Version uint64
	// ExpiresAt is zero unless the value has a lifetime.
	ExpiresAt time.Time
}

func (item *Item) expireAt(unixMilli int64) {
	if unixMilli != 0 {
		item.ExpiresAt = time.UnixMilli(unixMilli)
	}
}

// A Result is how an Op ended. With ErrConflict it still describes the key.
type Result struct {
	// Item has the key's version and expiry after the operation. Its Value is what OpGet read,
	// the sum of OpIncrFloat or, with the option Previous, the value from before.
	Item
	// Found reports whether the key had a value before the operation.
	Found bool
	// N is the sum of OpIncr, or the value's length after OpStat, OpAppend or OpSetRange.
	N   int64
	Err error
}

// Do has the key's primary carry out one operation, at one instant. It keeps nothing of op.
func (c *Client) Do(ctx context.Context, op Op) (result Result) {
	c.observed(ctx, &op, &result)
	return result
}

func (c *Client) observed(ctx context.Context, op *Op, result *Result) {
	observe := c.observer.Load()
	if observe == nil {
		c.do(ctx, op, result)
		return
	}
	began := time.Now()
	c.do(ctx, op, result)
	(*observe)(op.Kind, time.Since(began), result.Err)
}

// Observe has the client report every operation on a key, as it ends, for metrics. An operation
// in a batch takes as long as its batch. It replaces any earlier observer.
func (c *Client) Observe(observe func(kind Kind, took time.Duration, err error)) {
	c.observer.Store(&observe)
}

func (c *Client) do(ctx context.Context, op *Op, result *Result) {
	x := c.newExchange()
	err := op.translate(&x.request)
	if err == nil {
		err = x.run(ctx)
	}
	if err == nil {
		result.read(&x.reply)
	} else {
		*result = Result{Err: err}
	}
	x.release()
}

// keyBytes returns a key's own memory, which must not be changed.
func keyBytes(key string) []byte { return unsafe.Slice(unsafe.StringData(key), len(key)) }

// translate checks an operation and makes req its request.
func (op *Op) translate(req *protocol.Request) error {
	switch {
	case int(op.Kind) >= len(kinds):
		return fmt.Errorf("%w: there is no operation of %v", ErrInvalid, op.Kind)
	case len(op.Key) > MaxKeySize:
		return keyTooLarge(op.Key)
	case len(op.Value) > MaxValueSize:
		return fmt.Errorf("%w: the value has %d bytes, and the limit is 16 MiB", ErrTooLarge, len(op.Value))
	case op.Kind == OpSetRange && op.N < 0:
		return fmt.Errorf("%w: an offset cannot be below zero", ErrInvalid)
	}
	*req = protocol.Request{}
	req.Op, req.Key, req.Value, req.Number = kinds[op.Kind].op, keyBytes(op.Key), op.Value, op.N
	for i := range op.Options {
		if err := op.Options[i].apply(op.Kind, req); err != nil {
			return err
		}
	}
	return nil
}

func keyTooLarge(key string) error {
	return fmt.Errorf("%w: the key has %d bytes, and the limit is 64 KiB", ErrTooLarge, len(key))
}

var errPrimaryChanged = errors.New("the key's primary changed before the write was on every copy")

// read interprets a reply with a final outcome.
func (r *Result) read(reply *protocol.Reply) {
	*r = Result{}
	if reply.Outcome != protocol.Done {
		if r.Err = errorOf(reply.Outcome); reply.Outcome != protocol.Conflict && reply.Outcome != protocol.Long {
			return
		}
	}
	r.Value, r.Version, r.Found, r.N = reply.Value, reply.Version, reply.Found, reply.Number
	r.expireAt(reply.ExpiresAt)
}

func errorOf(outcome protocol.Outcome) error {
	switch outcome {
	case protocol.Conflict:
		return ErrConflict
	case protocol.Long:
		return ErrLongValue
	case protocol.NotFound:
		return ErrNotFound
	case protocol.NotNumber:
		return ErrNotNumber
	case protocol.Overflow:
		return ErrOverflow
	case protocol.TooLarge:
		return fmt.Errorf("%w: the value would grow past the limit of 16 MiB", ErrTooLarge)
	case protocol.Full:
		return fmt.Errorf("%w: a holder of the key is at its memory limit; delete keys, add nodes or raise --max-memory", ErrFull)
	}
	return unknownOutcome(errPrimaryChanged)
}
