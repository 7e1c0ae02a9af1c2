package ring_test

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// drawPoint draws from the few points on either side of zero, and of the opposite point. There
// the models can afford to look at every point, and ends often coincide or wrap.
func drawPoint(t *rapid.T) ring.Point {
	centre := rapid.SampledFrom([]ring.Point{0, 1 << 63}).Draw(t, "centre")
	return centre + ring.Point(rapid.IntRange(-3, 3).Draw(t, "offset"))
}

func drawArc(t *rapid.T) ring.Arc { return ring.Arc{From: drawPoint(t), To: drawPoint(t)} }

// probes returns every point that can be drawn, and one for each stretch between them.
func probes() (points []ring.Point) {
	for _, centre := range []ring.Point{0, 1 << 63} {
		for offset := -3; offset <= 4; offset++ {
			points = append(points, centre+ring.Point(offset))
		}
	}
	return points
}

func naiveContains(a ring.Arc, p ring.Point) bool {
	if a.From < a.To {
		return a.From < p && p <= a.To
	}
	return a.From < p || p <= a.To
}

func TestArcMatchesAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := drawArc(t), drawArc(t)
		covers, overlaps := true, false
		for _, p := range probes() {
			inA, inB := naiveContains(a, p), naiveContains(b, p)
			covers, overlaps = covers && (inA || !inB), overlaps || inA && inB
			if a.Contains(p) != inA || a.Splits(p) != (inA && p != a.To) {
				t.Fatalf("%s and %s: Contains is %t, Splits %t", a, p, a.Contains(p), a.Splits(p))
			}
		}
		if a.Covers(b) != covers || a.Overlaps(b) != overlaps {
			t.Fatalf("%s and %s: Covers is %t, Overlaps %t", a, b, a.Covers(b), a.Overlaps(b))
		}
	})
}

func TestDivideTilesTheArc(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, n := drawArc(t), rapid.IntRange(1, 20).Draw(t, "n")
		if rapid.Bool().Draw(t, "small") {
			a.To = a.From + ring.Point(rapid.IntRange(1, 60).Draw(t, "points"))
		}
		parts := a.Divide(n)
		if want := min(uint64(n-1), a.Span()) + 1; uint64(len(parts)) != want {
			t.Fatalf("%s has %d parts, want %d", a, len(parts), want)
		}
		at, share := a.From, 0.0
		var spans []uint64
		for _, part := range parts {
			if part.From != at || !a.Covers(part) {
				t.Fatalf("%s is divided into %v", a, parts)
			}
			at, share, spans = part.To, share+part.Share(), append(spans, part.Span())
		}
		if at != a.To || math.Abs(share/a.Share()-1) > 1e-9 || slices.Max(spans)-slices.Min(spans) > 1 {
			t.Fatalf("%s is divided into %v", a, parts)
		}
	})
}

func TestPointAsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := ring.Point(rapid.Uint64().Draw(t, "p"))
		text, _ := p.MarshalText()
		var back ring.Point
		if err := back.UnmarshalText(text); err != nil || back != p || len(text) != 16 {
			t.Fatalf("%s came back as %s, %v", text, back, err)
		}
	})
	for _, text := range []string{"", "xyz", "-1", "10000000000000000"} {
		if err := new(ring.Point).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

// A change of hash would move every stored key.
func TestHashIsFixed(t *testing.T) {
	if got := ring.Hash(nil); got != 0x2d06800538d394c2 {
		t.Errorf("the empty key is at %s", got)
	}
	if ring.Hash([]byte("key")) != ring.HashString("key") {
		t.Error("Hash and HashString differ")
	}
}
