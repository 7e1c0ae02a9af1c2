package chord_test

import (
	"testing"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/chord"
)

// With an odd number of nodes that each take the next but one for their successor, the pointers
// agree with each other and go round twice. Stabilization alone never notices.
func TestLoopyRingHeals(t *testing.T) {
	eachSeed(t, 3, func(w world) {
		const size = 31
		w.Successors = 3
		var entries []chord.Entry
		for i := range ring.Point(size) {
			n := w.Add(i << 59)
			entries = append(entries, chord.Entry{Point: n.Points[0], Node: n.Node})
		}
		for i, n := range w.Nodes() {
			n.FoundBetween(entries[(i+size-2)%size], entries[(i+2)%size])
		}
		w.Run(period)
		if w.Check(w.Nodes()) == nil {
			w.t.Fatal("the ring is not loopy")
		}
		w.settle(w.Nodes(), 20*period)
	})
}
