package dht

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// routes remembers what primaries have said of their arcs. Reading takes no lock.
type routes struct {
	current atomic.Pointer[ring.Map[[]wire.Peer]] // never changed once stored
	change  sync.Mutex
}

// holders returns the last known holders of p, the primary first. The caller must not change them.
func (r *routes) holders(p ring.Point) []wire.Peer {
	m := r.current.Load()
	if m == nil {
		return nil
	}
	_, holders := m.At(p)
	return *holders
}

func (r *routes) learn(route *protocol.Route) {
	r.change.Lock()
	defer r.change.Unlock()
	next := new(ring.Map[[]wire.Peer])
	if m := r.current.Load(); m != nil {
		if arc, known := m.At(route.Arc.To); arc == route.Arc && slices.Equal(*known, route.Holders) {
			return
		}
		next = m.Clone()
	}
	next.Set(route.Arc, slices.Clone(route.Holders))
	r.current.Store(next)
}
