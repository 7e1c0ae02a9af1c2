package main

import (
	"context"

	"github.com/ringlet-dht/ringlet/dht"
)

type incrCmd struct {
	keyArg
	N int64 `arg:"" optional:"" default:"1" help:"What to add, which may be negative (${default})."`
	conditionFlags
	callFlags
	reportFlags
}

func (c *incrCmd) Run(ctx context.Context, via *access) error {
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		sum, err := client.Incr(ctx, c.Key, c.N, c.options()...)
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
	keyArg
	When expiry `arg:"" help:"A lifetime such as 30s, a time such as 2031-05-06T07:08:09Z, or never."`
	matchFlags
	callFlags
}

func (c *expireCmd) Run(ctx context.Context, via *access) error {
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		return client.Expire(ctx, c.Key, append(c.options(), c.When.option)...)
	})
}
