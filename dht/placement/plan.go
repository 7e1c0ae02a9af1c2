package placement

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// MaxPlanPositions bounds the ring of a Change, whose cost grows with the square of its size.
const MaxPlanPositions = 2000 * PositionsPerWeight

// leastPlanWeight keeps every load a finite multiple of its target.
const leastPlanWeight = 1e-9

// A Change is a ring that grew a node at a time, and what is then done to it.
type Change struct {
	Nodes    int `json:"nodes"`
	Remove   int `json:"remove"` // at once, from among the old and the young alike
	Add      int `json:"add"`    // after that
	Replicas int `json:"replicas"`
	// Zones and Weights are dealt to the nodes in turn. With no Weights, each has 1.
	Zones   int       `json:"zones"`
	Weights []float64 `json:"weights,omitempty"`
}

// A Plan sets what a Change does to Ringlet's placement beside what it does to others.
type Plan struct {
	Change
	// LeastMoved is the fraction of the keys that must change primary, if every node is to have
	// exactly its share before and after.
	LeastMoved float64 `json:"least_moved"`
	// PositionsMoved is how many of Ringlet's positions rebalancing moves.
	PositionsMoved int       `json:"positions_moved"`
	Methods        []Outcome `json:"methods"` // Ringlet's first
}

// An Outcome is what a Change does under one way of placing keys.
type Outcome struct {
	Method string  `json:"method"`
	Before Fullest `json:"before"`
	After  Fullest `json:"after"`
	Moved
}

// Fullest has the largest loads in a ring, each as a multiple of its node's target.
type Fullest struct {
	Primary float64 `json:"fullest_primary"`
	Copies  float64 `json:"fullest_copies"`
}

// Moved has fractions of all keys.
type Moved struct {
	Keys float64 `json:"moved"` // that have another primary
	// BetweenOld are those whose old and new primary are both there before and after.
	BetweenOld float64 `json:"moved_between_old"`
}

// Plan works the change out. It says what is wrong with one that is impossible or too large.
func (c Change) Plan() (Plan, error) {
	if err := c.check(); err != nil {
		return Plan{}, err
	}
	m, plan := NewModel(c.Replicas, 1), Plan{Change: c}
	for i := range c.Nodes {
		m.Add(c.weight(i), c.zone(i))
		m.Rebalance()
	}
	before := m.View()
	for k := range c.Remove {
		m.Remove(before.Nodes[(2*k+1)*c.Nodes/(2*c.Remove)].ID)
	}
	plan.PositionsMoved = m.Rebalance()
	for i := c.Nodes; i < c.Nodes+c.Add; i++ {
		m.Add(c.weight(i), c.zone(i))
		plan.PositionsMoved += m.Rebalance()
	}
	after := m.View()

	plan.LeastMoved = leastMoved(before, after)
	outcome := func(method string, before, after View) Outcome {
		return Outcome{method, before.Fullest(), after.Fullest(), Difference(before, after)}
	}
	plan.Methods = []Outcome{
		outcome("chosen", before, after),
		outcome(fmt.Sprint("hashed-", PositionsPerWeight), hashed(before, PositionsPerWeight), hashed(after, PositionsPerWeight)),
		outcome("hashed-1", hashed(before, 1), hashed(after, 1)),
		{"modulo", moduloFullest(before), moduloFullest(after), moduloDifference(before, after)},
	}
	return plan, nil
}

func (c Change) check() error {
	switch {
	case c.Nodes < 1 || c.Replicas < 1 || c.Add < 0 || c.Remove < 0 || c.Zones < 0:
		return errors.New("a plan needs a node and a replica, and no number below zero")
	case c.Remove >= c.Nodes:
		return fmt.Errorf("cannot remove %d of %d nodes: one must stay", c.Remove, c.Nodes)
	case slices.ContainsFunc(c.Weights, func(w float64) bool { return !(w >= leastPlanWeight && w <= MaxWeight) }):
		return fmt.Errorf("the weights of a plan must be from %g to %d", leastPlanWeight, MaxWeight)
	}
	for i, positions := 0, 0; i-c.Nodes < c.Add; i++ {
		if positions += max(Positions(c.weight(i)), PositionsPerWeight); positions > MaxPlanPositions {
			return fmt.Errorf("a plan has at most %d nodes of weight 1, or fewer heavier ones", MaxPlanPositions/PositionsPerWeight)
		}
	}
	return nil
}

func (c Change) weight(node int) float64 {
	if len(c.Weights) == 0 {
		return 1
	}
	return c.Weights[node%len(c.Weights)]
}

func (c Change) zone(node int) string { return fmt.Sprint(node % max(c.Zones, 1)) }

// Fullest returns the view's largest loads.
func (v View) Fullest() Fullest { return fullest(v.Shares()) }

func fullest(shares []Share) (f Fullest) {
	for _, s := range shares {
		f = Fullest{max(f.Primary, s.Load.Primary/s.Target.Primary), max(f.Copies, s.Load.Copies/s.Target.Copies)}
	}
	return f
}

// Difference returns what moves when one whole ring becomes another.
func Difference(before, after View) (moved Moved) {
	old, now, stays := before.ring(), after.ring(), staying(before, after)
	for arc, from := range old.Arcs() {
		for rest, more := arc, true; more; {
			to, piece := now.Owner(rest.From + 1)
			part := rest
			if more = rest.Splits(piece.To); more {
				part.To, rest.From = piece.To, piece.To
			}
			moved.add(part.Share(), from.Node, to.Node, stays)
		}
	}
	return moved
}

func (m *Moved) add(share float64, from, to uint64, stays map[uint64]bool) {
	if from != to {
		if m.Keys += share; stays[from] && stays[to] {
			m.BetweenOld += share
		}
	}
}

func (v View) ring() *ring.Ring {
	var positions []ring.Position
	for _, n := range v.Nodes {
		for _, point := range n.Points {
			positions = append(positions, ring.Position{Point: point, Node: n.ID, Zone: n.Zone})
		}
	}
	return ring.New(positions)
}

// staying says which nodes are in both views.
func staying(before, after View) map[uint64]bool {
	stays := map[uint64]bool{}
	for _, n := range before.Nodes {
		stays[n.ID] = slices.ContainsFunc(after.Nodes, func(m Node) bool { return m.ID == n.ID })
	}
	return stays
}

func leastMoved(before, after View) (gained float64) {
	had := map[uint64]float64{}
	for i, target := range before.targets() {
		had[before.Nodes[i].ID] = target.Primary
	}
	for i, target := range after.targets() {
		gained += max(target.Primary-had[after.Nodes[i].ID], 0)
	}
	return gained
}
