// Nothing here has a second goroutine, and the race detector would make it five times as slow.

//go:build !race

package placement_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/dht/ring"
)

var full = flag.Bool("full", false, "take every shape of ring to 50 nodes, and the large one to 1,000")

// A shape says what the nodes of a ring are like.
type shape struct {
	name            string
	replicas, zones int
	weights         []float64
	// alone means that each joiner evens the ring out with no help from the others.
	alone bool
}

func shapes() []shape {
	one := []float64{1}
	return []shape{
		{"default", 3, 1, one, true},
		{"1 replica", 1, 1, one, true},
		{"2 replicas", 2, 1, one, true},
		{"5 replicas", 5, 1, one, false},
		{"weights 1,2", 3, 1, []float64{1, 2}, false},
		{"weights 0.5 to 4", 3, 1, []float64{1, 2, 0.5, 4, 1}, false},
		{"2 zones", 3, 2, one, false},
		{"3 zones", 3, 3, one, true},
		{"4 zones", 3, 4, one, false},
		{"5 zones", 3, 5, one, false},
	}
}

func (s shape) add(m *placement.Model, i int) placement.Node {
	return m.Add(s.weights[i%len(s.weights)], fmt.Sprint(i%s.zones))
}

// loads works out what each node holds from package ring alone.
func loads(v placement.View) map[uint64]placement.Load {
	var positions []ring.Position
	for _, n := range v.Nodes {
		for _, point := range n.Points {
			positions = append(positions, ring.Position{Point: point, Node: n.ID, Zone: n.Zone})
		}
	}
	r, held := ring.New(positions), map[uint64]placement.Load{}
	for arc := range r.Arcs() {
		for k, holder := range r.Wanted(arc.To, v.Replicas) {
			load := held[holder.Node]
			if load.Copies += arc.Share(); k == 0 {
				load.Primary += arc.Share()
			}
			held[holder.Node] = load
		}
	}
	return held
}

func near(a, b placement.Load) bool {
	return math.Abs(a.Primary-b.Primary) < 1e-9 && math.Abs(a.Copies-b.Copies) < 1e-9
}

// within checks the fullest node, and returns the worse of it and worst.
func within(t *testing.T, m *placement.Model, limit float64, worst placement.Fullest) placement.Fullest {
	t.Helper()
	v := m.View()
	f := v.Fullest()
	if max(f.Primary, f.Copies) > limit {
		t.Errorf("the fullest of %d nodes has %+v, more than %v", len(v.Nodes), f, limit)
	}
	return placement.Fullest{Primary: max(worst.Primary, f.Primary), Copies: max(worst.Copies, f.Copies)}
}

func TestBalance(t *testing.T) {
	for _, s := range shapes() {
		t.Run(s.name, func(t *testing.T) {
			size := 12
			if *full || s.name == "default" {
				size = 50
			}
			m := placement.NewModel(s.replicas, 1)
			var grown, shrunk placement.Fullest
			var helped, mostMoves int
			var mostTaken float64
			for i := range size {
				before := m.View()
				s.add(m, i)
				moves := m.Rebalance()
				grown = within(t, m, 1.05, grown)
				if i == 0 {
					continue
				}
				after := m.View()
				moved := placement.Difference(before, after)
				taken := moved.Keys / after.Shares()[i].Target.Primary
				if moves > 0 {
					helped++
				} else {
					mostTaken = max(mostTaken, taken)
				}
				if (s.alone || moves == 0) && (moves > 0 || taken > 1.1 || moved.BetweenOld > 0) {
					t.Errorf("node %d took %.3f of its share, with %d moves and %v between old nodes", i+1, taken, moves, moved.BetweenOld)
				}
			}
			for left := size; left > 3; left-- {
				m.Remove(m.View().Nodes[left*7/11].ID)
				if *full || left <= 12 || left%10 == 0 { // otherwise several go at once
					mostMoves = max(mostMoves, m.Rebalance())
					shrunk = within(t, m, 1.05, shrunk)
				}
			}
			t.Logf("to %d nodes: %.3f, %d joins needed moves, the others took up to %.3f of their share; back to 3: %.3f, up to %d moves",
				size, grown, helped, mostTaken, shrunk, mostMoves)
		})
	}
}

