package placement_test

import (
	"fmt"

	"github.com/ringlet-dht/ringlet/dht/placement"
)

func ExampleView_Join() {
	ring := placement.View{Replicas: 2}
	for id, weight := range []float64{1, 1, 2} {
		joiner := placement.Node{ID: uint64(id + 1), Weight: weight}
		joiner.Points = ring.Join(joiner, placement.Positions(weight))
		ring.Nodes = append(ring.Nodes, joiner)
	}
	for _, share := range ring.Shares() {
		fmt.Printf("%.0f%% ", 100*share.Target.Primary)
	}
	fmt.Println(ring.Even())
	// Output: 25% 25% 50% true
}
