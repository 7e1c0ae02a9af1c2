package ring

import (
	"math"
	"testing"
)

func TestDelayIsARisingLogarithm(t *testing.T) {
	for _, slots := range []int{MinSlots, 1 << 13, MaxSlots} {
		check := func(rank uint32) {
			got, want := delay(rank, slots), -math.Log1p(-float64(rank)/float64(slots))
			if math.Abs(got-want) > 1e-7*want || rank > 0 && got <= delay(rank-1, slots) {
				t.Fatalf("delay(%d, %d) = %v, want %v and above the one before", rank, slots, got, want)
			}
		}
		for rank := 0; rank < slots; rank += slots>>13 + 1 {
			check(uint32(rank))
		}
		for left := slots / 2; left > 0; left /= 2 { // where the series starts afresh
			check(uint32(slots - left))
			check(uint32(slots - left - 1))
		}
	}
}

func TestRankOfUndoesSlotAt(t *testing.T) {
	for width := uint(8); width <= 24; width++ {
		c := newClaimant(Member{"a", 1}, width)
		for rank := uint32(0); rank <= c.mask; rank += c.mask>>10 + 1 {
			if slot := c.slotAt(rank); slot > c.mask || c.rankOf(slot) != rank {
				t.Fatalf("%d bits: rank %d is slot %d, whose rank is %d", width, rank, slot, c.rankOf(slot))
			}
		}
	}
}
