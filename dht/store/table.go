// Package store is a node's local hash table: entries ordered by their point on the ring, so
// that one arc can be walked, digested or deleted without touching the rest.
//
// The index is a trie on the point's bits, four at a time. Each leaf is a short sorted array of
// slots, searched by interpolation, and each slot refers to a record. Records and slot arrays
// live in pointer-free pages, which the garbage collector has no need to scan.
//
// Invariants:
//   - An entry is identified by its point and its whole key, and ordered by them.
//   - Every trie node carries the digest of all the entries below it.
//   - A leaf has at most leafMax entries, unless all are on one point, and a branch has more than
//     mergeAt. So the index grows and shrinks a leaf at a time, however points are spread.
//   - Pages have no holes: a freed cell is filled at once by the last one of its size, and an
//     emptied page can serve any size. Large records have a page each and never move.
package store

import (
	"unsafe"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// A Table holds entries. Make one with New. It is not safe for concurrent use.
type Table struct {
	root     node
	branches int
	records  heap
	leaves   heap
	spare    pagePool
	recency  recency
}

// New returns an empty table, at the cost of one small allocation.
func New() *Table {
	t := new(Table)
	t.records.spare = &t.spare
	t.leaves.spare = &t.spare
	return t
}

// Get returns the entry for key at p, and whether there is one. The entry's slices are the table's
// own memory: they must not be changed, and are good only until the table next changes.
func (t *Table) Get(p ring.Point, key []byte) (Entry, bool) {
	if r := t.find(p, key); r != nil {
		return r.entry(), true
	}
	return Entry{}, false
}

// find returns the record of key at p, or nil.
func (t *Table) find(p ring.Point, key []byte) record {
	l := t.leafAt(p)
	s := t.slots(l.node)
	if i, found := t.search(s, l.tag(p), p, key); found {
		return t.record(s.ref(i))
	}
	return nil
}

// Put stores a copy of e, replacing any entry with the same point and key whatever its version.
// It reports whether there was one, and that one's ExpiresAt. Limits on the sizes of keys and values
// are the caller's to enforce. The slices of e must not be the table's own.
func (t *Table) Put(e Entry) (replaced bool, expiresAt int64) {
	sum, size := e.Sum(), cellSize(recordSize(&e))
	l := t.leafWithRoom(e.Point)
	s := t.slots(l.node)
	i, found := t.search(s, l.tag(e.Point), e.Point, e.Key)
	if !found {
		t.insertSlot(l, i, e.Point, t.newRecord(&e, sum, size))
		t.account(e.Point, Digest{sum, 1, uint64(size + slotSize)})
		return false, 0
	}
	oldRef := s.ref(i)
	old := t.record(oldRef)
	_, _, expiresAt = old.parts()
	t.account(e.Point, Digest{Sum: sum - old.sum(), Bytes: uint64(size - len(old))})
	if len(old) == size {
		old.write(&e, sum)
		t.stamp(old)
		return true, expiresAt
	}
	s.set(i, s.tag(i), t.newRecord(&e, sum, size))
	t.freeRecord(oldRef)
	return true, expiresAt
}

// Delete removes the entry for key at p, and reports whether there was one.
func (t *Table) Delete(p ring.Point, key []byte) (found bool) {
	l := t.leafAt(p)
	i, found := t.search(t.slots(l.node), l.tag(p), p, key)
	if found {
		t.remove(l, i)
		t.mergeAround(p)
	}
	return found
}

// Len returns the number of entries.
func (t *Table) Len() int {
	return int(t.root.digest.Count)
}

// Bytes returns the memory that the table holds, overhead included. It falls as entries are
// deleted: emptied pages, which are reused if needed soon and otherwise collected, do not count.
func (t *Table) Bytes() int64 {
	trie := int64(unsafe.Sizeof(*t)) + int64(t.branches)*int64(unsafe.Sizeof(branch{}))
	return trie + t.records.bytes() + t.leaves.bytes()
}

func (t *Table) record(r ref) record { return t.records.cell(r) }

// newRecord stores e in a cell of the given size.
func (t *Table) newRecord(e *Entry, sum uint64, size int) ref {
	r := t.records.alloc(size)
	t.record(r).write(e, sum)
	t.stamp(t.record(r))
	return r
}

// freeRecord frees a record that no slot refers to any more.
func (t *Table) freeRecord(r ref) {
	t.records.free(r, func(moved []byte) {
		e := record(moved).entry()
		l := t.leafAt(e.Point)
		s := t.slots(l.node)
		i, found := t.search(s, l.tag(e.Point), e.Point, e.Key)
		if !found {
			panic("store: a record is missing from the index")
		}
		s.set(i, s.tag(i), r)
	})
}

// remove deletes the entry in slot i of l. It leaves the shape of the trie as it is.
func (t *Table) remove(l leaf, i int) {
	r := t.slots(l.node).ref(i)
	rec := t.record(r)
	t.removeSlot(l, i)
	t.account(rec.point(), rec.digest().negated())
	t.freeRecord(r)
}
