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

// contacts returns nodes to ask when nothing better is known: the client's first node, some of
// those that it has learned of since, and its seeds.
func (c *Client) contacts() []wire.Peer {
	peers := []wire.Peer{c.home.Node}
	if c.local != nil {
		return peers
	}
	if m := c.routes.current.Load(); m != nil {
		for _, holders := range m.Within(ring.Arc{}) {
			peers = protocol.AddPeers(peers, *holders...)
		}
	}
	peers = protocol.AddPeers(peers, c.home.Neighbours...)
	for _, seed := range c.seeds {
		peers = append(peers, wire.Peer{Addr: seed})
	}
	return peers
}
