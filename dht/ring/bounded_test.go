package ring_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

func TestBoundedTakesTheFirstOwnerWithRoom(t *testing.T) {
	forSeededMembers(t, func(t *testing.T, members []ring.Member, random *rand.Rand) {
		tables := []*ring.Table{newTable(t, members, ring.Slots(fewSlots)), newTable(t, members[1:], ring.Slots(fewSlots))}
		table, factor := tables[0], []float64{1, 1.25, 2}[random.IntN(3)]
		bounded, err := ring.NewBounded(table, factor)
		if err != nil {
			t.Fatal(err)
		}
		var held []string
		loads := map[string]int{}
		for step := range 400 {
			if step%50 == 0 {
				table = tables[random.IntN(2)]
				bounded.SetTable(table)
			}
			if len(held) > 0 && random.IntN(3) == 0 {
				i := random.IntN(len(held))
				bounded.Release(held[i])
				loads[held[i]]--
				held = slices.Delete(held, i, i+1)
				continue
			}
			total, weights := 1, map[string]float64{}
			for _, m := range table.Members() {
				total, weights[m.Name] = total+loads[m.Name], m.Weight
			}
			perWeight := factor * float64(total) / totalWeight(table.Members())
			key := fmt.Sprint(random.IntN(1 + random.IntN(20))) // some are hot
			owners := table.AppendOwners(nil, key, len(members))
			want := owners[slices.IndexFunc(owners, func(m string) bool { return float64(loads[m]) < math.Ceil(perWeight*weights[m]) })]
			held, loads[want] = append(held, want), loads[want]+1
			if got := bounded.Acquire(key); got != want || bounded.Load(want) != loads[want] {
				t.Fatalf("step %d: got %s, want %s of %v with loads %v", step, got, want, owners, loads)
			}
		}
	})
}

func TestBoundedIsIdleAfterConcurrentUse(t *testing.T) {
	table := newTable(t, servers(4), ring.Slots(fewSlots))
	bounded, err := ring.NewBounded(table, 1)
	if err != nil {
		t.Fatal(err)
	}
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for range 200 {
				bounded.Release(bounded.Acquire("hot"))
			}
		})
	}
	callers.Wait()
	bounded.Release("server-0") // one too many
	for _, want := range table.AppendOwners(nil, "hot", 4) {
		if got := bounded.Acquire("hot"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestBoundedRefusesAFactorBelowOne(t *testing.T) {
	for _, factor := range []float64{0.99, 0, -1, math.NaN()} {
		if _, err := ring.NewBounded(newTable(t, servers(1), ring.Slots(fewSlots)), factor); err == nil {
			t.Errorf("factor %v was accepted", factor)
		}
	}
}
