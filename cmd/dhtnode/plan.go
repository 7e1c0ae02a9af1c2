package main

import (
	"fmt"

	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/node"
)

type planCmd struct {
	Nodes    count    `required:"" placeholder:"N" help:"Nodes in the ring, which joined one by one."`
	Add      uint16   `placeholder:"K" help:"Nodes that join."`
	Remove   uint16   `placeholder:"K" help:"Nodes that go, before any join."`
	Replicas count    `default:"${replicas}" placeholder:"N" help:"Copies of each key (${default})."`
	Zones    count    `default:"1" placeholder:"N" help:"Zones, which the nodes take in turn (${default})."`
	Weights  []weight `placeholder:"W" help:"Weights, which the nodes take in turn (1)."`
	reportFlags
}

func (*planCmd) Help() string {
	return `It needs no ring: it runs the arithmetic by which nodes choose and move their positions. Beside that it shows positions that are hashes of a node's name, 16 or 1 for each unit of weight, and a key's hash modulo the number of nodes.

	dhtnode plan --nodes 4 --add 1
	dhtnode plan --nodes 12 --remove 2 --zones 3 --weights 1,2`
}

func (c *planCmd) Run() error {
	if c.Replicas > node.MaxReplicas {
		return fmt.Errorf("--replicas: a ring keeps from 1 to %d, not %d", node.MaxReplicas, c.Replicas)
	}
	change := placement.Change{Nodes: int(c.Nodes), Add: int(c.Add), Remove: int(c.Remove), Replicas: int(c.Replicas), Zones: int(c.Zones)}
	for _, w := range c.Weights {
		change.Weights = append(change.Weights, float64(w))
	}
	plan, err := change.Plan()
	if err != nil {
		return err
	}
	return c.report(plan, func(p *page) { describePlacement(p, plan) })
}

func describePlacement(p *page, plan placement.Plan) {
	times := func(f float64) string { return fmt.Sprintf("%.3f", f) }
	if plan.Add == 0 && plan.Remove == 0 {
		p.line("%s. PRIMARIES and COPIES are the fullest node's, as a multiple of its share.", plural(plan.Nodes, "node"))
		p.table("METHOD", "PRIMARIES", "COPIES")
		for _, m := range plan.Methods {
			p.row(m.Method, times(m.Before.Primary), times(m.Before.Copies))
		}
		return
	}
	p.line("From %s to %d. A perfect placement would move %s of the keys.", plural(plan.Nodes, "node"), plan.Nodes-plan.Remove+plan.Add, percent(plan.LeastMoved))
	p.line("PRIMARIES and COPIES are the fullest node's, as a multiple of its share, before and after.")
	p.table("METHOD", "PRIMARIES", "COPIES", "KEYS MOVED", "BETWEEN OLD NODES")
	for _, m := range plan.Methods {
		p.row(m.Method, times(m.Before.Primary)+" -> "+times(m.After.Primary), times(m.Before.Copies)+" -> "+times(m.After.Copies),
			percent(m.Keys), percent(m.BetweenOld))
	}
	p.row()
	p.line("Ringlet's positions are chosen. To even the ring out it moves %s.", plural(plan.PositionsMoved, "position"))
}
