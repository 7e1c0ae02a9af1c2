package dht

import (
	"context"
	"slices"
)

// The methods here are short forms of Do and Batch.

// Get returns the key's value, or ErrNotFound.
func (c *Client) Get(ctx context.Context, key string) (Item, error) {
	var result Result
	c.observed(ctx, &Op{Kind: OpGet, Key: key}, &result)
	return result.Item, result.Err
}

// Put stores the value on every copy and returns its version. It does not keep value.
func (c *Client) Put(ctx context.Context, key string, value []byte, opts ...Option) (version uint64, err error) {
	var result Result
	c.observed(ctx, &Op{Kind: OpPut, Key: key, Value: value, Options: opts}, &result)
	if result.Err != nil {
		return 0, result.Err
	}
	return result.Version, nil
}

// CompareAndSwap is Put with the condition that the key's value is old.
func (c *Client) CompareAndSwap(ctx context.Context, key string, old, value []byte, opts ...Option) (version uint64, err error) {
	return c.Put(ctx, key, value, append(slices.Clip(opts), IfValue(old))...)
}

// Delete removes the key's value from every copy, or returns ErrNotFound if it has none.
func (c *Client) Delete(ctx context.Context, key string, opts ...Option) error {
	return c.Do(ctx, Op{Kind: OpDelete, Key: key, Options: opts}).Err
}

// Expire gives the key's value the lifetime in a TTL or ExpiresAt option, or with neither clears
// its lifetime. It returns ErrNotFound if there is no value.
func (c *Client) Expire(ctx context.Context, key string, opts ...Option) error {
	return c.Do(ctx, Op{Kind: OpExpire, Key: key, Options: opts}).Err
}

// Incr adds n to the decimal integer that the key holds, or to zero, and returns the sum. It fails
// with ErrNotNumber or ErrOverflow if the value or the sum is no int64.
func (c *Client) Incr(ctx context.Context, key string, n int64, opts ...Option) (sum int64, err error) {
	result := c.Do(ctx, Op{Kind: OpIncr, Key: key, N: n, Options: opts})
	return result.N, result.Err
}

// Append adds more to the end of the key's value, and returns its new length.
func (c *Client) Append(ctx context.Context, key string, more []byte, opts ...Option) (length int, err error) {
	result := c.Do(ctx, Op{Kind: OpAppend, Key: key, Value: more, Options: opts})
	return int(result.N), result.Err
}

// GetMany reads the keys as one Batch, and returns a result for each.
func (c *Client) GetMany(ctx context.Context, keys ...string) []Result {
	ops := make([]Op, len(keys))
	for i, key := range keys {
		ops[i] = Op{Kind: OpGet, Key: key}
	}
	return c.Batch(ctx, ops)
}

// A Pair is a key and a value for it.
type Pair struct {
	Key   string
	Value []byte
}

// PutMany stores the pairs as one Batch, each with the options, and returns a result for each.
// Some may succeed while others fail.
func (c *Client) PutMany(ctx context.Context, pairs []Pair, opts ...Option) []Result {
	ops := make([]Op, len(pairs))
	for i, pair := range pairs {
		ops[i] = Op{Kind: OpPut, Key: pair.Key, Value: pair.Value, Options: opts}
	}
	return c.Batch(ctx, ops)
}
