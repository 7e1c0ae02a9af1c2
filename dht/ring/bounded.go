package ring

import (
	"fmt"
	"math"
	"sync"
)

// Bounded is consistent hashing with bounded loads, after Mirrokni, Thorup and Zadimoghaddam. It
// counts the units of work, such as requests, that each member has under way. A key goes to its
// owner unless that is full, and then to the first of its further owners with room. So a hot key
// spills over to a few members, always the same ones.
//
// It is safe for concurrent use. The loads are those of one process.
type Bounded struct {
	factor float64

	lock  sync.Mutex
	table *Table
	loads map[string]int // with no zeros, so that past members are forgotten
	total int            // of the table's members
}

// NewBounded returns a Bounded in which a member takes at most factor times its share of the work
// under way, rounded up. The factor is at least 1: lower is more even, and higher keeps more keys
// with their owners.
func NewBounded(table *Table, factor float64) (*Bounded, error) {
	if !(factor >= 1) { // NaN too
		return nil, fmt.Errorf("the load factor must be at least 1, such as 1.25, not %v", factor)
	}
	return &Bounded{factor: factor, table: table, loads: map[string]int{}}, nil
}

// Acquire returns the member that is to do one unit of work for key. Call Release when it is done.
func (b *Bounded) Acquire(key string) string {
	point := HashString(key)
	b.lock.Lock()
	defer b.lock.Unlock()
	t := b.table
	b.total++
	perWeight := b.factor * float64(b.total) / t.weight
	hasRoom := func(member int) bool {
		m := &t.members[member]
		return float64(b.loads[m.Name]) < math.Ceil(perWeight*m.Weight)
	}
	member := int(t.owners[t.slot(point)])
	if !hasRoom(member) {
		// Someone has room, since the bounds add up to more than the work that was under way.
		c, _ := t.next(t.slot(point), beforeAll(), hasRoom)
		member = c.member
	}
	name := t.names[member]
	b.loads[name]++
	return name
}

// Release ends one unit of a member's work. It does nothing if the member has none.
func (b *Bounded) Release(member string) {
	b.lock.Lock()
	defer b.lock.Unlock()
	switch b.loads[member] {
	case 0:
		return
	case 1:
		delete(b.loads, member)
	default:
		b.loads[member]--
	}
	if b.table.has(member) {
		b.total--
	}
}

// Load returns how many units of work a member has under way.
func (b *Bounded) Load(member string) int {
	b.lock.Lock()
	defer b.lock.Unlock()
	return b.loads[member]
}

// SetTable changes the members. Work under way stays where it is, to be released as usual.
func (b *Bounded) SetTable(table *Table) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.table, b.total = table, 0
	for member, load := range b.loads {
		if table.has(member) {
			b.total += load
		}
	}
}
