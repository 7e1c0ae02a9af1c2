package placement

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// A survey asks at most SampleSize nodes, and roundSize of them at once.
const (
	SampleSize = 128
	roundSize  = 32
)

// A Report is what a node says of itself in a survey. One that is not on the ring has no points.
type Report struct {
	Node
	// Around has a stretch of the ring for each of its positions: the predecessors that routing
	// knows, the position itself, and its successors.
	Around [][]ring.Position
}

// Survey makes a view, by asking the nodes that the first one names, then those that they name,
// and so on. In a large ring it stops at SampleSize nodes. Each call of ask is one round, and
// returns the reports of those that answered.
func Survey(replicas int, first Report, random *rand.Rand, ask func(nodes []uint64) []Report) View {
	reports, asked := []Report{first}, map[uint64]bool{first.ID: true}
	var leads []lead
	for read := 0; len(asked) < SampleSize; {
		for ; read < len(reports); read++ {
			leads = appendLeads(leads, &reports[read], replicas, random)
		}
		leads = slices.DeleteFunc(leads, func(l lead) bool { return asked[l.holders[0].Node] })
		if len(leads) == 0 {
			break
		}
		slices.SortFunc(leads, func(a, b lead) int { return cmp.Compare(a.turn, b.turn) })
		var round []uint64
		for i := 0; i < len(leads) && len(round) < roundSize; i++ {
			for _, p := range leads[i].holders {
				if len(asked) < SampleSize && len(round) < roundSize && !asked[p.Node] {
					asked[p.Node], round = true, append(round, p.Node)
				}
			}
		}
		reports = append(reports, ask(round)...)
	}
	v := viewOf(replicas, reports)
	if len(asked) < SampleSize {
		v.presume()
	}
	return v
}

// A lead is an arc whose holders may be asked. They are asked together, because a position in
// that arc would relieve them all.
type lead struct {
	holders []ring.Position
	turn    float64 // random, and lower for a longer arc
}

// appendLeads draws arcs by their length, as looking up random points would. Drawing nodes evenly
// would favour the parts of the ring that are crowded already.
func appendLeads(leads []lead, r *Report, replicas int, random *rand.Rand) []lead {
	for _, stretch := range r.Around {
		for i, p := range stretch {
			length := leastArc // unknown, so its turn comes last
			if i > 0 {
				length = ring.Arc{From: stretch[i-1].Point, To: p.Point}.Share()
			}
			leads = append(leads, lead{stretch[i:min(i+replicas, len(stretch))], random.ExpFloat64() / length})
		}
	}
	return leads
}

func viewOf(replicas int, reports []Report) View {
	v, answered := View{Replicas: replicas}, map[uint64]bool{}
	for _, r := range reports {
		if answered[r.ID] = true; len(r.Points) > 0 {
			v.Nodes = append(v.Nodes, r.Node)
		}
	}
	seen := map[[2]uint64]bool{}
	for _, r := range reports {
		for _, stretch := range r.Around {
			for _, p := range stretch {
				if place := [2]uint64{uint64(p.Point), p.Node}; !answered[p.Node] && !seen[place] {
					seen[place], v.Others = true, append(v.Others, p)
				}
			}
		}
	}
	return v
}

// presume makes the view of a small ring whole. Its neighbours have said where each silent node
// stands, and its weight is taken from the number of its positions.
func (v *View) presume() {
	index := map[uint64]int{}
	for _, p := range v.Others {
		if _, met := index[p.Node]; !met {
			index[p.Node] = len(v.Nodes)
			v.Nodes = append(v.Nodes, Node{ID: p.Node, Zone: p.Zone, Fixed: true})
		}
		n := &v.Nodes[index[p.Node]]
		n.Points, n.Weight = append(n.Points, p.Point), n.Weight+1.0/PositionsPerWeight
	}
	v.Others = nil
}
