package store

import "github.com/ringlet-dht/ringlet/dht/ring"

const (
	pointBits  = 64
	branchBits = 4
	// leafMax is the size at which a leaf splits. Larger leaves are slower to search and to insert
	// in; smaller ones cost more memory for each entry.
	leafMax = 384
	// mergeAt is the size at which a branch becomes a leaf again.
	mergeAt = leafMax / 3
)

// A node covers the points that share a prefix. It is a leaf if it has no children.
type node struct {
	digest   Digest
	children *branch
	cell     ref // in Table.leaves; meaningful only for a leaf that has entries
}

type branch [1 << branchBits]node

// child returns the node for p below n, whose own prefix is depth bits long.
func (n *node) child(p ring.Point, depth uint) *node {
	return &n.children[p<<depth>>(pointBits-branchBits)]
}

// leafAt returns the leaf that covers p.
func (t *Table) leafAt(p ring.Point) leaf {
	l := leaf{node: &t.root}
	for l.children != nil {
		l = leaf{l.child(p, l.depth), l.depth + branchBits}
	}
	return l
}

// leafWithRoom is leafAt, but first splits a full leaf if it covers more than one point.
func (t *Table) leafWithRoom(p ring.Point) leaf {
	for {
		l := t.leafAt(p)
		if l.digest.Count < leafMax || l.depth == pointBits {
			return l
		}
		t.split(l)
	}
}

// account adds change to the digest of every node that covers p.
func (t *Table) account(p ring.Point, change Digest) {
	n := &t.root
	for depth := uint(0); n.children != nil; depth += branchBits {
		n.digest.add(change)
		n = n.child(p, depth)
	}
	n.digest.add(change)
}

// split turns a leaf into a branch. Its records stay where they are.
func (t *Table) split(l leaf) {
	refs := t.drain(l.node, make([]ref, 0, leafMax))
	l.children = new(branch)
	t.branches++
	for _, r := range refs {
		p := t.record(r).point()
		t.appendSlot(leaf{l.child(p, l.depth), l.depth + branchBits}, r)
	}
}

// mergeAround turns the highest branch over p that has become too small into a leaf.
func (t *Table) mergeAround(p ring.Point) {
	n, depth := &t.root, uint(0)
	for n.children != nil && n.digest.Count > mergeAt {
		n, depth = n.child(p, depth), depth+branchBits
	}
	if n.children == nil {
		return
	}
	refs := t.drain(n, make([]ref, 0, mergeAt))
	n.digest = Digest{}
	for _, r := range refs {
		t.appendSlot(leaf{n, depth}, r)
	}
}

// drain frees the index below n, and appends the records that it listed to refs, in order.
func (t *Table) drain(n *node, refs []ref) []ref {
	if n.children != nil {
		for i := range n.children {
			refs = t.drain(&n.children[i], refs)
		}
		n.children = nil
		t.branches--
		return refs
	}
	if s := t.slots(n); s.len() > 0 {
		for i := range s.len() {
			refs = append(refs, s.ref(i))
		}
		t.freeLeafCell(n.cell)
	}
	return refs
}