// Joiners that get no help stand on random points.
func TestRandomPositionsAreEvenedOut(t *testing.T) {
	size := 12
	if *full {
		size = 50
	}
	v, random := placement.View{Replicas: 3}, rand.New(rand.NewPCG(1, 1))
	for id := range uint64(size) {
		v.Nodes = append(v.Nodes, placement.Node{ID: id + 1, Weight: 1})
		for range placement.PositionsPerWeight {
			v.Nodes[id].Points = append(v.Nodes[id].Points, ring.Point(random.Uint64()))
		}
	}
	before, moves := v.Fullest(), 0
	for move, ok := v.NextMove(); ok; move, ok = v.NextMove() {
		v.Nodes[move.Node-1].Points = move.Apply(v.Nodes[move.Node-1].Points)
		moves++
	}
	t.Logf("%d nodes: from %.3f to %.3f in %d moves", size, before, v.Fullest(), moves)
	if after := v.Fullest(); max(after.Primary, after.Copies) > 1.05 {
		t.Error("that is more than 1.05")
	}
}

func TestALargeRingIsEvenedOutFromSamples(t *testing.T) {
	size := placement.SampleSize + 12
	if *full {
		size = 1000
	}
	m := placement.NewModel(3, 1)
	var grown placement.Fullest
	var moves int
	for i := range size {
		m.Add(1, "")
		if moves += m.Rebalance(); i >= placement.SampleSize {
			grown = within(t, m, 1.10, grown)
		}
	}
	t.Logf("to %d nodes: %.3f on the way and %.3f at the end, with %d moves", size, grown, m.View().Fullest(), moves)
	for k := range size / 50 {
		m.Remove(uint64(1 + 50*k))
	}
	moves = m.Rebalance()
	t.Logf("less %d at once: %.3f, with %d moves", size/50, within(t, m, 1.10, placement.Fullest{}), moves)
}

// randomView has few points to choose from, so that some are tied.
func randomView(random *rand.Rand) placement.View {
	v := placement.View{Replicas: 1 + random.IntN(5)}
	zones := 1 + random.IntN(5)
	for id := range 1 + random.IntN(8) {
		n := placement.Node{ID: uint64(id + 1), Weight: []float64{0.001, 0.5, 1, 1, 8}[random.IntN(5)], Zone: fmt.Sprint(random.IntN(zones))}
		for _, k := range random.Perm(32)[:1+random.IntN(8)] {
			n.Points = append(n.Points, ring.Point(k)<<59)
		}
		n.Fixed = random.IntN(4) == 0
		v.Nodes = append(v.Nodes, n)
	}
	return v
}

func TestAnyRingHasTrueLoadsAndComesToRest(t *testing.T) {
	for seed := range uint64(60) {
		v := randomView(rand.New(rand.NewPCG(seed, 0)))
		joiner := placement.Node{ID: 99, Weight: 1, Zone: "0"}
		joiner.Points = v.Join(joiner, 1+int(seed%9))
		if len(slices.Compact(slices.Clone(joiner.Points))) != 1+int(seed%9) || !slices.IsSorted(joiner.Points) {
			t.Fatalf("seed %d: the joiner got %v", seed, joiner.Points)
		}
		v.Nodes = append(v.Nodes, joiner)
		for moves := 0; ; moves++ {
			var sum placement.Load
			want := loads(v)
			for i, s := range v.Shares() {
				if !near(s.Load, want[v.Nodes[i].ID]) {
					t.Fatalf("seed %d: node %d holds %v, not %v", seed, i, want[v.Nodes[i].ID], s.Load)
				}
				sum = placement.Load{Primary: sum.Primary + s.Target.Primary, Copies: sum.Copies + s.Target.Copies}
			}
			if !near(sum, placement.Load{Primary: 1, Copies: float64(min(v.Replicas, len(v.Nodes)))}) {
				t.Fatalf("seed %d: the targets add up to %v", seed, sum)
			}
			move, ok := v.NextMove()
			if !ok {
				break
			}
			n := &v.Nodes[slices.IndexFunc(v.Nodes, func(n placement.Node) bool { return n.ID == move.Node })]
			if n.Fixed || !slices.Contains(n.Points, move.From) || slices.Contains(n.Points, move.To) || moves > 200 {
				t.Fatalf("seed %d: move %d is %+v, of %+v", seed, moves, move, n)
			}
			n.Points = move.Apply(n.Points)
		}
	}
}

