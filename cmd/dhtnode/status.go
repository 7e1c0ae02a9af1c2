package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node"
)

type statusCmd struct {
	callFlags
	reportFlags
}

func (c *statusCmd) Run(ctx context.Context, via *access) error {
	cfg, err := via.config(c.Timeout)
	if err != nil {
		return err
	}
	d, err := dht.Diagnose(ctx, cfg)
	if err != nil {
		return err
	}
	d.Troubles = append([]protocol.Trouble{}, d.Troubles...) // in JSON a list, even if empty
	return c.report(d, func(p *page) {
		if d.RingID == 0 {
			p.row("node", fmt.Sprintf("%s, id %s, on no ring", d.Addr, d.ID))
			describeTroubles(p, d.Troubles)
			return
		}
		describeNode(p, &d.Status)
		describeTroubles(p, d.Troubles)
		describeArcs(p, d.Arcs)
		describePointers(p, &d.Status)
	})
}

func describeTroubles(p *page, troubles []protocol.Trouble) {
	if len(troubles) == 0 {
		p.row("troubles", "none")
		return
	}
	p.table("TROUBLE", "CAUSE AND REMEDY")
	for _, t := range troubles {
		p.row(t.Kind, t.Message)
	}
}

func describeNode(p *page, s *dht.Status) {
	state, lease := "joined", "held"
	if s.Leaving {
		state = "leaving"
	} else if !s.Joined {
		state = "joining"
	}
	if !s.Standing.Held {
		lease = "not held"
	}
	mode, limit := node.Store, "no limit"
	if s.Cache {
		mode = node.Cache
	}
	if s.MaxMemory > 0 {
		limit = "at most " + size(s.MaxMemory)
	}
	jury := addressList(s.Standing.Jury)
	if s.Standing.Changing {
		jury += " (changing)"
	}
	p.row("node", fmt.Sprintf("%s, id %s, incarnation %d, weight %v, %s", s.Addr, s.ID, s.Incarnation, s.Weight, state))
	if s.Zone != "" {
		p.row("zone", s.Zone)
	}
	if s.Backend != "" {
		p.row("backend", s.Backend)
	}
	p.row("ring", fmt.Sprintf("%s, %s, %s mode", s.RingID, plural(s.Replicas, "replica"), mode))
	p.row("lease", fmt.Sprintf("%s, period %v", lease, s.Lease))
	p.row("jury", jury)
	n := s.Counters
	p.row("keys", fmt.Sprintf("%d, in %s of memory (%s); %d expired, %d evicted", s.Keys, size(s.Memory), limit, n.Expired, n.Evicted))
	p.row("requests", fmt.Sprintf("%s, %s", plural(int(n.Reads), "read"), plural(int(n.Writes), "write")))
	p.row("lookups", fmt.Sprintf("%d, of %.1f hops on average", n.Lookups, float64(n.Hops)/float64(max(n.Lookups, 1))))
	p.row("changes", fmt.Sprintf("%s, %s, %s, %s", plural(int(n.TakeOvers), "take over"), plural(int(n.Adds), "add"),
		plural(int(n.Drops), "drop"), plural(int(n.Verdicts), "verdict")))
}

// describeArcs sums the arcs up by role, and lists those that are moving.
func describeArcs(p *page, arcs []protocol.ArcStatus) {
	p.table("ROLE", "ARCS", "SHARE", "KEYS")
	for _, role := range []protocol.Role{protocol.Primary, protocol.Backup, protocol.Newcomer, protocol.Stale} {
		n, share, keys := 0, 0.0, uint64(0)
		for _, arc := range arcs {
			if arc.Role == role {
				n, share, keys = n+1, share+arc.Share(), keys+arc.Keys
			}
		}
		if n > 0 || role == protocol.Primary {
			p.row(role, n, percent(share), keys)
		}
	}
	moving := slices.DeleteFunc(slices.Clone(arcs), func(a protocol.ArcStatus) bool { return a.Move == "" })
	if len(moving) > 0 {
		p.table("ARC", "KEYS", "MOVE")
	}
	for _, arc := range moving {
		p.row(arc.Arc, arc.Keys, arc.Move)
	}
}

// describePointers counts, for each node, the pointers that lead to its positions.
func describePointers(p *page, s *dht.Status) {
	type tally struct{ predecessor, successor, listed, fingers int }
	tallies := map[string]*tally{}
	of := func(position protocol.Position) *tally {
		addr := cmp.Or(position.Addr, "unknown")
		tallies[addr] = cmp.Or(tallies[addr], &tally{})
		return tallies[addr]
	}
	for _, own := range s.Positions {
		of(own.Predecessor).predecessor++
		for i, successor := range own.Successors {
			if i == 0 {
				of(successor).successor++
			} else {
				of(successor).listed++
			}
		}
	}
	for _, finger := range s.Fingers {
		of(finger).fingers++
	}
	p.row()
	p.line("Pointers from its %s:", plural(len(s.Positions), "position"))
	p.row("TO NODE", "PREDECESSOR", "SUCCESSOR", "LATER SUCCESSOR", "FINGER")
	for _, addr := range slices.Sorted(maps.Keys(tallies)) {
		t := tallies[addr]
		p.row(addr, t.predecessor, t.successor, t.listed, t.fingers)
	}
}
