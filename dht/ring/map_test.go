package ring_test

import (
	"iter"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// checkPieces fails unless pieces follow one another from one end of arc to the other, with the
// model's values. It returns how many there are.
func checkPieces(t *rapid.T, pieces iter.Seq2[ring.Arc, *int], arc ring.Arc, model map[ring.Point]int) (n int) {
	at := arc.From
	for piece, value := range pieces {
		if piece.From != at || !arc.Covers(piece) || n > 0 && at == arc.To {
			t.Fatalf("in %s, %s comes after %s", arc, piece, at)
		}
		for _, p := range probes() {
			if piece.Contains(p) && *value != model[p] {
				t.Fatalf("%s has %d, want %d", p, *value, model[p])
			}
		}
		at, n = piece.To, n+1
	}
	if at != arc.To || n == 0 {
		t.Fatalf("the pieces of %s end at %s", arc, at)
	}
	return n
}

func TestMapMatchesAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, model := new(ring.Map[int]), map[ring.Point]int{}
		apply := func(arc ring.Arc, f func(int) int) {
			for _, p := range probes() {
				if naiveContains(arc, p) {
					model[p] = f(model[p])
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				arc, value := drawArc(t), rapid.IntRange(0, 2).Draw(t, "value")
				m.Set(arc, value)
				apply(arc, func(int) int { return value })
				if piece, _ := m.At(arc.To); piece != arc {
					t.Fatalf("%s was set, but its piece is %s", arc, piece)
				}
			},
			"edit": func(t *rapid.T) {
				arc, next := drawArc(t), func(v int) int { return (v + 1) % 3 }
				for _, value := range m.Edit(arc) {
					*value = next(*value)
				}
				apply(arc, next)
			},
			"cut": func(t *rapid.T) {
				p := drawPoint(t)
				m.Cut(p)
				if piece, _ := m.At(p); piece.To != p {
					t.Fatalf("%s was cut, but its piece is %s", p, piece)
				}
			},
			"merge": func(t *rapid.T) {
				m.Merge(func(a, b *int) bool { return *a == *b })
				for piece, value := range m.All() {
					if _, next := m.At(piece.To + 1); !piece.Whole() && *next == *value {
						t.Fatalf("%s was not merged with the next piece", piece)
					}
				}
			},
			"clone": func(t *rapid.T) {
				old := m
				m = m.Clone()
				old.Set(drawArc(t), -1)
			},
			"within": func(t *rapid.T) {
				arc := drawArc(t)
				checkPieces(t, m.Within(arc), arc, model)
			},
			"all": func(t *rapid.T) {
				if len(maps.Collect(m.All())) != m.Len() {
					t.Fatalf("Len is %d", m.Len())
				}
				first, _ := m.At(0)
				checkPieces(t, m.All(), ring.Arc{From: first.From, To: first.From}, model)
			},
			"": func(t *rapid.T) {
				for _, p := range probes() {
					if piece, value := m.At(p); !piece.Contains(p) || *value != model[p] {
						t.Fatalf("%s has %d in %s, want %d", p, *value, piece, model[p])
					}
				}
			},
		})
	})
}
