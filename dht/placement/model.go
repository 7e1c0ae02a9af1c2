package placement

import (
	"math/rand/v2"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// How many other nodes routing knows on each side of a position.
const (
	predecessors = 3
	successors   = 8
)

// A Model is a ring without a network, whose nodes survey, join and move as real ones do.
type Model struct {
	view   View
	layout *layout  // of view; nil when out of date
	due    []uint64 // nodes that are to look at the ring
	rand   *rand.Rand
	lastID uint64
}

// NewModel returns a ring with no nodes. The seed decides which nodes of a large ring are sampled.
func NewModel(replicas int, seed uint64) *Model {
	return &Model{view: View{Replicas: replicas}, rand: rand.New(rand.NewPCG(seed, 0))}
}

// View returns the whole ring as it is now.
func (m *Model) View() View {
	return View{Replicas: m.view.Replicas, Nodes: slices.Clone(m.view.Nodes)}
}

// Add has a node join through the oldest, and returns it. Identities count from one.
func (m *Model) Add(weight float64, zone string) Node {
	m.lastID++
	joiner := Node{ID: m.lastID, Weight: weight, Zone: zone}
	joiner.Points = m.survey(0).Join(joiner, Positions(weight))
	m.view.Nodes, m.layout, m.due = append(m.view.Nodes, joiner), nil, append(m.due, joiner.ID)
	return joiner
}

// Remove takes a node away, if it is there.
func (m *Model) Remove(id uint64) {
	if i := m.index(id); i >= 0 {
		m.change(func() { m.view.Nodes = slices.Delete(m.view.Nodes, i, i+1) })
	}
}

// Rebalance moves positions until no more would move, and returns how many did.
func (m *Model) Rebalance() (moves int) {
	for len(m.due) > 0 {
		move, ok := m.look(m.index(m.due[0]))
		if !ok {
			if m.due = m.due[1:]; len(m.view.Nodes) <= SampleSize {
				m.due = nil // they would all see the same
			}
			continue
		}
		n := &m.view.Nodes[m.index(move.Node)]
		m.change(func() { n.Points = move.Apply(n.Points) })
		moves++
	}
	return moves
}

func (m *Model) look(from int) (Move, bool) {
	if len(m.view.Nodes) <= SampleSize {
		return m.view.NextMove()
	}
	// No sample errs by so much, and sampling takes most of a large model's time.
	const slack = 0.015
	if from < 0 || !slices.ContainsFunc(m.laidOut().shares(), func(s Share) bool { return s.Fullness() > sampleLimit-slack }) {
		return Move{}, false
	}
	return m.survey(from).NextMove()
}

// change makes a look due on each node whose arcs have grown by it.
func (m *Model) change(change func()) {
	before := map[uint64]float64{}
	for i, share := range m.laidOut().shares() {
		before[m.view.Nodes[i].ID] = share.Load.Primary
	}
	change()
	m.layout = nil
	for i, share := range m.laidOut().shares() {
		if id := m.view.Nodes[i].ID; share.Load.Primary > before[id] && !slices.Contains(m.due, id) {
			m.due = append(m.due, id)
		}
	}
}

func (m *Model) index(id uint64) int {
	return slices.IndexFunc(m.view.Nodes, func(n Node) bool { return n.ID == id })
}

func (m *Model) laidOut() *layout {
	if m.layout == nil {
		m.layout = newLayout(m.view)
	}
	return m.layout
}

// survey returns what one node would find.
func (m *Model) survey(first int) View {
	if len(m.view.Nodes) <= SampleSize {
		return m.view
	}
	l := m.laidOut()
	slots, positions := make([][]int, len(m.view.Nodes)), make([]ring.Position, predecessors+len(l.slots)+successors)
	for i, s := range l.slots {
		slots[s.member] = append(slots[s.member], i)
	}
	for i := range positions {
		positions[i] = l.at(i - predecessors).Position
	}
	report := func(n int) Report {
		r := Report{Node: m.view.Nodes[n]}
		r.Load = Load{l.gauges[primaryOf(n)].load, l.gauges[copiesOf(n)].load}
		for _, i := range slots[n] {
			r.Around = append(r.Around, positions[i:][:predecessors+1+successors])
		}
		return r
	}
	return Survey(m.view.Replicas, report(first), m.rand, func(ids []uint64) (reports []Report) {
		for _, id := range ids {
			reports = append(reports, report(m.index(id)))
		}
		return reports
	})
}
