package store

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

type identity struct {
	point ring.Point
	key   string
}

// A model is the obvious implementation of a table.
type model map[identity]Entry

func (m model) within(arc ring.Arc) []Entry {
	var entries []Entry
	for _, e := range m {
		if arc.Contains(e.Point) {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Point-arc.From-1, b.Point-arc.From-1), bytes.Compare(a.Key, b.Key))
	})
	return entries
}

func equal(a, b Entry) bool {
	return a.Point == b.Point && a.Version == b.Version && a.ExpiresAt == b.ExpiresAt &&
		bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value)
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

// A machine applies each action to a table and to a model. Its actions work in bulk, since it
// takes hundreds of entries to split a leaf.
type machine struct {
	table *Table
	model model
	used  []identity // every one ever put, in order
	noise []byte
}

func (m *machine) point(t *rapid.T) ring.Point {
	var p ring.Point
	switch kind := rapid.IntRange(0, 3).Draw(t, "kind of point"); {
	case kind == 0:
		p = ring.Point(rapid.Uint64().Draw(t, "point"))
	case kind == 1 || len(m.used) == 0:
		p = ring.Point(rapid.Uint64Range(0, 255).Draw(t, "prefix")) << 56
	default:
		p = rapid.SampledFrom(m.used).Draw(t, "near").point
	}
	return p + ring.Point(rapid.IntRange(-1, 1).Draw(t, "nudge"))
}

func (m *machine) arc(t *rapid.T) ring.Arc {
	from := m.point(t)
	if rapid.IntRange(0, 4).Draw(t, "whole") == 4 {
		return ring.Arc{From: from, To: from}
	}
	return ring.Arc{From: from, To: m.point(t)}
}

func random(t *rapid.T) *rand.Rand { return rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)) }

func (m *machine) put(id identity, r *rand.Rand) {
	size := r.IntN([]int{1, 20, 20, 120, 300, 300, 600, 2 * maxShared}[r.IntN(8)])
	e := Entry{Point: id.point, Key: []byte(id.key), Value: m.noise[r.IntN(256):][:size], Version: r.Uint64()}
	if r.IntN(3) == 0 {
		e.ExpiresAt = int64(r.Uint64())
	}
	m.table.Put(e)
	m.model[id] = e
}

func (m *machine) insert(t *rapid.T) {
	r, centre := random(t), m.point(t)
	spread := rapid.SampledFrom([]uint{64, 0, 58, 3, 30}).Draw(t, "bits of spread")
	for range rapid.SampledFrom([]int{leafMax + 50, 1, 40}).Draw(t, "count") {
		id := identity{point: centre + ring.Point(int64(r.Uint64())>>(64-spread))}
		if r.IntN(20) > 0 {
			id.key = strconv.Itoa(r.IntN(5000))
		}
		m.used = append(m.used, id)
		m.put(id, r)
	}
}

func (m *machine) churn(t *rapid.T) {
	r := random(t)
	for range min(len(m.used), 200) {
		id := m.used[r.IntN(len(m.used))]
		want, exists := m.model[id]
		if got, found := m.table.Get(id.point, []byte(id.key)); found != exists || !equal(got, want) {
			t.Fatalf("Get(%v) = %v, %v; want %v, %v", id, got, found, want, exists)
		}
		if r.IntN(3) == 0 {
			m.put(id, r)
			continue
		}
		if found := m.table.Delete(id.point, []byte(id.key)); found != exists {
			t.Fatalf("Delete(%v) = %v", id, found)
		}
		delete(m.model, id)
	}
}

func (m *machine) deleteFunc(t *rapid.T) {
	arc, percent := m.arc(t), rapid.SampledFrom([]uint64{90, 100, 30}).Draw(t, "percent")
	want := m.model.within(arc)
	m.table.DeleteFunc(arc, func(e Entry) bool {
		if len(want) == 0 || !equal(e, want[0]) {
			t.Fatalf("DeleteFunc(%v) offered %q at %v out of turn", arc, e.Key, e.Point)
		}
		want = want[1:]
		if e.Version%100 >= percent {
			return false
		}
		delete(m.model, identity{e.Point, string(e.Key)})
		return true
	})
	if len(want) > 0 {
		t.Fatalf("DeleteFunc(%v) missed %d entries", arc, len(want))
	}
}

func (m *machine) read(t *rapid.T) {
	arc := m.arc(t)
	want := m.model.within(arc)
	var digest Digest
	for _, e := range want {
		digest.add(Digest{Sum: e.Sum(), Count: 1, Bytes: uint64(e.Footprint())})
	}
	if got := m.table.Digest(arc); got != digest {
		t.Fatalf("Digest(%v) = %v, want %v", arc, got, digest)
	}
	if got := m.table.Count(arc); got != digest.Count {
		t.Fatalf("Count(%v) = %d, want %d", arc, got, digest.Count)
	}
	limit, seen := rapid.SampledFrom([]int{len(want) + 1, 1, 200}).Draw(t, "limit"), 0
	m.table.Walk(arc, func(e Entry) bool {
		if seen == len(want) || !equal(e, want[seen]) {
			t.Fatalf("Walk(%v) gave %q at %v as entry %d", arc, e.Key, e.Point, seen)
		}
		seen++
		return seen < limit
	})
	if seen != min(limit, len(want)) {
		t.Fatalf("Walk(%v) visited %d of %d entries, with a limit of %d", arc, seen, len(want), limit)
	}
}

// checkShape checks the trie's invariants below n, and returns the number of branches there.
func checkShape(t *rapid.T, n *node, depth uint) (branches int) {
	if n.children == nil {
		if n.digest.Count > leafMax && depth < pointBits {
			t.Fatalf("a leaf at depth %d has %d entries", depth, n.digest.Count)
		}
		return 0
	}
	var total Digest
	for i := range n.children {
		total.add(n.children[i].digest)
		branches += checkShape(t, &n.children[i], depth+branchBits)
	}
	if total != n.digest || total.Count <= mergeAt {
		t.Fatalf("a branch has digest %v, and its children %v", n.digest, total)
	}
	return branches + 1
}

func (m *machine) check(t *rapid.T) {
	if got := m.table.Len(); got != len(m.model) {
		t.Fatalf("Len() = %d, want %d", got, len(m.model))
	}
	if got := checkShape(t, &m.table.root, 0); got != m.table.branches {
		t.Fatalf("%d branches exist and %d are counted", got, m.table.branches)
	}
}

func TestAgreesWithModel(t *testing.T) {
	t.Parallel()
	values := noise(2*maxShared + 256)
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{table: New(), model: model{}, noise: values}
		actions := []func(*rapid.T){m.insert, m.churn, m.deleteFunc}
		m.insert(t)
		for range rapid.IntRange(1, 8).Draw(t, "steps") {
			actions[rapid.IntRange(0, len(actions)-1).Draw(t, "action")](t)
			m.check(t)
			m.read(t)
		}
		m.table.DeleteFunc(ring.Arc{}, func(Entry) bool { return true })
		for _, h := range []*heap{&m.table.records, &m.table.leaves} {
			if slices.ContainsFunc(h.stacks, func(s stack) bool { return s.inUse > 0 }) ||
				slices.ContainsFunc(h.pages, func(p page) bool { return len(p.data) >= minPooled }) {
				t.Fatal("an emptied table has cells in use")
			}
		}
	})
}
