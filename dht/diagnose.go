package dht

import (
	"context"
	"fmt"
	"sync"

	"github.com/ringlet-dht/ringlet/dht/protocol"
)

// A Diagnosis is a node's Status, and its troubles, each with its cause and what to do.
type Diagnosis = protocol.Diagnosis

// Diagnose examines the first of the seeds that answers. Unlike Dial it needs no ring, so it works
// on a node that is still waiting for its own seeds.
func Diagnose(ctx context.Context, cfg Config) (Diagnosis, error) {
	c, err := open(cfg)
	if err != nil {
		return Diagnosis{}, err
	}
	defer func() { _ = c.Close() }() // nothing was written
	var found Diagnosis
	var refused error
	err = c.retry(ctx, func(ctx context.Context) (err error) {
		if found, err = c.diagnoseFirst(ctx); protocol.Incompatible(err) {
			refused = fmt.Errorf("%w: %w", ErrInvalid, err)
			return nil // no retry would help
		} else if err != nil {
			return fmt.Errorf("no node answers at %s (is one running there?): %w", listPeers(c.seeds), err)
		}
		return nil
	})
	if refused != nil {
		return Diagnosis{}, refused
	}
	return found, err
}

// diagnoseFirst asks all the seeds at once, so that many dead ones cost no more than one.
func (c *Client) diagnoseFirst(ctx context.Context) (Diagnosis, error) {
	var askers sync.WaitGroup
	defer askers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers, errs := make([]Diagnosis, len(c.seeds)), make([]chan error, len(c.seeds))
	for i, seed := range c.seeds {
		errs[i] = make(chan error, 1)
		askers.Go(func() { errs[i] <- c.ask(ctx, seed, &protocol.Diagnose{}, &answers[i]) })
	}
	cause := errNoContact
	for i := range c.seeds {
		err := <-errs[i]
		if err == nil {
			return answers[i], nil
		}
		cause = moreTelling(cause, err)
	}
	return Diagnosis{}, cause
}
