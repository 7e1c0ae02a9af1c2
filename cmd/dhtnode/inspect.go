package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/ringlet-dht/ringlet/dht"
)

type lookupCmd struct {
	keyArg
	callFlags
	reportFlags
}

func (c *lookupCmd) Run(ctx context.Context, via *access) error {
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		location, err := client.Lookup(ctx, c.Key)
		if err != nil {
			return err
		}
		return c.report(location, func(p *page) { describeLocation(p, location) })
	})
}

func describeLocation(p *page, l dht.Location) {
	p.row("point", l.Point)
	p.row("primary", cmp.Or(l.Primary, "none: the key is unavailable"))
	p.row("holders", list(l.Holders))
	p.row("hops", l.Hops)
	if len(l.Path) > 0 {
		p.table("HOP", "NODE", "VIA")
	}
	for i, hop := range l.Path {
		p.row(i+1, hop.Addr, hop.Via)
	}
}

type ringCmd struct {
	callFlags
	reportFlags
}

func (c *ringCmd) Run(ctx context.Context, via *access) error {
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		ring, err := client.Ring(ctx)
		if err != nil {
			return err
		}
		return c.report(ring, func(p *page) { describeRing(p, ring) })
	})
}

func describeRing(p *page, r dht.Ring) {
	state := "settled"
	if !r.Settled {
		state = "not settled: " + r.Unsettled
	}
	p.line("ring %s: %s, %s", r.ID, plural(len(r.Nodes), "node"), state)
	headings := []any{"NODE", "ID", "WEIGHT", "POSITIONS", "KEYS", "PRIMARY", "COPIES"}
	if slices.ContainsFunc(r.Nodes, func(n dht.Node) bool { return n.Zone != "" }) {
		headings = append(headings, "ZONE")
	}
	p.table(headings...)
	for _, n := range r.Nodes {
		cells := []any{n.Addr, n.ID, n.Weight, len(n.Positions), n.Keys, percent(n.PrimaryShare), percent(n.CopyShare), cmp.Or(n.Zone, "-")}
		p.row(cells[:len(headings)]...)
	}
}
