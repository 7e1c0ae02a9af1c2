package dht

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Recovery is what it would take to serve every key again without the nodes that are missing.
type Recovery struct {
	// Arcs have not come back by themselves. Each says which copy it would restart from.
	Arcs []protocol.Stranded `json:"arcs"`
	// WithoutJury are the nodes that have lost their jury, and would go on as new incarnations.
	WithoutJury []wire.Peer `json:"without_jury"`
}

// Needed reports whether there is anything to recover.
func (r Recovery) Needed() bool { return len(r.Arcs) > 0 || len(r.WithoutJury) > 0 }

// PlanRecovery finds the arcs that cannot come back by themselves, and changes nothing. If any
// arc is unserved it first gives the ring four lease periods to mend it.
func (c *Client) PlanRecovery(ctx context.Context) (Recovery, error) {
	patience := time.Now().Add(4 * c.home.Settings.Lease)
	for {
		statuses, err := c.retrySurvey(ctx)
		if err != nil {
			return Recovery{}, err
		}
		var plan Recovery
		plan.Arcs, _ = protocol.FindStranded(statuses)
		for _, s := range statuses {
			if !s.Standing.Held {
				plan.WithoutJury = append(plan.WithoutJury, s.Peer)
			}
		}
		if !plan.Needed() || time.Now().After(patience) {
			return plan, nil
		}
		if err := sleep(ctx, c.home.Settings.Lease/4); err != nil {
			return Recovery{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
}

// Recover carries out a plan: it starts a new era on each arc. Whatever only the missing nodes
// had is given up for good, and they discard their copies if they ever return. If any of the arcs
// has come back since the plan was made, it changes nothing and returns ErrConflict.
func (c *Client) Recover(ctx context.Context, plan Recovery) error {
	if c.endpoint.Limited() {
		return fmt.Errorf("%w: %w", ErrInvalid, transport.ErrClientKey)
	}
	statuses, err := c.retrySurvey(ctx)
	if err != nil {
		return err
	}
	stranded, era := protocol.FindStranded(statuses)
	if !stillStranded(plan.Arcs, stranded) {
		return fmt.Errorf("%w: some arcs have come back since the plan was made; plan again", ErrConflict)
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	nodes := slices.Clone(plan.WithoutJury)
	for _, arc := range plan.Arcs {
		if protocol.IndexPeer(nodes, arc.On.ID) < 0 {
			nodes = append(nodes, arc.On)
		}
	}
	var errs []error
	for _, node := range nodes {
		restart := protocol.Restart{AboveEra: era}
		for _, arc := range plan.Arcs {
			if arc.On.ID == node.ID {
				restart.Arcs = append(restart.Arcs, arc.Arc)
			}
		}
		var result protocol.Result
		errs = append(errs, c.ask(ctx, node, &restart, &result), result.Err())
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("%w: some arcs may not have restarted; plan again: %w", ErrUnknownOutcome, err)
	}
	return nil
}

// stillStranded reports whether nobody serves any planned arc, and no copy has turned up of one
// that was to restart empty.
func stillStranded(planned, now []protocol.Stranded) bool {
	var current ring.Map[*protocol.Stranded]
	for i := range now {
		current.Set(now[i].Arc, &now[i])
	}
	for _, arc := range planned {
		for _, found := range current.Within(arc.Arc) {
			if *found == nil || arc.Copy == "" && (*found).Copy != "" {
				return false
			}
		}
	}
	return true
}
