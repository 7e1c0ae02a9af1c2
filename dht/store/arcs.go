package store

import "github.com/ringlet-dht/ringlet/dht/ring"

const lastPoint = ^ring.Point(0)

// Walk calls visit for the entries of arc, in ring order from arc.From and by key within a point,
// until it returns false. The entry's slices are the table's own, as with Get, and visit must not
// change the table.
//
// The cost follows the entries visited, so it is cheap to stop and resume with Arc{last, arc.To}.
// Stop only between points, or the rest of the entries on last are missed; and if last is arc.To
// the walk is over, since that arc would be the whole ring.
func (t *Table) Walk(arc ring.Arc, visit func(Entry) bool) {
	t.walk(arc, func(r record) bool { return visit(r.entry()) })
}

func (t *Table) walk(arc ring.Arc, visit func(record) bool) {
	for more := true; more; {
		arc, more = t.walkLeaf(arc, visit)
	}
}

func (t *Table) walkLeaf(arc ring.Arc, visit func(record) bool) (rest ring.Arc, more bool) {
	l := t.leafAt(arc.From + 1)
	head, rest, more := cut(arc, l.depth)
	s := t.slots(l.node)
	first, end := t.bounds(l, head)
	for i := first; i < end; i++ {
		if (i-first)%warmedAtOnce == 0 {
			t.warmSlots(s[i*slotSize : min(i+warmedAtOnce, end)*slotSize])
		}
		if !visit(t.record(s.ref(i))) {
			return rest, false
		}
	}
	return rest, more
}

// DeleteFunc deletes the entries of arc for which del returns true. It goes through them as Walk
// does, with the same rules for del.
func (t *Table) DeleteFunc(arc ring.Arc, del func(Entry) bool) {
	for more := true; more; {
		arc, more = t.deleteInLeaf(arc, del)
	}
}

func (t *Table) deleteInLeaf(arc ring.Arc, del func(Entry) bool) (rest ring.Arc, more bool) {
	l := t.leafAt(arc.From + 1)
	head, rest, more := cut(arc, l.depth)
	for i, end := t.bounds(l, head); i < end; {
		if del(t.record(t.slots(l.node).ref(i)).entry()) {
			t.remove(l, i)
			end--
		} else {
			i++
		}
	}
	t.mergeAround(head.To)
	return rest, more
}

// Digest returns the digest of the entries of arc. It reads only those entries that
// share a leaf with an end of the arc, a few hundred at most, and never hashes a large value.
func (t *Table) Digest(arc ring.Arc) Digest {
	return t.total(arc, func(s slots) (d Digest) {
		t.warmSlots(s)
		for i := range s.len() {
			d.add(t.record(s.ref(i)).digest())
		}
		return d
	})
}

// Count returns the number of entries in arc. Unlike Digest it needs only the index.
func (t *Table) Count(arc ring.Arc) uint64 {
	return t.total(arc, func(s slots) Digest { return Digest{Count: uint64(s.len())} }).Count
}

// total adds up the largest nodes that lie in arc, and what digest makes of the slots left over.
func (t *Table) total(arc ring.Arc, digest func(slots) Digest) (total Digest) {
	if arc.Whole() {
		return t.root.digest
	}
	for n, depth := &t.root, uint(0); ; {
		head, rest, more := cut(arc, depth)
		switch {
		case head.Span() == uint64(lastPoint>>depth):
			total.add(n.digest)
		case n.children == nil:
			start, end := t.bounds(leaf{n, depth}, head)
			total.add(digest(t.slots(n)[start*slotSize : end*slotSize]))
		default:
			n, depth = n.child(arc.From+1, depth), depth+branchBits
			continue
		}
		if !more {
			return total
		}
		arc, n, depth = rest, &t.root, 0
	}
}

// cut divides arc where it first leaves a node whose prefix is depth bits long. If it ends before
// that, there is no rest and more is false.
func cut(arc ring.Arc, depth uint) (head, rest ring.Arc, more bool) {
	end := (arc.From + 1) | lastPoint>>depth
	if !arc.Splits(end) {
		return arc, ring.Arc{}, false
	}
	return ring.Arc{From: arc.From, To: end}, ring.Arc{From: end, To: arc.To}, true
}

// bounds returns the range of slots for an arc that lies within l.
func (t *Table) bounds(l leaf, arc ring.Arc) (start, end int) {
	s := t.slots(l.node)
	first, beyond := arc.From+1, arc.To+1
	start, _ = t.search(s, l.tag(first), first, nil)
	if leafEnd := first | lastPoint>>l.depth; arc.To == leafEnd {
		return start, s.len()
	}
	end, _ = t.search(s, l.tag(beyond), beyond, nil)
	return start, end
}
