package ring

import (
	"cmp"
	"fmt"
	"iter"
	"math/bits"
	"slices"
)

// Defaults and limits of a Table.
const (
	DefaultSlots = 1 << 18
	MinSlots     = 1 << 8
	MaxSlots     = 1 << 24

	// MaxMembers is the most members of any table. There must also be 16 slots for each.
	MaxMembers = 1 << 16

	minSlotsPerMember    = 16
	minWeight, maxWeight = 1e-18, 1e18 // so that no sum or quotient overflows
)

// A Member is something that keys are spread over, such as a server or a shard.
type Member struct {
	Name   string  // unique, and not empty
	Weight float64 // its share of the keys, relative to the others; above zero
}

// Members returns members of weight 1 with the given names.
func Members(names ...string) []Member {
	members := make([]Member, len(names))
	for i, name := range names {
		members[i] = Member{name, 1}
	}
	return members
}

// A Table spreads keys over named members by consistent hashing. It cuts the ring into equal
// slots and gives each to the member with the earliest claim on it. A member's claims depend on
// its name and weight alone. So every process gets the same table from the same members, in any
// order, and a change to one member moves keys only to or from that member.
//
// A Table never changes, so it is safe for concurrent use. To change members, make another.
type Table struct {
	owners  []uint16   // by slot, an index of members
	shift   uint       // from a point to its slot
	names   []string   // of members, packed for lookups
	members []claimant // sorted by name
	weight  float64    // of all members
}

// A TableOption changes how a Table is made. Tables agree only if their options do.
type TableOption func(*tableOptions)

type tableOptions struct {
	slots int
	even  bool
}

// Slots cuts the ring into n slots, a power of two, instead of DefaultSlots. A slot takes two
// bytes, and four times as many halve the differences between the members' shares.
func Slots(n int) TableOption { return func(o *tableOptions) { o.slots = n } }

// Even gives no member more than its share, rounded up to a whole slot. The price is that a
// change of members also moves a few keys between those that stay.
func Even() TableOption { return func(o *tableOptions) { o.even = true } }

// NewTable returns the table of the given members, whose order does not matter.
func NewTable(members []Member, options ...TableOption) (*Table, error) {
	o := tableOptions{slots: DefaultSlots}
	for _, option := range options {
		option(&o)
	}
	if o.slots < MinSlots || o.slots > MaxSlots || bits.OnesCount(uint(o.slots)) != 1 {
		return nil, fmt.Errorf("the number of slots must be a power of two from %d to %d, not %d", MinSlots, MaxSlots, o.slots)
	}
	if most := min(o.slots/minSlotsPerMember, MaxMembers); len(members) == 0 || len(members) > most {
		return nil, fmt.Errorf("a table of %d slots has from 1 to %d members, not %d", o.slots, most, len(members))
	}
	members = slices.SortedFunc(slices.Values(members), func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	width := uint(bits.TrailingZeros(uint(o.slots)))
	t := &Table{owners: make([]uint16, o.slots), shift: 64 - width}
	for i, m := range members {
		switch {
		case m.Name == "":
			return nil, fmt.Errorf("a member of weight %v has no name", m.Weight)
		case i > 0 && m.Name == members[i-1].Name:
			return nil, fmt.Errorf("two members are named %q", m.Name)
		case !(m.Weight >= minWeight && m.Weight <= maxWeight): // NaN fails both
			return nil, fmt.Errorf("the weight of %q must be above zero (from %v to %v), not %v", m.Name, minWeight, maxWeight, m.Weight)
		}
		t.names, t.members = append(t.names, m.Name), append(t.members, newClaimant(m, width))
		t.weight += m.Weight
	}
	t.fill()
	if o.even {
		t.level()
	}
	return t, nil
}

// Owner returns the name of the member that owns key. It takes no lock and allocates nothing.
func (t *Table) Owner(key string) string { return t.At(HashString(key)) }

// At returns the name of the member that owns a point, such as the Hash of a key in bytes.
func (t *Table) At(p Point) string { return t.names[t.owners[t.slot(p)]] }

// AppendOwners appends to dst the names of n distinct members for key, or of all if there are
// fewer. The owner comes first, and each of the others would own the key if those before it were
// gone (on an Even table, most often). It allocates only if dst lacks room. Each name after the
// first costs a pass over the members.
func (t *Table) AppendOwners(dst []string, key string, n int) []string {
	if n <= 0 {
		return dst
	}
	for member := range t.preferred(t.slot(HashString(key))) {
		dst = append(dst, t.names[member])
		if n--; n == 0 {
			break
		}
	}
	return dst
}

// Members returns the table's members, sorted by name.
func (t *Table) Members() []Member {
	members := make([]Member, len(t.members))
	for i := range members {
		members[i] = t.members[i].Member
	}
	return members
}

// Shares returns the fraction of the ring that each member owns, by name.
func (t *Table) Shares() map[string]float64 {
	slots := make([]int, len(t.members))
	for _, owner := range t.owners {
		slots[owner]++
	}
	shares := make(map[string]float64, len(slots))
	for i, n := range slots {
		shares[t.names[i]] = float64(n) / float64(len(t.owners))
	}
	return shares
}

// A Handover is an arc that has one owner in one table and another in the next.
type Handover struct {
	Arc      Arc
	Old, New string
}

// Diff yields the arcs whose owner in next is not their owner in t, in the order of their points.
// A key moves if one of them contains its hash.
func (t *Table) Diff(next *Table) iter.Seq[Handover] {
	return func(yield func(Handover) bool) {
		step := Point(1) << min(t.shift, next.shift)
		for p := Point(0); ; {
			h := Handover{Arc{From: p - 1}, t.At(p), next.At(p)}
			for p += step; p != 0 && t.At(p) == h.Old && next.At(p) == h.New; {
				p += step
			}
			h.Arc.To = p - 1
			if h.Old != h.New && !yield(h) || p == 0 {
				return
			}
		}
	}
}

func (t *Table) slot(p Point) uint32 { return uint32(p >> (t.shift & 63)) } // the mask spares a range check

func (t *Table) has(name string) bool {
	_, found := slices.BinarySearch(t.names, name)
	return found
}
