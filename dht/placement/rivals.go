package placement

import (
	"fmt"
	"math"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// The usual ways of placing keys, which a Plan shows beside chosen positions.

// hashed returns the same nodes on the hashes of their names, so many for each unit of weight.
func hashed(v View, perWeight float64) View {
	v.Nodes = slices.Clone(v.Nodes)
	for i := range v.Nodes {
		n := &v.Nodes[i]
		n.Points = make([]ring.Point, max(int(math.Round(n.Weight*perWeight)), 1))
		for k := range n.Points {
			n.Points[k] = ring.HashString(fmt.Sprintf("node-%d#%d", n.ID, k))
		}
	}
	return v
}

// moduloFullest is for keys that go to node number hash%n, and their copies to the next numbers.
// That knows nothing of weights or zones.
func moduloFullest(v View) Fullest {
	n := float64(len(v.Nodes))
	var shares []Share
	for _, target := range v.targets() {
		shares = append(shares, Share{Load: Load{1 / n, min(float64(v.Replicas), n) / n}, Target: target})
	}
	return fullest(shares)
}

func moduloDifference(before, after View) (moved Moved) {
	n, m, stays := len(before.Nodes), len(after.Nodes), staying(before, after)
	for hash := range n * m { // after which the pattern repeats
		moved.add(1, before.Nodes[hash%n].ID, after.Nodes[hash%m].ID, stays)
	}
	return Moved{moved.Keys / float64(n*m), moved.BetweenOld / float64(n*m)}
}
