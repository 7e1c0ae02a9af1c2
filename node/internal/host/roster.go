package host

import (
	"iter"
	"slices"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Roster keeps something about each of some nodes. Unlike a map it has a fixed order, which
// keeps the cores deterministic.
type Roster[T any] struct {
	ids    []wire.NodeID // sorted
	values []*T
}

// Get returns the node's entry, or nil.
func (r *Roster[T]) Get(id wire.NodeID) *T {
	if i, found := slices.BinarySearch(r.ids, id); found {
		return r.values[i]
	}
	return nil
}

// Set adds or replaces the node's entry.
func (r *Roster[T]) Set(id wire.NodeID, value *T) {
	if i, found := slices.BinarySearch(r.ids, id); found {
		r.values[i] = value
	} else {
		r.ids, r.values = slices.Insert(r.ids, i, id), slices.Insert(r.values, i, value)
	}
}

// Delete removes the node's entry, if it has one.
func (r *Roster[T]) Delete(id wire.NodeID) {
	if i, found := slices.BinarySearch(r.ids, id); found {
		r.ids, r.values = slices.Delete(r.ids, i, i+1), slices.Delete(r.values, i, i+1)
	}
}

// Len returns the number of entries.
func (r *Roster[T]) Len() int { return len(r.ids) }

// All yields the entries in order of identity. The loop may add and delete entries.
func (r *Roster[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for i := 0; i < len(r.ids); {
			id := r.ids[i]
			if !yield(r.values[i]) {
				return
			}
			found := i < len(r.ids) && r.ids[i] == id
			if !found {
				i, found = slices.BinarySearch(r.ids, id)
			}
			if found {
				i++
			}
		}
	}
}
