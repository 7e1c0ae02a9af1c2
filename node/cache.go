package node

import (
	"context"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/node/internal/wait"
)

// tendCache does for a ring in cache mode what an operator would do for a store, for as long as the
// node lives. It asks the ring nothing while this node has its lease and serves all that it owns.
func (n *Node) tendCache(period time.Duration) {
	for troubled := 0; wait.For(n.life, period); {
		var outdated []ring.Arc
		n.engine.do(func(c *core.Core) {
			if outdated, n.outdated = n.outdated, nil; c.ServesItsOwn() {
				troubled = 0
			} else {
				troubled++
			}
		})
		n.discard(outdated, period)
		if troubled > 1 {
			if err := n.restartLostArcs(n.life); err != nil {
				n.cfg.Log.Debug().Err(err).Msg("could not restart the cache's lost arcs; trying again")
			}
		}
	}
}

// discard empties arcs whose newer era has missed whatever was written or deleted in this node's.
// What it cannot do in time it leaves for later, since the arcs may be waiting for a restart.
func (n *Node) discard(arcs []ring.Arc, limit time.Duration) {
	ctx, cancel := context.WithTimeout(n.life, limit)
	defer cancel()
	for i, arc := range arcs {
		if _, err := n.client.DeleteArc(ctx, arc, ""); err != nil {
			n.engine.do(func(*core.Core) { n.outdated = append(n.outdated, arcs[i:]...) })
			return
		}
	}
}

func (n *Node) restartLostArcs(ctx context.Context) error {
	plan, err := n.client.PlanRecovery(ctx)
	if err != nil || !plan.Needed() {
		return err
	}
	if err = n.client.Recover(ctx, plan); err == nil {
		n.cfg.Log.Warn().Int("arcs", len(plan.Arcs)).Msg("restarted the cache's lost arcs, empty")
	}
	return err
}
