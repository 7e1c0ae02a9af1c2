package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"sort"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

const (
	slotSize = 8
	tagBits  = slotSize*8 - refBits
	// A leaf's cell starts with a point that it covers, by which the leaf is found if the cell moves.
	leafHeader = 8
	// leafStep is how many bytes a leaf's cell grows by.
	leafStep = 64
)

// A leaf is a node without children, and the length of its prefix in bits.
type leaf struct {
	*node
	depth uint
}

// A tag is the bits of a point that follow a leaf's prefix. Tags order the leaf's slots, so that a
// search seldom reads any record but the one that it wants.
type tag uint32

func (l leaf) tag(p ring.Point) tag { return tag(p << l.depth >> (pointBits - tagBits)) }

// slots is a leaf's sorted array. Each slot is a tag and the ref of a record.
type slots []byte

func (s slots) len() int          { return len(s) / slotSize }
func (s slots) word(i int) uint64 { return binary.LittleEndian.Uint64(s[i*slotSize:]) }
func (s slots) tag(i int) tag     { return tag(s.word(i) >> refBits) }
func (s slots) ref(i int) ref     { return ref(s.word(i) & (1<<refBits - 1)) }

func (s slots) set(i int, g tag, r ref) {
	binary.LittleEndian.PutUint64(s[i*slotSize:], uint64(g)<<refBits|uint64(r))
}

// guess predicts the index of a tag. Hashes are spread evenly, so it is within about a cache line.
func (s slots) guess(g tag) int { return int(uint64(g) * uint64(s.len()) >> tagBits) }

// find returns the index of the first slot with a tag, or where that would be.
func (s slots) find(g tag) (i int, found bool) {
	n := s.len()
	i = s.guess(g)
	for i < n && s.tag(i) < g {
		i++
	}
	for i > 0 && s.tag(i-1) >= g {
		i--
	}
	return i, i < n && s.tag(i) == g
}

// slots returns the array of a leaf. It is good until any leaf gains or loses a slot.
func (t *Table) slots(n *node) slots {
	if n.digest.Count == 0 {
		return nil
	}
	return t.leaves.cell(n.cell)[leafHeader:][:n.digest.Count*slotSize]
}

// search returns the index in s at which key at p, whose tag is g, is or would be.
func (t *Table) search(s slots, g tag, p ring.Point, key []byte) (i int, found bool) {
	if i, found = s.find(g); !found {
		return i, false
	}
	if order := t.compare(p, key, s.ref(i)); order <= 0 {
		return i, order == 0
	}
	// Tags collide, perhaps by the thousand if the points are made up.
	rest := s[(i+1)*slotSize:]
	j, found := sort.Find(rest.len(), func(j int) int {
		if rest.tag(j) != g {
			return -1
		}
		return t.compare(p, key, rest.ref(j))
	})
	return i + 1 + j, found
}

// compare orders key at p against the record at r.
func (t *Table) compare(p ring.Point, key []byte, r ref) int {
	rec := t.record(r)
	if order := cmp.Compare(p, rec.point()); order != 0 {
		return order
	}
	other, _, _ := rec.parts()
	return bytes.Compare(key, other)
}

// insertSlot lists the record r, whose point is p, at index i. The caller must then count it in
// the leaf's digest, which is where the array's length is kept.
func (t *Table) insertSlot(l leaf, i int, p ring.Point, r ref) {
	n := int(l.digest.Count)
	if n == 0 {
		l.cell = t.leaves.alloc(leafCellSize(1))
		binary.LittleEndian.PutUint64(t.leaves.cell(l.cell), uint64(p))
	} else if size := leafCellSize(n + 1); size > len(t.leaves.cell(l.cell)) {
		t.resize(l, size)
	}
	s := slots(t.leaves.cell(l.cell)[leafHeader:][:(n+1)*slotSize])
	copy(s[(i+1)*slotSize:], s[i*slotSize:])
	s.set(i, l.tag(p), r)
}

// appendSlot lists the record r last, and counts it in the digest of l alone.
func (t *Table) appendSlot(l leaf, r ref) {
	rec := t.record(r)
	t.insertSlot(l, int(l.digest.Count), rec.point(), r)
	l.digest.add(rec.digest())
}

// removeSlot undoes insertSlot. The caller must then take the record out of the leaf's digest.
func (t *Table) removeSlot(l leaf, i int) {
	s := t.slots(l.node)
	if s.len() == 1 {
		t.freeLeafCell(l.cell)
		return
	}
	copy(s[i*slotSize:], s[(i+1)*slotSize:])
	// The slack keeps a leaf that gains and loses a slot in turn from moving every time.
	const slack = 2
	if size := leafCellSize(s.len() + slack); size < len(t.leaves.cell(l.cell)) {
		t.resize(l, size)
	}
}

func leafCellSize(n int) int { return cellSize(roundUp(leafHeader+n*slotSize, leafStep)) }

func (t *Table) resize(l leaf, size int) {
	old := l.cell
	l.cell = t.leaves.alloc(size)
	copy(t.leaves.cell(l.cell), t.leaves.cell(old))
	t.freeLeafCell(old)
}

func (t *Table) freeLeafCell(r ref) {
	t.leaves.free(r, func(moved []byte) {
		t.leafAt(ring.Point(binary.LittleEndian.Uint64(moved))).cell = r
	})
}
