package ring_test

import (
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

func ExampleTable() {
	table, err := ring.NewTable([]ring.Member{
		{Name: "cache-a", Weight: 1},
		{Name: "cache-b", Weight: 1},
		{Name: "cache-c", Weight: 2},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(table.Owner("user:42"))
	fmt.Println(table.AppendOwners(nil, "user:42", 2))
	fmt.Printf("%.2f\n", table.Shares()["cache-c"])
	// Output:
	// cache-a
	// [cache-a cache-c]
	// 0.50
}

func ExampleTable_Diff() {
	four, _ := ring.NewTable(ring.Members("a", "b", "c", "d"))
	five, _ := ring.NewTable(ring.Members("a", "b", "c", "d", "e"))
	moved := map[string]float64{}
	for h := range four.Diff(five) {
		moved[h.Old+" to "+h.New] += h.Arc.Share()
	}
	for _, move := range slices.Sorted(maps.Keys(moved)) {
		fmt.Printf("%s: %.0f %%\n", move, 100*moved[move])
	}
	// Output:
	// a to e: 5 %
	// b to e: 5 %
	// c to e: 5 %
	// d to e: 5 %
}

func ExampleBounded() {
	table, _ := ring.NewTable(ring.Members("a", "b", "c", "d"))
	bounded, _ := ring.NewBounded(table, 2)
	for range 100 { // requests for one key, all under way at once
		member := bounded.Acquire("hot")
		defer bounded.Release(member)
	}
	for _, member := range table.AppendOwners(nil, "hot", 4) {
		fmt.Println(member, bounded.Load(member))
	}
	// Output:
	// b 50
	// d 50
	// c 0
	// a 0
}
