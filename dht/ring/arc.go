// Package ring is the geometry of consistent hashing: points on a circle, the arcs between
// them, and which nodes should hold each. It has no network in it and is useful alone.
package ring

import (
	"fmt"
	"math"
	"strconv"

	"github.com/zeebo/xxh3"
)

// A Point is a place on the ring. Points run from zero to the largest uint64 and then wrap.
type Point uint64

// Hash returns the point of a key: its 64-bit XXH3 hash, unseeded.
func Hash(key []byte) Point { return Point(xxh3.Hash(key)) }

// HashString is Hash for a string.
func HashString(key string) Point { return Point(xxh3.HashString(key)) }

// String returns the point as 16 hexadecimal digits.
func (p Point) String() string { return fmt.Sprintf("%016x", uint64(p)) }

// MarshalText writes the point as String does.
func (p Point) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads up to 16 hexadecimal digits.
func (p *Point) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	if err != nil {
		return fmt.Errorf("%q is not a point: want up to 16 hexadecimal digits", text)
	}
	*p = Point(n)
	return nil
}

// An Arc is the points in (From, To], wrapping at the top. It is never empty: when From equals
// To it is the whole ring, as the zero Arc is.
type Arc struct {
	From Point `json:"from"`
	To   Point `json:"to"`
}

// Whole reports whether the arc is the whole ring.
func (a Arc) Whole() bool { return a.From == a.To }

// Span returns the number of points in the arc less one, which fits even for the whole ring.
func (a Arc) Span() uint64 { return uint64(a.To - a.From - 1) }

// Share returns the fraction of the ring that the arc covers.
func (a Arc) Share() float64 { return math.Ldexp(float64(a.Span())+1, -64) }

// Contains reports whether p is in the arc.
func (a Arc) Contains(p Point) bool { return uint64(p-a.From-1) <= a.Span() }

// Splits reports whether a cut just after p leaves some of the arc on both sides.
func (a Arc) Splits(p Point) bool { return p != a.To && a.Contains(p) }

// Covers reports whether every point of b is in a.
func (a Arc) Covers(b Arc) bool {
	offset := uint64(b.From - a.From)
	return a.Whole() || offset <= a.Span() && b.Span() <= a.Span()-offset
}

// Overlaps reports whether the arcs share a point.
func (a Arc) Overlaps(b Arc) bool { return a.Contains(b.To) || b.Contains(a.To) }

// Divide cuts the arc into n nearly equal arcs, in order, or into single points if it has fewer.
func (a Arc) Divide(n int) []Arc {
	parts := make([]Arc, 0, max(n, 1))
	for ; n > 1 && a.Span() > 0; n-- {
		cut := a.From + Point(a.Span()/uint64(n)+1)
		parts = append(parts, Arc{a.From, cut})
		a.From = cut
	}
	return append(parts, a)
}

// String returns the arc in interval notation.
func (a Arc) String() string { return fmt.Sprintf("(%s,%s]", a.From, a.To) }
