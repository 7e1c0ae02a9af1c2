package dht

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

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
func (r *routes) holders(p ring.Point) []wire.Peer { return holdersIn(r.current.Load(), p) }

func holdersIn(m *ring.Map[[]wire.Peer], p ring.Point) []wire.Peer {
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

// maxLearning is how many routes a client's batches ask for at once.
const maxLearning = 32

// learnRoutes briefly tries to learn the routes that a batch lacks. Without it, a new client would
// search for thousands of keys at once that lie in a few arcs.
func (c *Client) learnRoutes(ctx context.Context, ops []Op) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout/10)
	defer cancel()
	var learners sync.WaitGroup
	defer learners.Wait()
	for i := range ops {
		key := keyBytes(ops[i].Key)
		known := func() bool { return len(c.routes.holders(ring.Hash(key))) > 0 }
		if len(key) > MaxKeySize || known() {
			continue
		}
		if c.learning.Acquire(ctx, 1) != nil {
			return
		}
		if known() {
			c.learning.Release(1)
			continue
		}
		learners.Go(func() {
			defer c.learning.Release(1)
			_, _ = newSearch(c, nil).locate(ctx, key, time.Time{}) // the operation itself will say what is wrong
		})
	}
}
