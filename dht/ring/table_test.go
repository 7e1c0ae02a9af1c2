package ring_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

func newTable(t *testing.T, members []ring.Member, options ...ring.TableOption) *ring.Table {
	t.Helper()
	table, err := ring.NewTable(members, options...)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func servers(n int) []ring.Member {
	members := make([]ring.Member, n)
	for i := range members {
		members[i] = ring.Member{Name: fmt.Sprint("server-", i), Weight: 1}
	}
	return members
}

// forSeededMembers tries a property on sets of 2 to 16 members, with equal and unequal weights.
func forSeededMembers(t *testing.T, property func(t *testing.T, members []ring.Member, random *rand.Rand)) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			members := make([]ring.Member, 2+random.IntN(15))
			for i := range members {
				members[i] = ring.Member{Name: fmt.Sprint(random.Uint64()), Weight: []float64{1, 1, 1, 2, 0.3, 7, 0.001}[random.IntN(7)]}
			}
			property(t, members, random)
		})
	}
}

const fewSlots = 1 << 10

func TestTableIgnoresTheOrderOfMembers(t *testing.T) {
	forSeededMembers(t, func(t *testing.T, members []ring.Member, random *rand.Rand) {
		for _, options := range [][]ring.TableOption{{ring.Slots(fewSlots)}, {ring.Slots(fewSlots), ring.Even()}} {
			before := newTable(t, members, options...)
			random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
			for h := range before.Diff(newTable(t, members, options...)) {
				t.Fatalf("shuffling the members moved %v", h)
			}
		}
	})
}

func TestTableMovesKeysOnlyToTheMemberThatGrew(t *testing.T) {
	forSeededMembers(t, func(t *testing.T, members []ring.Member, _ *rand.Rand) {
		without, with := newTable(t, members[1:], ring.Slots(fewSlots)), newTable(t, members, ring.Slots(fewSlots))
		members[0].Weight *= 3
		heavier := newTable(t, members, ring.Slots(fewSlots))
		for _, h := range slices.AppendSeq(slices.Collect(without.Diff(with)), with.Diff(heavier)) {
			if h.New != members[0].Name {
				t.Fatalf("%v moved between old members", h)
			}
		}
	})
}

func TestEachOwnerWouldInheritFromThoseBefore(t *testing.T) {
	forSeededMembers(t, func(t *testing.T, members []ring.Member, random *rand.Rand) {
		key := fmt.Sprint(random.Uint64())
		owners := newTable(t, members, ring.Slots(fewSlots)).AppendOwners(nil, key, 100)
		if len(owners) != len(members) {
			t.Fatalf("%d owners of %d members", len(owners), len(members))
		}
		for i, owner := range owners {
			if got := newTable(t, members, ring.Slots(fewSlots)).Owner(key); got != owner {
				t.Fatalf("without the first %d of %v, the owner is %s", i, owners, got)
			}
			members = slices.DeleteFunc(members, func(m ring.Member) bool { return m.Name == owner })
		}
	})
}

func TestDiffHasExactlyThePointsThatMove(t *testing.T) {
	forSeededMembers(t, func(t *testing.T, members []ring.Member, random *rand.Rand) {
		a, b := newTable(t, members[1:], ring.Slots(fewSlots<<random.IntN(2))), newTable(t, members[:len(members)-1], ring.Slots(fewSlots))
		var moves ring.Map[ring.Handover]
		points := []ring.Point{0, math.MaxUint64}
		for h := range a.Diff(b) {
			for _, piece := range moves.Edit(h.Arc) {
				*piece = h
			}
			points = append(points, h.Arc.From, h.Arc.From+1, h.Arc.To, h.Arc.To+1, ring.Point(random.Uint64()))
		}
		for _, p := range points {
			_, h := moves.At(p)
			from, to := a.At(p), b.At(p)
			if from == to {
				from, to = "", ""
			}
			if h.Old != from || h.New != to {
				t.Fatalf("%v goes from %q to %q, but Diff says %v", p, from, to, *h)
			}
		}
	})
}

