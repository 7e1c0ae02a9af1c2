package ring_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// textbook returns a ring on which each node is named after its one point.
func textbook(points ...ring.Point) *ring.Ring {
	var positions []ring.Position
	for _, p := range points {
		positions = append(positions, ring.Position{Point: p, Node: uint64(p)})
	}
	return ring.New(positions)
}

func nodes(positions []ring.Position) (ids []uint64) {
	for _, p := range positions {
		ids = append(ids, p.Node)
	}
	return ids
}

func TestTextbookRing(t *testing.T) {
	before := textbook(1, 3, 8, 10, 14)
	if owner, arc := before.Owner(5); owner.Node != 8 || arc != (ring.Arc{From: 3, To: 8}) {
		t.Errorf("5 belongs to node %d in %s, want node 8 in (3,8]", owner.Node, arc)
	}
	if owner, arc := before.Owner(15); owner.Node != 1 || arc != (ring.Arc{From: 14, To: 1}) {
		t.Errorf("15 belongs to node %d in %s, want node 1 in (14,1]", owner.Node, arc)
	}
	for name, change := range map[string]struct {
		after *ring.Ring
		moved []ring.Point
		to    uint64
	}{
		"node 3 leaves": {textbook(1, 8, 10, 14), []ring.Point{2, 3}, 8},
		"node 6 joins":  {textbook(1, 3, 6, 8, 10, 14), []ring.Point{4, 5, 6}, 6},
	} {
		for p := range ring.Point(16) {
			want, _ := before.Owner(p)
			if slices.Contains(change.moved, p) {
				want.Node = change.to
			}
			if got, _ := change.after.Owner(p); got.Node != want.Node {
				t.Errorf("%s: %d belongs to node %d, want %d", name, p, got.Node, want.Node)
			}
		}
	}
}

func TestCopiesWrapPastZeroOntoDistinctNodes(t *testing.T) {
	r := ring.New([]ring.Position{
		{Point: 0, Node: 1}, {Point: 5, Node: 1}, {Point: 7, Node: 2},
		{Point: 8, Node: 2}, {Point: 9, Node: 3}, {Point: ^ring.Point(0), Node: 1},
	})
	if got := nodes(r.Wanted(100, 3)); !slices.Equal(got, []uint64{1, 2, 3}) {
		t.Errorf("wanted %v, want [1 2 3]", got)
	}
}

func TestLowestNodeWinsATie(t *testing.T) {
	r := ring.New([]ring.Position{{Point: 5, Node: 9}, {Point: 5, Node: 2}, {Point: 7, Node: 4}})
	if got := nodes(r.Wanted(5, 3)); !slices.Equal(got, []uint64{2, 9, 4}) {
		t.Errorf("wanted %v, want [2 9 4]", got)
	}
	for arc, owner := range r.Arcs() {
		if owner.Node == 9 {
			t.Errorf("the loser owns %s", arc)
		}
	}
}

func TestEmptyRing(t *testing.T) {
	r := ring.New(nil)
	if owner, _ := r.Owner(1); owner != (ring.Position{}) || r.Wanted(1, 3) != nil {
		t.Error("an empty ring names a node")
	}
	for arc := range r.Arcs() {
		t.Errorf("an empty ring has the arc %s", arc)
	}
}

// naiveWanted walks from p one position at a time, twice: for new zones, then for new nodes.
func naiveWanted(positions []ring.Position, p ring.Point, n int) []ring.Position {
	walk := slices.Clone(positions)
	slices.SortFunc(walk, func(a, b ring.Position) int {
		a.Point, b.Point = a.Point-p, b.Point-p
		return a.Compare(b)
	})
	var wanted []ring.Position
	zones := map[string]bool{}
	for _, zonesOnly := range []bool{true, false} {
		for _, q := range walk {
			if !slices.Contains(nodes(wanted), q.Node) && (!zonesOnly || !zones[q.Zone]) {
				wanted, zones[q.Zone] = append(wanted, q), true
			}
		}
	}
	return wanted[:min(n, len(wanted))]
}

func TestRingMatchesAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zones := rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "b", "c"}), 6, 6).Draw(t, "zones")
		positions := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) ring.Position {
			node := rapid.Uint64Range(0, 5).Draw(t, "node")
			return ring.Position{Point: drawPoint(t), Node: node, Zone: zones[node]}
		}), 1, 20).Draw(t, "positions")
		n := rapid.IntRange(0, 7).Draw(t, "n")
		r := ring.New(rapid.Permutation(positions).Draw(t, "order"))

		for _, p := range probes() {
			if got, want := r.Wanted(p, n), naiveWanted(positions, p, n); !slices.Equal(got, want) {
				t.Fatalf("%s: wanted %v, want %v", p, got, want)
			}
			owner, arc := r.Owner(p)
			if want := naiveWanted(positions, p, 1)[0]; owner != want {
				t.Fatalf("%s: owner is %v, want %v", p, owner, want)
			}
			covering := 0
			for a, position := range r.Arcs() {
				if a.Contains(p) {
					if covering++; a != arc || position != owner {
						t.Fatalf("%s: Arcs gives %s of %v, Owner %s of %v", p, a, position, arc, owner)
					}
				}
			}
			if covering != 1 {
				t.Fatalf("%s is in %d arcs", p, covering)
			}
		}
	})
}
