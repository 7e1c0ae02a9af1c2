package ring_test

import (
	"fmt"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

func ExampleRing_Owner() {
	r := ring.New([]ring.Position{
		{Point: 0x4000000000000000, Node: 1},
		{Point: 0xc000000000000000, Node: 2},
	})
	owner, arc := r.Owner(0x5000000000000000) // for a key, ring.HashString(key)
	fmt.Println("node", owner.Node, "owns", arc, "which is", arc.Share(), "of the ring")
	// Output: node 2 owns (4000000000000000,c000000000000000] which is 0.5 of the ring
}

func ExampleRing_Wanted() {
	r := ring.New([]ring.Position{
		{Point: 10, Node: 1, Zone: "east"},
		{Point: 20, Node: 2, Zone: "east"},
		{Point: 30, Node: 1, Zone: "east"},
		{Point: 40, Node: 3, Zone: "west"},
	})
	for _, holder := range r.Wanted(5, 3) {
		fmt.Println(holder.Node, holder.Zone)
	}
	// Output:
	// 1 east
	// 3 west
	// 2 east
}

func ExampleMap() {
	var holder ring.Map[string]
	holder.Set(ring.Arc{}, "a") // the whole ring
	holder.Set(ring.Arc{From: 0x10, To: 0x20}, "b")
	for arc, name := range holder.Within(ring.Arc{From: 0x18, To: 0x30}) {
		fmt.Println(arc, *name)
	}
	// Output:
	// (0000000000000018,0000000000000020] b
	// (0000000000000020,0000000000000030] a
}
