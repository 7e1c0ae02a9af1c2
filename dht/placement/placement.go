// Package placement decides where nodes stand, so that each has its share of the keys.
//
// It is arithmetic only, with no network, clock or randomness: the same View always gives the same
// answer. Joining nodes, rebalancing, `dhtnode plan` and the experiments all use it.
//
// One measure drives every choice: the squared distance of each node's two loads from their
// targets, with a steep surcharge on those that are nearly too full.
package placement

import (
	"math"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

const (
	// PositionsPerWeight is how many positions a node has for each unit of its weight, by default.
	PositionsPerWeight = 16
	// MaxWeight is the largest weight of a node.
	MaxWeight = 64
)

// How full a node may be before positions move. In a sample the targets are only estimates.
const (
	wholeLimit  = 1.05
	sampleLimit = 1.08
)

// Positions returns the default number of positions for a weight. It is never zero.
func Positions(weight float64) int { return max(int(math.Round(weight*PositionsPerWeight)), 1) }

// A Node is what placement needs to know of a member of the ring.
type Node struct {
	ID     uint64
	Weight float64 // above zero
	Zone   string
	Points []ring.Point
	Fixed  bool // its points were given, and never move
	// Load is what the node says that it holds. It is needed only in a View that is a sample.
	Load Load
}

// A Load is two fractions of the ring.
type Load struct {
	Primary float64 // that a node serves
	Copies  float64 // of which it has a copy, as primary or not
}

// A View is a ring, or a sample of one.
type View struct {
	Replicas int
	Nodes    []Node
	// Others are the positions around those of Nodes on which other nodes stand. A View that has
	// any is a sample.
	Others []ring.Position
}

// Whole reports whether the view has every node of its ring.
func (v View) Whole() bool { return len(v.Others) == 0 }

// A Share is what a node holds, and what it should.
type Share struct {
	Load Load
	// Target follows the node's weight, as far as copies on distinct nodes and zones allow.
	Target Load
	// Limit is the Fullness above which positions move.
	Limit float64
}

// Fullness returns the larger of the two loads, each as a multiple of its target.
func (s Share) Fullness() float64 {
	return max(s.Load.Primary/s.Target.Primary, s.Load.Copies/s.Target.Copies)
}

// Overfull reports whether the node holds more than its limit.
func (s Share) Overfull() bool { return s.Fullness() > s.Limit }

// Shares returns the share of each of v.Nodes.
func (v View) Shares() []Share { return newLayout(v).shares() }

// Even reports whether no node is overfull.
func (v View) Even() bool { return !slices.ContainsFunc(v.Shares(), Share.Overfull) }

// Spaced returns so many evenly spaced points from zero on, which is where a founder stands.
func Spaced(count int) []ring.Point {
	points := make([]ring.Point, 0, count)
	for _, arc := range (ring.Arc{}).Divide(count) {
		points = append(points, arc.From)
	}
	return points
}
