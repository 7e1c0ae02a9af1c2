package load

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestKeys(t *testing.T) {
	d := newDataset("dhtbench", 0)
	if first, last := d.key(0), d.key(1000); first != "dhtbench00000000" || last != "dhtbench00001000" {
		t.Errorf("keys run from %q to %q", first, last)
	}
}

func TestChooserFollowsZipf(t *testing.T) {
	const keys, draws = 100, 500_000
	for _, exponent := range []float64{0, 0.5, 0.99, 1, 2} {
		c, rng := newChooser(keys, exponent), rand.NewPCG(1, 2)
		var counts [keys]float64
		for range draws {
			counts[c.choose(rng.Uint64())]++
		}
		var sum float64
		for i := range keys {
			sum += math.Pow(float64(i+1), -exponent)
		}
		for i, got := range counts {
			if want := draws * math.Pow(float64(i+1), -exponent) / sum; math.Abs(got-want) > 5*math.Sqrt(want) {
				t.Errorf("exponent %v: key %d came %v times, want about %.0f", exponent, i, got, want)
			}
		}
	}
}
