package chord_test

import (
	"testing"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/chord/chordsim"
)

// moveOne moves a random position: a little way, onto another node's point, or anywhere.
func (w world) moveOne() {
	n := w.Pick()
	from := n.Points[w.Rand.IntN(len(n.Points))]
	to := []ring.Point{from + 1<<40, from - 1<<40, w.Pick().Points[0], ring.Point(w.Rand.Uint64()), ring.Point(w.Rand.Uint64())}[w.Rand.IntN(5)]
	n.Move(from, to, func() { n.Points = n.Router.Points() })
}

func TestAMoveIsKnownEverywhereAtOnce(t *testing.T) {
	eachSeed(t, 12, func(w world) {
		w.vary()
		nodes := w.ring(1 + w.Rand.IntN(24))
		for range 8 {
			w.moveOne()
			w.Run(period / 20) // too short for any timer to have helped
			if err := w.Check(nodes); err != nil {
				w.t.Fatal(err)
			}
		}
		w.checkLookups(nodes, nodes)
	})
}

func TestManyMovesAtOnceOverALossyNetwork(t *testing.T) {
	eachSeed(t, 12, func(w world) {
		w.vary()
		nodes := w.ring(2 + w.Rand.IntN(24))
		w.Loss, w.Repeat, w.Jitter = 0.1, 0.05, period/20
		for range 20 {
			w.moveOne()
			w.Run(period / 50)
		}
		w.Loss = 0
		w.Run(period)
		w.settle(nodes, 20*period)
		w.checkLookups(nodes, nodes)
	})
}

func TestShareIsWhatThePositionsOwn(t *testing.T) {
	eachSeed(t, 4, func(w world) {
		w.vary()
		nodes := w.ring(1 + w.Rand.IntN(12))
		want := map[uint64]float64{}
		for arc, owner := range chordsim.Ring(nodes).Arcs() {
			want[owner.Node] += arc.Share()
		}
		for _, n := range nodes {
			if got, known := n.Share(); !known || got != want[uint64(n.ID)] {
				w.t.Errorf("%s has a share of %v (%t), want %v", n.Peer, got, known, want[uint64(n.ID)])
			}
		}
	})
}
