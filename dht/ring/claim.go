package ring

import (
	"iter"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// A Table is weighted rendezvous hashing, worked out in advance for each slot. Every member claims
// all the slots, in an order of its own, at times that follow an exponential distribution whose
// rate is its weight. The earliest of such claims is a member's in proportion to its weight.
//
// Everything here decides where users' keys are, so it may never change, and must come out alike
// on every processor. Hence there is no math.Log, whose last bit varies, and each product that
// meets a sum is converted to float64, which forbids the compiler to fuse the two.

// A claimant is a member and its order of the slots: a permutation keyed by its name.
type claimant struct {
	Member
	pace   float64 // 1 / Weight
	rounds [3]struct{ add, times, inverse uint32 }
	mask   uint32 // slots - 1
	half   uint8  // at least half the bits of a slot, so that x ^= x >> half undoes itself
}

func newClaimant(m Member, width uint) claimant {
	c := claimant{Member: m, pace: 1 / m.Weight, mask: 1<<width - 1, half: uint8(width+1) / 2}
	for i := range c.rounds {
		h := xxh3.HashStringSeed(m.Name, uint64(i+1))
		r := &c.rounds[i]
		r.add, r.times = uint32(h>>32), uint32(h)|1
		r.inverse = r.times // right in three bits, and each of Newton's steps doubles that
		for range 4 {
			r.inverse *= 2 - r.times*r.inverse
		}
	}
	return c
}

// slotAt returns the slot that the member claims after rank others.
func (c *claimant) slotAt(rank uint32) uint32 {
	x := rank
	for i := range c.rounds {
		x = (x + c.rounds[i].add) * c.rounds[i].times & c.mask
		x ^= x >> (c.half & 31)
	}
	return x
}

// rankOf is the inverse of slotAt.
func (c *claimant) rankOf(slot uint32) uint32 {
	x := slot
	for i := len(c.rounds) - 1; i >= 0; i-- {
		x ^= x >> (c.half & 31)
		x = (x*c.rounds[i].inverse - c.rounds[i].add) & c.mask
	}
	return x
}

// delay returns when a member of weight 1 makes the claim of some rank: -ln(1 - rank/slots). The
// first claim is at zero whatever the weight, which gives the lightest member a place too.
func delay(rank uint32, slots int) float64 {
	left := uint32(slots) - rank
	halvings := bits.Len32(uint32(slots)-1) - bits.Len32(left-1)
	left <<= halvings // into (slots/2, slots], where the series for 2 atanh(z) is short
	z := float64(uint32(slots)-left) / float64(uint32(slots)+left)
	zz, sum := z*z, 0.0
	for _, term := range [...]float64{2. / 13, 2. / 11, 2. / 9, 2. / 7, 2. / 5, 2. / 3, 2} {
		sum = float64(sum*zz) + term
	}
	return float64(sum*z) + float64(float64(halvings)*math.Ln2)
}

// A claim is a member's bid for one slot.
type claim struct {
	time   float64
	member int
}

// beforeAll is earlier than any real claim.
func beforeAll() claim { return claim{time: -1} }

// earlier orders claims. A tie goes to the lighter member, and then to the lower name.
func (t *Table) earlier(a, b claim) bool {
	if a.time != b.time {
		return a.time < b.time
	}
	wa, wb := t.members[a.member].Weight, t.members[b.member].Weight
	return wa < wb || wa == wb && a.member < b.member
}

// fill gives each slot to its earliest claimant. It plays the claims up to a horizon that advances
// until no slot is free, which takes about ln(slots) claims a slot however many members there are.
func (t *Table) fill() {
	slots := len(t.owners)
	times, delays := make([]float64, slots), make([]float64, 0, slots)
	for i := range times {
		times[i] = math.Inf(1)
	}
	ranks := make([]uint32, len(t.members))
	for free, round := slots, 1.0; free > 0; round++ {
		horizon := round / t.weight
		for i := range t.members {
			m := &t.members[i]
			for ; int(ranks[i]) < slots; ranks[i]++ {
				if int(ranks[i]) == len(delays) {
					delays = append(delays, delay(ranks[i], slots))
				}
				c := claim{delays[ranks[i]] * m.pace, i}
				if c.time > horizon {
					break
				}
				slot := m.slotAt(ranks[i])
				if c.time > times[slot] || !t.earlier(c, claim{times[slot], int(t.owners[slot])}) {
					continue
				}
				if math.IsInf(times[slot], 1) {
					free--
				}
				times[slot], t.owners[slot] = c.time, uint16(i)
			}
		}
	}
}

// level passes the slots that members have beyond their shares to the next claimants with room.
func (t *Table) level() {
	room := make([]int, len(t.members))
	for i := range room {
		room[i] = int(math.Ceil(t.members[i].Weight / t.weight * float64(len(t.owners))))
	}
	var excess []uint32
	for slot, owner := range t.owners {
		if room[owner]--; room[owner] < 0 {
			excess = append(excess, uint32(slot))
		}
	}
	for _, slot := range excess {
		// Someone has room, since the shares were rounded up.
		c, _ := t.next(slot, beforeAll(), func(member int) bool { return room[member] > 0 })
		t.owners[slot] = uint16(c.member)
		room[c.member]--
	}
}

// next returns the first claim on slot that follows after, among the eligible members.
func (t *Table) next(slot uint32, after claim, eligible func(member int) bool) (first claim, found bool) {
	first.time = math.Inf(1)
	// A delay is at least rank/slots, and so most members need no logarithm. The rest is margin.
	perRank := 0.999 / float64(len(t.owners))
	for i := range t.members {
		m := &t.members[i]
		rank := m.rankOf(slot)
		if float64(rank)*perRank*m.pace > first.time || !eligible(i) {
			continue
		}
		if c := (claim{delay(rank, len(t.owners)) * m.pace, i}); t.earlier(after, c) && t.earlier(c, first) {
			first, found = c, true
		}
	}
	return first, found
}

// preferred yields the owner of slot, and then the other members in the order of their claims.
func (t *Table) preferred(slot uint32) iter.Seq[int] {
	return func(yield func(int) bool) {
		owner := int(t.owners[slot])
		c, found := beforeAll(), true
		for member := owner; found && yield(member); member = c.member {
			c, found = t.next(slot, c, func(member int) bool { return member != owner })
		}
	}
}