func TestEvenTableExceedsNoShare(t *testing.T) {
	forSeededMembers(t, func(t *testing.T, members []ring.Member, _ *rand.Rand) {
		table := newTable(t, members, ring.Slots(fewSlots), ring.Even())
		shares := table.Shares()
		for _, m := range members {
			if most := m.Weight/totalWeight(members) + 1.0/fewSlots; shares[m.Name] > most {
				t.Errorf("%v has %v of the ring, above %v", m, shares[m.Name], most)
			}
		}
		for i := range 100 {
			key := fmt.Sprint(i)
			owners := table.AppendOwners(nil, key, len(members))
			if owners[0] != table.Owner(key) || len(slices.Compact(slices.Sorted(slices.Values(owners)))) != len(members) {
				t.Fatalf("the owners of %s are %v", key, owners)
			}
		}
	})
}

func totalWeight(members []ring.Member) (total float64) {
	for _, m := range members {
		total += m.Weight
	}
	return total
}

func TestSharesFollowWeights(t *testing.T) {
	for _, members := range [][]ring.Member{{{Name: "a", Weight: 1}, {Name: "b", Weight: 3}}, {{Name: "a", Weight: 5e9}, {Name: "b", Weight: 64e9}, {Name: "c", Weight: 16e9}}, servers(50)} {
		slots := ring.DefaultSlots
		if len(members) < 10 {
			slots /= 8 // as good for so few, and quicker
		}
		shares := newTable(t, members, ring.Slots(slots)).Shares()
		for _, m := range members {
			if ratio := shares[m.Name] * totalWeight(members) / m.Weight; math.Abs(ratio-1) > 0.03 {
				t.Errorf("of %d members, %v has %.3f times its share", len(members), m, ratio)
			}
		}
	}
}

func TestLightestMemberHasAPlace(t *testing.T) {
	for _, weight := range []float64{1e-3, 1e-18} {
		members := append(servers(60), ring.Member{Name: "tiny", Weight: weight})
		if share := newTable(t, members, ring.Slots(fewSlots)).Shares()["tiny"]; share != 1.0/fewSlots {
			t.Errorf("weight %v has %v of the ring, want one slot", weight, share)
		}
	}
}

// Users' keys are where these tables say, so the sums may never change, on any processor.
func TestTableIsTheSameEverywhere(t *testing.T) {
	members := append(servers(20), ring.Member{Name: "half", Weight: 0.5}, ring.Member{Name: "großer", Weight: 3.7})
	for want, table := range map[string]*ring.Table{
		"4a2288878aff5f46": newTable(t, members),
		"0bc4cc239b2eb56c": newTable(t, members, ring.Slots(1<<13), ring.Even()),
	} {
		var owners []string
		for i := range 5000 {
			owners = table.AppendOwners(owners, fmt.Sprint("key-", i), 3)
		}
		if got := ring.HashString(fmt.Sprint(owners, table.Shares())).String(); got != want {
			t.Errorf("the table's sum is %s, want %s", got, want)
		}
	}
}

func TestTableLookupsDoNotAllocate(t *testing.T) {
	table, owners := newTable(t, servers(10), ring.Slots(fewSlots)), make([]string, 0, 4)
	allocations := testing.AllocsPerRun(100, func() {
		owners = table.AppendOwners(append(owners[:0], table.Owner("key")), "key", 3)
	})
	if allocations != 0 || len(owners) != 4 || len(table.AppendOwners(nil, "key", 0)) != 0 {
		t.Errorf("%v allocations for %v", allocations, owners)
	}
}

func TestNewTableNamesWhatItRefuses(t *testing.T) {
	for _, c := range []struct {
		members []ring.Member
		slots   int
		want    string
	}{
		{nil, 256, "from 1 to 16 members, not 0"},
		{servers(17), 256, "from 1 to 16 members, not 17"},
		{servers(1), 1000, "power of two"},
		{servers(1), 0, "power of two"},
		{servers(1), 1 << 25, "power of two"},
		{ring.Members("a", "b", "a"), 256, `two members are named "a"`},
		{ring.Members(""), 256, "no name"},
		{[]ring.Member{{Name: "a", Weight: 0}}, 256, `weight of "a" must be above zero`},
		{[]ring.Member{{Name: "a", Weight: -1}}, 256, "not -1"},
		{[]ring.Member{{Name: "a", Weight: math.NaN()}}, 256, "not NaN"},
		{[]ring.Member{{Name: "a", Weight: math.Inf(1)}}, 256, "not +Inf"},
	} {
		if _, err := ring.NewTable(c.members, ring.Slots(c.slots)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v in %d slots: got %v, want %q", c.members, c.slots, err, c.want)
		}
	}
}
