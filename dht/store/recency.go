package store

import (
	"encoding/binary"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// ticksPerTurnover is how often the table's clock advances in as many uses as it has entries. Its
// 16 bits then last for 256 such turnovers, after which an unused entry's idleness starts again.
const ticksPerTurnover = 256

// recency is a clock that counts uses of a table instead of time.
type recency struct {
	now  uint16
	uses uint64 // since it last advanced
}

// stamp marks a record as just used.
func (t *Table) stamp(r record) {
	c := &t.recency
	if c.uses++; c.uses > t.root.digest.Count/ticksPerTurnover {
		c.now, c.uses = c.now+1, 0
	}
	binary.LittleEndian.PutUint16(r[usedAt:], c.now)
}

// Touch marks the entry for key at p as just used, as a Put does.
func (t *Table) Touch(p ring.Point, key []byte) {
	if r := t.find(p, key); r != nil {
		t.stamp(r)
	}
}

// WalkIdle is Walk with a measure of how long each entry has gone without a Put or Touch. The
// measure has no unit: it serves to compare entries.
func (t *Table) WalkIdle(arc ring.Arc, visit func(e Entry, idle int) bool) {
	t.walk(arc, func(r record) bool {
		return visit(r.entry(), int(t.recency.now-binary.LittleEndian.Uint16(r[usedAt:])))
	})
}
