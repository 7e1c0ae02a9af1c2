package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
)

type incrCmd struct {
	Key string  `arg:"" help:"Put -- before a key that starts with a dash."`
	N   integer `arg:"" optional:"" default:"1" help:"What to add, which may be negative (${default})."`
	conditionFlags
	callFlags
	reportFlags
}

// An integer is always decimal, so that 010 is ten.
type integer int64

func (n *integer) UnmarshalText(text []byte) error {
	value, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return fmt.Errorf("want a whole number of 64 bits, not %q", text)
	}
	*n = integer(value)
	return nil
}

func (c *incrCmd) Run(ctx context.Context, via *access) error {
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		sum, err := client.Incr(ctx, c.Key, int64(c.N), c.options()...)
		if err != nil {
			return err
		}
		return c.reportWrite("sum", sum)
	})
}

type appendCmd struct {
	valueArgs
	conditionFlags
	callFlags
	reportFlags
}

func (c *appendCmd) Run(ctx context.Context, via *access) error {
	more, err := c.value()
	if err != nil {
		return err
	}
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		length, err := client.Append(ctx, c.Key, more, c.options()...)
		if err != nil {
			return err
		}
		return c.reportWrite("length", int64(length))
	})
}

type expireCmd struct {
	Key  string `arg:"" help:"Put -- before a key that starts with a dash."`
	When expiry `arg:"" help:"A lifetime such as 30s, a time such as 2031-05-06T07:08:09Z, or never."`
	matchFlags
	callFlags
}

// An expiry is the option that says when a value expires.
type expiry struct{ option dht.Option }

func (e *expiry) UnmarshalText(text []byte) error {
	var lifetime duration
	var at time.Time
	switch {
	case string(text) == "never":
		e.option = dht.ExpiresAt(time.Time{})
	case lifetime.UnmarshalText(text) == nil:
		e.option = dht.TTL(time.Duration(lifetime))
	case at.UnmarshalText(text) == nil && !at.IsZero():
		e.option = dht.ExpiresAt(at)
	default:
		return fmt.Errorf("want a duration above zero such as 30s or 2h, a time such as 2031-05-06T07:08:09Z, or never; not %q", text)
	}
	return nil
}

func (c *expireCmd) Run(ctx context.Context, via *access) error {
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		return client.Expire(ctx, c.Key, append(c.options(), c.When.option)...)
	})
}
