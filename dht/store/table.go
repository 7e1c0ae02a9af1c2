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
	"bytes"
	"sync"
	"unsafe"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// A Table holds entries. Make one with New. It is safe for concurrent use: reads share one lock,
// which a write holds alone. So the functions passed to its methods should be quick, and must not
// call the table.
type Table struct {
	mu       sync.RWMutex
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

// View calls see with the entry for key at p, if there is one. The entry's slices are the table's
// own memory: see must neither change nor keep them, and must not call the table.
func (t *Table) View(p ring.Point, key []byte, see func(Entry)) (found bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	l := t.leafAt(p)
	s := t.slots(l.node)
	i, found := t.search(s, l.tag(p), p, key)
	if found {
		see(t.record(s.ref(i)).entry())
	}
	return found
}

// Get returns a copy of the entry for key at p, and whether there is one.
func (t *Table) Get(p ring.Point, key []byte) (Entry, bool) {
	var copied Entry
	found := t.View(p, key, func(e Entry) {
		both := bytes.Join([][]byte{e.Key, e.Value}, nil)
		n := len(e.Key)
		copied = e
		copied.Key, copied.Value = both[:n:n], both[n:]
	})
	return copied, found
}

// Put stores a copy of e, replacing any entry with the same point and key whatever its version.
// It reports whether there was one, and that one's ExpiresAt. Limits on the sizes of keys and values
// are the caller's to enforce.
func (t *Table) Put(e Entry) (replaced bool, expiresAt int64) {
	sum, size := e.Sum(), cellSize(recordSize(&e))
	var large record
	if size > maxShared {
		// Copying megabytes takes milliseconds, so it is done outside the lock.
		large = t.spare.get(size)
		large.write(&e, sum)
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.leafWithRoom(e.Point)
	s := t.slots(l.node)
	i, found := t.search(s, l.tag(e.Point), e.Point, e.Key)
	if !found {
		t.insertSlot(l, i, e.Point, t.newRecord(&e, sum, size, large))
		t.account(e.Point, Digest{sum, 1, uint64(size + slotSize)})
		return false, 0
	}
	oldRef := s.ref(i)
	old := t.record(oldRef)
	_, _, expiresAt = old.parts()
	t.account(e.Point, Digest{Sum: sum - old.sum(), Bytes: uint64(size - len(old))})
	if large == nil && len(old) == size {
		old.write(&e, sum)
		t.stamp(old)
		return true, expiresAt
	}
	s.set(i, s.tag(i), t.newRecord(&e, sum, size, large))
	t.freeRecord(oldRef)
	return true, expiresAt
}

// Delete removes the entry for key at p, and reports whether there was one.
func (t *Table) Delete(p ring.Point, key []byte) (found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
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
	t.mu.RLock()
	defer t.mu.RUnlock()
	return int(t.root.digest.Count)
}

// Bytes returns the memory that the table holds, overhead included. It falls as entries are
// deleted: emptied pages, which are reused if needed soon and otherwise collected, do not count.
func (t *Table) Bytes() int64 {
	t.mu.RLock()
	defer t.mu.RUnlock()
	trie := int64(unsafe.Sizeof(*t)) + int64(t.branches)*int64(unsafe.Sizeof(branch{}))
	return trie + t.records.bytes() + t.leaves.bytes()
}

func (t *Table) record(r ref) record { return t.records.cell(r) }

// newRecord stores e in a cell of the given size, unless it is already written in large.
func (t *Table) newRecord(e *Entry, sum uint64, size int, large record) ref {
	if large != nil {
		t.stamp(large)
		return t.records.addPage(large, size)
	}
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