func TestTargetsAreTheFeasibleOnes(t *testing.T) {
	for _, c := range []struct {
		name, zones string
		weights     []float64
		want        []float64 // copies, of three
	}{
		{"fewer nodes than copies", "aa", []float64{1, 9}, []float64{1, 1}},
		{"by weight", "aaaaa", []float64{1, 1, 1, 1, 2}, []float64{0.5, 0.5, 0.5, 0.5, 1}},
		{"no node twice", "aaaaa", []float64{1, 1, 1, 1, 20}, []float64{0.5, 0.5, 0.5, 0.5, 1}},
		{"a copy in each of three zones", "aabc", []float64{1, 3, 1, 1}, []float64{0.25, 0.75, 1, 1}},
		{"a copy in a small zone", "aaaaaaaab", []float64{1, 1, 1, 1, 1, 1, 1, 1, 1}, []float64{0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 1}},
		{"no zone twice", "aabcde", []float64{4, 4, 1, 1, 1, 1}, []float64{0.5, 0.5, 0.5, 0.5, 0.5, 0.5}},
	} {
		v := placement.View{Replicas: 3}
		for i, w := range c.weights {
			v.Nodes = append(v.Nodes, placement.Node{ID: uint64(i + 1), Weight: w, Zone: c.zones[i : i+1], Points: []ring.Point{ring.Point(i)}})
		}
		for i, s := range v.Shares() {
			if math.Abs(s.Target.Copies-c.want[i]) > 1e-9 {
				t.Errorf("%s: node %d should hold %v, not %v", c.name, i, c.want[i], s.Target.Copies)
			}
		}
	}
}

// Nodes that look at once must find the same move, though each lists the ring in its own order.
func TestTheOrderOfNodesChangesNothing(t *testing.T) {
	m := placement.NewModel(3, 1)
	for range 7 {
		m.Add(1, "")
	}
	m.Remove(2)
	v, reversed := m.View(), m.View()
	slices.Reverse(reversed.Nodes)
	move, ok := v.NextMove()
	other, _ := reversed.NextMove()
	if !ok || move.Node != other.Node || move.From != other.From {
		t.Errorf("the next move is %+v (%t) or %+v", move, ok, other)
	}
}

func TestASurveyStopsAtItsSampleAndPresumesTheSilent(t *testing.T) {
	survey := func(size int, silent uint64) (v placement.View, asked int) {
		points := placement.Spaced(size)
		report := func(id uint64) placement.Report {
			r := placement.Report{Node: placement.Node{ID: id, Weight: 1, Points: points[id-1 : id]}, Around: make([][]ring.Position, 1)}
			for k := range 5 {
				i := (int(id) + size + k - 3) % size
				r.Around[0] = append(r.Around[0], ring.Position{Point: points[i], Node: uint64(i + 1)})
			}
			return r
		}
		return placement.Survey(3, report(1), rand.New(rand.NewPCG(1, 1)), func(ids []uint64) (reports []placement.Report) {
			for _, id := range ids {
				if asked++; id != silent {
					reports = append(reports, report(id))
				}
			}
			return reports
		}), asked
	}
	if v, asked := survey(1000, 0); v.Whole() || len(v.Nodes) != placement.SampleSize || asked != placement.SampleSize-1 {
		t.Errorf("asked %d of 1,000 nodes, and saw %d", asked, len(v.Nodes))
	}
	if v, asked := survey(20, 7); !v.Whole() || len(v.Nodes) != 20 || asked != 19 || v.Nodes[19].ID != 7 || !v.Nodes[19].Fixed {
		t.Errorf("asked %d of 20 nodes, and saw %+v", asked, v)
	}
}

func TestPlan(t *testing.T) {
	plan, err := placement.Change{Nodes: 4, Add: 1, Replicas: 3}.Plan()
	if err != nil {
		t.Fatal(err)
	}
	chosen, modulo := plan.Methods[0], plan.Methods[3]
	if math.Abs(plan.LeastMoved-0.2) > 1e-9 || math.Abs(chosen.Keys-0.2) > 0.01 || chosen.BetweenOld != 0 || plan.PositionsMoved != 0 ||
		modulo.Keys != 0.8 || modulo.BetweenOld != 0.6 {
		t.Errorf("from 4 nodes to 5: %+v", plan)
	}
	for _, bad := range []placement.Change{
		{}, {Nodes: 3, Replicas: 3, Remove: 3}, {Nodes: 3, Replicas: 3, Add: -1}, {Nodes: math.MaxInt, Add: math.MaxInt, Replicas: 3},
		{Nodes: 40, Replicas: 3, Weights: []float64{64}}, {Nodes: 3, Replicas: 3, Weights: []float64{math.NaN()}},
	} {
		if _, err := bad.Plan(); err == nil {
			t.Errorf("%+v has a plan", bad)
		}
	}
}

func BenchmarkJoin(b *testing.B) {
	for _, size := range []int{4, 49} {
		m := placement.NewModel(3, 1)
		for range size {
			m.Add(1, "")
		}
		b.Run(fmt.Sprint(size+1), func(b *testing.B) {
			for v := m.View(); b.Loop(); {
				v.Join(placement.Node{ID: 1000, Weight: 1}, placement.PositionsPerWeight)
			}
		})
	}
}
