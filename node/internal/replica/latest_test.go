package replica

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

func TestLatestAgreesWithAMap(t *testing.T) {
	const points = 20
	rng := rand.New(rand.NewPCG(1, 2))
	l, model := latest{seed: 1}, map[ring.Point]*write{} // with that seed, all these points share a bucket
	var inFlight []*write
	for step := range 5000 {
		if i := rng.IntN(len(inFlight) + 15); i >= len(inFlight) {
			w := &write{point: ring.Point(rng.IntN(points))}
			l.set(w)
			model[w.point], inFlight = w, append(inFlight, w)
		} else {
			w := inFlight[i]
			l.remove(w)
			if inFlight = slices.Delete(inFlight, i, i+1); model[w.point] == w {
				delete(model, w.point)
			}
		}
		for p := range ring.Point(points) {
			if l.at(p) != model[p] || l.count != len(model) {
				t.Fatalf("step %d: point %d has the wrong write, or the count is %d, not %d", step, p, l.count, len(model))
			}
		}
	}
}
