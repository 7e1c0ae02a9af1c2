package main

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

type recoverCmd struct {
	Yes bool `help:"Restart the arcs, and give up what is listed. It has no environment variable."`
	callFlags
	reportFlags
}

func (c *recoverCmd) Run(ctx context.Context, via *access) error {
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		plan, err := client.PlanRecovery(ctx)
		if err != nil {
			return err
		}
		if err := c.report(newRecoveryJSON(plan), func(p *page) { describeRecovery(p, plan) }); err != nil || !plan.Needed() {
			return err
		}
		if !c.Yes {
			note("nothing was changed; if the missing nodes are gone for good, run this again with --yes")
			return nil
		}
		if err := client.Recover(ctx, plan); err != nil {
			return err
		}
		note("restarted " + plural(len(plan.Arcs), "arc"))
		return nil
	})
}

type recoveryJSON struct {
	Needed      bool                `json:"needed"`
	Arcs        []protocol.Stranded `json:"arcs"`
	WithoutJury []wire.Peer         `json:"without_jury"`
}

func newRecoveryJSON(plan dht.Recovery) recoveryJSON {
	return recoveryJSON{plan.Needed(), append([]protocol.Stranded{}, plan.Arcs...), append([]wire.Peer{}, plan.WithoutJury...)}
}

// A restart is what arcs in one row of a plan have in common.
type restart struct{ on, from, missing string }

// The kinds of copy that an arc restarts from.
const (
	fromCurrent = "current copy"
	fromStale   = "stale copy"
	fromNothing = "nothing"
)

func restartOf(arc protocol.Stranded) restart {
	from := fromNothing
	switch arc.Copy {
	case protocol.Primary, protocol.Backup:
		from = fromCurrent
	case protocol.Stale, protocol.Newcomer:
		from = fromStale
	}
	return restart{arc.On.Addr, from, addressList(arc.Missing)}
}

func describeRecovery(p *page, plan dht.Recovery) {
	if !plan.Needed() {
		p.line("Every arc is served: there is nothing to recover.")
		return
	}
	if len(plan.Arcs) > 0 {
		describeRestarts(p, plan.Arcs)
	} else {
		p.line("Every arc is served, and no key will be given up.")
	}
	if len(plan.WithoutJury) > 0 {
		p.row()
		p.line("Without a lease, and to go on with a new jury: %s", addressList(plan.WithoutJury))
	}
}

func describeRestarts(p *page, arcs []protocol.Stranded) {
	groups, kinds := map[restart][]protocol.Stranded{}, map[string]bool{}
	var missing []wire.Peer
	for _, arc := range arcs {
		r := restartOf(arc)
		groups[r], kinds[r.from] = append(groups[r], arc), true
		missing = append(missing, arc.Missing...)
	}
	p.line("Recovery restarts %s, %s of the ring.", plural(len(arcs), "arc"), percent(shareOf(arcs)))
	p.table("ARCS", "SHARE", "RESTART ON", "FROM", "MISSING HOLDERS")
	for _, r := range slices.SortedFunc(maps.Keys(groups), func(a, b restart) int {
		return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.on, b.on), cmp.Compare(a.missing, b.missing))
	}) {
		p.row(len(groups[r]), percent(shareOf(groups[r])), r.on, r.from, r.missing)
	}
	p.row()
	p.line("What is given up:")
	if kinds[fromCurrent] {
		p.line("- From a current copy: nothing, unless the missing nodes went on serving without it,")
		p.line("  as across a partition. Then every write that they took since is lost.")
	}
	if kinds[fromStale] {
		p.line("- From a stale copy: it may have missed writes. Those are lost, and deleted keys may return.")
	}
	if kinds[fromNothing] {
		p.line("- From nothing: no node that answers has a copy. The arcs restart empty, and all their keys are lost.")
	}
	p.line("- Missing nodes discard their copies of these arcs if they return; with a data directory, into a dump file.")
	if len(missing) > 0 {
		p.line("  Known to be missing: %s", addressList(missing))
	}
}

func shareOf(arcs []protocol.Stranded) (share float64) {
	for _, arc := range arcs {
		share += arc.Share()
	}
	return share
}
