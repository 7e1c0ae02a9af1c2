package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
)

type waitCmd struct {
	Nodes   count    `required:"" placeholder:"N" help:"How many nodes the ring must have."`
	Timeout duration `default:"1m" placeholder:"D" help:"How long to wait (${default})."`
}

func (c *waitCmd) Run(ctx context.Context, via *access) error {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(c.Timeout))
	defer cancel()
	err := via.use(ctx, c.Timeout, func(client *dht.Client) error { return client.Wait(ctx, int(c.Nodes)) })
	if errors.Is(err, dht.ErrUnavailable) {
		return fmt.Errorf("not settled after %v: %w", time.Duration(c.Timeout), err)
	}
	return err
}

type leaveCmd struct {
	Timeout duration `default:"10m" placeholder:"D" help:"How long to wait for the handover (${default})."`
}

func (c *leaveCmd) Run(ctx context.Context, via *access) error {
	if len(via.Seed) != 1 {
		return errors.New("name the node that is to leave with exactly one --seed (DHT_SEED is not read); `dhtnode ring` lists the nodes")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(c.Timeout))
	defer cancel()
	// Only the handover may take long: a node that is not there is reported in the usual time.
	return via.use(ctx, min(c.Timeout, duration(dht.DefaultTimeout)), func(client *dht.Client) error {
		if err := client.Leave(ctx); err != nil {
			return err
		}
		note(via.Seed[0] + " has handed its keys over and left")
		return nil
	})
}
