package ring

import (
	"iter"
	"math/bits"
	"slices"
)

// A Map gives every point a value, by cutting the ring into pieces. The zero Map gives every
// point the zero value. It is not safe for concurrent change, and the pointers that it hands
// out are good only until its pieces next change.
type Map[T any] struct {
	ends   []Point // sorted; piece i is (ends[i-1], ends[i]], and piece 0 wraps
	values []T
}

// Len returns the number of pieces.
func (m *Map[T]) Len() int { return max(len(m.ends), 1) }

// At returns the piece that contains p and its value.
func (m *Map[T]) At(p Point) (Arc, *T) {
	if len(m.ends) == 0 {
		return Arc{}, new(T)
	}
	i := m.index(p)
	return m.arc(i), &m.values[i]
}

// All yields every piece. The loop may change values, but not the pieces.
func (m *Map[T]) All() iter.Seq2[Arc, *T] {
	return func(yield func(Arc, *T) bool) {
		m.init()
		for i := range m.ends {
			if !yield(m.arc(i), &m.values[i]) {
				return
			}
		}
	}
}

// Within yields, in order, the parts of pieces that lie in arc. A value may be shared with
// points outside arc, so it is for reading; Edit is for changing.
func (m *Map[T]) Within(arc Arc) iter.Seq2[Arc, *T] {
	return func(yield func(Arc, *T) bool) {
		for rest := arc; ; {
			piece, value := m.At(rest.From + 1)
			if !rest.Splits(piece.To) {
				yield(rest, value)
				return
			}
			if !yield(Arc{rest.From, piece.To}, value) {
				return
			}
			rest.From = piece.To
		}
	}
}

// Edit cuts the map at both ends of arc and then yields the pieces inside it.
func (m *Map[T]) Edit(arc Arc) iter.Seq2[Arc, *T] {
	m.Cut(arc.From)
	m.Cut(arc.To)
	return m.Within(arc)
}

// Cut makes a piece end at p. Both halves get a copy of the value.
func (m *Map[T]) Cut(p Point) {
	if len(m.ends) == 0 {
		m.ends, m.values = []Point{p}, make([]T, 1)
	}
	if i, found := slices.BinarySearch(m.ends, p); !found {
		m.values = slices.Insert(m.values, i, m.values[i%len(m.ends)])
		m.ends = slices.Insert(m.ends, i, p)
	}
}

// Set makes arc one piece with the given value.
func (m *Map[T]) Set(arc Arc, value T) {
	m.Cut(arc.From)
	m.Cut(arc.To)
	m.values[m.index(arc.To)] = value
	m.mend(func(i int) bool { return arc.Splits(m.ends[i]) })
}

// Merge joins neighbouring pieces whose values are the same.
func (m *Map[T]) Merge(same func(a, b *T) bool) {
	if n := len(m.ends); n > 1 {
		first := m.values[0] // mend may overwrite it before the last piece is compared
		m.mend(func(i int) bool {
			if i == n-1 {
				return same(&m.values[i], &first)
			}
			return same(&m.values[i], &m.values[i+1])
		})
	}
}

// Clone returns a map with the same pieces and shallow copies of the values.
func (m *Map[T]) Clone() *Map[T] {
	return &Map[T]{slices.Clone(m.ends), slices.Clone(m.values)}
}

// mend removes the cuts that drop selects, except a last one. A joined piece has the value of
// its later part.
func (m *Map[T]) mend(drop func(i int) bool) {
	kept := 0
	for i := range m.ends {
		if !drop(i) || kept == 0 && i == len(m.ends)-1 {
			m.ends[kept], m.values[kept] = m.ends[i], m.values[i]
			kept++
		}
	}
	clear(m.values[kept:])
	m.ends, m.values = m.ends[:kept], m.values[:kept]
}

func (m *Map[T]) init() {
	if len(m.ends) == 0 {
		m.Cut(0)
	}
}

func (m *Map[T]) index(p Point) int {
	// Points are random, so a branch here would be mispredicted half of the time.
	i := 0
	for n := len(m.ends); n > 1; {
		half := n / 2
		_, below := bits.Sub64(uint64(m.ends[i+half-1]), uint64(p), 0)
		i, n = i+half&-int(below), n-half
	}
	if m.ends[i] < p {
		return 0 // past the last end, in the piece that wraps
	}
	return i
}

func (m *Map[T]) arc(i int) Arc {
	if i == 0 {
		return Arc{m.ends[len(m.ends)-1], m.ends[0]}
	}
	return Arc{m.ends[i-1], m.ends[i]}
}
