package chord

import (
	"slices"
	"sort"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// maxRoster limits the peers that are watched at once, and those that are banned.
const maxRoster = 4096

// A roster keeps a value for each of some nodes. Unlike a map it has an order, that of their
// identities, so ranging over it is deterministic.
type roster[T any] []rostered[T]

type rostered[T any] struct {
	id    wire.NodeID
	value *T
}

func (r roster[T]) search(id wire.NodeID) (int, bool) {
	i := sort.Search(len(r), func(i int) bool { return r[i].id >= id })
	return i, i < len(r) && r[i].id == id
}

// get returns a node's value, or nil.
func (r roster[T]) get(id wire.NodeID) *T {
	if i, ok := r.search(id); ok {
		return r[i].value
	}
	return nil
}

// put returns a node's value, and whether it had to be added. A full roster does not keep it.
func (r *roster[T]) put(id wire.NodeID) (value *T, added bool) {
	i, ok := r.search(id)
	if ok {
		return (*r)[i].value, false
	}
	value = new(T)
	if len(*r) < maxRoster {
		*r = slices.Insert(*r, i, rostered[T]{id, value})
	}
	return value, true
}

func (r *roster[T]) delete(id wire.NodeID) {
	if i, ok := r.search(id); ok {
		*r = slices.Delete(*r, i, i+1)
	}
}
