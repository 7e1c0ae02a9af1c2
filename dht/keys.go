package dht

import (
	"context"
	"fmt"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// The longest key and value, in bytes. Both may hold any bytes, or none.
const (
	MaxKeySize   = wire.MaxKey
	MaxValueSize = wire.MaxValue
)

// An Item is a key's value.
type Item struct {
	Value []byte
	// Version changes with every write to the key, and only rises, even across a delete.
	Version uint64
	// ExpiresAt is zero unless the value was put with a lifetime.
	ExpiresAt time.Time
}

// An Option changes what a write does.
type Option struct {
	condition protocol.Condition
	version   uint64
	lifetime  lifetime
	ttl       time.Duration
	expiresAt int64 // Unix milliseconds; zero is never
}

// A lifetime is the way in which an Option says when a value expires.
type lifetime uint8

const (
	unstated lifetime = iota
	relative
	absolute
)

// endOfTime is the start of the year 10000 in Unix seconds. RFC 3339, and so a dump, ends there.
const endOfTime = 253402300800

// IfAbsent makes a Put fail with ErrConflict if the key has a value.
func IfAbsent() Option { return Option{condition: protocol.IfAbsent} }

// IfVersion makes a write fail with ErrConflict unless the key has a value of this version.
func IfVersion(version uint64) Option {
	return Option{condition: protocol.IfVersion, version: version}
}

// TTL makes the value of a Put expire after d, by the clock of the key's primary. A later Put
// without it clears the lifetime.
func TTL(d time.Duration) Option { return Option{lifetime: relative, ttl: d} }

// ExpiresAt makes the value of a Put expire at t, cut to the millisecond, by the clock of the key's
// primary. The zero time means never, as in an Item. With a time that has passed, the Put leaves the
// key without a value. It cannot be combined with TTL, and must be before the year 10000.
func ExpiresAt(t time.Time) Option {
	o := Option{lifetime: absolute}
	switch {
	case t.IsZero():
	case t.Unix() < 0:
		o.expiresAt = 1
	case t.Unix() >= endOfTime:
		o.expiresAt = endOfTime * 1000
	default:
		o.expiresAt = max(t.UnixMilli(), 1)
	}
	return o
}

// Get returns the key's value, or ErrNotFound.
func (c *Client) Get(ctx context.Context, key string) (Item, error) {
	reply, err := c.do(ctx, protocol.Get, key, nil, nil)
	if err != nil {
		return Item{}, err
	}
	return newItem(reply.Value, reply.Version, reply.ExpiresAt), nil
}

func newItem(value []byte, version uint64, expiresAt int64) Item {
	item := Item{Value: value, Version: version}
	if expiresAt != 0 {
		item.ExpiresAt = time.UnixMilli(expiresAt)
	}
	return item
}

// Put stores the value on every copy and returns its version. It does not keep value.
func (c *Client) Put(ctx context.Context, key string, value []byte, opts ...Option) (version uint64, err error) {
	reply, err := c.do(ctx, protocol.Put, key, value, opts)
	return reply.Version, err
}

// Delete removes the key's value from every copy, or returns ErrNotFound if it has none.
func (c *Client) Delete(ctx context.Context, key string, opts ...Option) error {
	_, err := c.do(ctx, protocol.Delete, key, nil, opts)
	return err
}

// do checks an operation, has the key's primary carry it out, and turns the outcome into an error.
func (c *Client) do(ctx context.Context, op protocol.Op, key string, value []byte, opts []Option) (protocol.Reply, error) {
	if len(key) > MaxKeySize {
		return protocol.Reply{}, keyTooLarge(key)
	}
	if len(value) > MaxValueSize {
		return protocol.Reply{}, fmt.Errorf("%w: the value has %d bytes, and the limit is 16 MiB", ErrTooLarge, len(value))
	}
	x := c.newExchange()
	defer x.release()
	x.request = protocol.Request{Op: op, Key: append(x.request.Key[:0], key...), Value: value}
	for _, opt := range opts {
		if err := opt.apply(&x.request); err != nil {
			return protocol.Reply{}, err
		}
	}
	if err := x.run(ctx); err != nil {
		return protocol.Reply{}, err
	}
	switch x.reply.Outcome {
	case protocol.Done:
		return x.reply, nil
	case protocol.NotFound:
		return protocol.Reply{}, ErrNotFound
	case protocol.Conflict:
		return protocol.Reply{}, ErrConflict
	default:
		return protocol.Reply{}, unknownOutcome(errPrimaryChanged)
	}
}

func (o Option) apply(req *protocol.Request) error {
	switch {
	case req.Op != protocol.Put && (o.lifetime != unstated || o.condition == protocol.IfAbsent):
		return fmt.Errorf("%w: only a put takes a lifetime or if-absent", ErrInvalid)
	case o.lifetime == relative && o.ttl <= 0:
		return fmt.Errorf("%w: a lifetime must be above zero, not %v", ErrInvalid, o.ttl)
	case o.expiresAt >= endOfTime*1000:
		return fmt.Errorf("%w: an expiry time must be before the year 10000", ErrInvalid)
	case o.lifetime == relative && req.ExpiresAt != 0, o.expiresAt != 0 && req.TTL != 0:
		return fmt.Errorf("%w: a put takes either a lifetime or an expiry time", ErrInvalid)
	case o.lifetime == relative:
		req.TTL = o.ttl
	case o.lifetime == absolute:
		req.ExpiresAt = o.expiresAt
	case o.condition != protocol.Always && req.Condition != protocol.Always:
		return fmt.Errorf("%w: a write takes one condition, either if-absent or if-version", ErrInvalid)
	case o.condition != protocol.Always:
		req.Condition, req.Version = o.condition, o.version
	}
	return nil
}

func keyTooLarge(key string) error {
	return fmt.Errorf("%w: the key has %d bytes, and the limit is 64 KiB", ErrTooLarge, len(key))
}
