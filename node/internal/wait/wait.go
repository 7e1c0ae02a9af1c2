// Package wait has the two ways in which a node's workers wait: for a time, and for a reply.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// For lets d pass. It reports false if ctx ends first.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Limits say when a call is given up.
type Limits struct {
	// Total bounds the whole call.
	Total time.Duration
	// Silence is how long the other end may seem to be gone. With zero, that ends the call at once.
	Silence time.Duration
}

// Call makes one call. Unlike protocol.Ask it is for a caller that tells people why the call failed,
// and has no need to know whether it was sent.
func Call(ctx context.Context, link *transport.Link, limits Limits, req wire.Message, reply wire.Body) error {
	ctx, cancel := context.WithTimeout(ctx, limits.Total)
	defer cancel()
	switch err := whileHeard(ctx, link, limits.Silence, req, reply); {
	case err != nil && link.Err() != nil:
		return link.Err()
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, protocol.ErrSilent):
		return fmt.Errorf("%s: %w", link.Peer().Addr, protocol.ErrSilent)
	default:
		return err
	}
}

func whileHeard(ctx context.Context, link *transport.Link, silence time.Duration, req wire.Message, reply wire.Body) error {
	call, err := link.Start(ctx, req, reply)
	if err != nil {
		return err
	}
	for heard := time.Now(); ; {
		switch err := call.Wait(ctx); {
		case !errors.Is(err, transport.ErrPending):
			return err
		case !link.Silent():
			heard = time.Now()
		case time.Since(heard) >= silence:
			return protocol.Abandon(call, protocol.ErrSilent)
		}
	}
}
