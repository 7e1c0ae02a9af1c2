package balance

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/transport"
)

const (
	// maxJoiners bounds the joiners that wait for points, and those for which points are kept.
	maxJoiners = 256
	// reservedFor is how long points are kept for a joiner that is not yet seen on them.
	reservedFor = 30 * time.Second
	// crowdFor is how long a survey serves for further joiners.
	crowdFor = 10 * time.Second
	// largeFor is how long a ring that was too large to survey is taken to stay so.
	largeFor = time.Minute
)

// A joiner is a node that waits for points.
type joiner struct {
	call   *protocol.Reserve
	caller protocol.Caller
}

// gone reports whether the link by which the joiner asked has ended, as it does when the joiner stops.
func (j joiner) gone() bool {
	link, remote := j.caller.Via.(*transport.Link)
	return remote && link.Err() != nil
}

// A desk has the view from which points are chosen. Joiners that come in a crowd share one.
type desk struct {
	view     placement.View
	surveyed time.Time
	joiners  []joiner // that were put into the view
}

// outdated reports whether it is time for a new survey.
func (d *desk) outdated(crowd bool) bool {
	age := time.Since(d.surveyed)
	if !d.view.Whole() {
		return age > largeFor
	}
	return !crowd || age > crowdFor || slices.ContainsFunc(d.joiners, joiner.gone)
}

// put adds a joiner to the view, in place of what it had of that node.
func (d *desk) put(j joiner, node placement.Node) {
	d.view.Nodes, d.joiners = append(without(d.view.Nodes, node.ID), node), append(d.joiners, j)
}

// reserve chooses points for a joiner, and bears them in mind for the next.
func (b *Balancer) reserve(ctx context.Context, d *desk, j joiner) *protocol.Reservation {
	if d.outdated(len(b.reserved.pending()) > 0) {
		*d = b.newDesk(ctx)
	}
	if !d.view.Whole() || len(d.view.Nodes) == 0 {
		return &protocol.Reservation{Large: !d.view.Whole()}
	}
	node := nodeOf(j.call)
	d.view.Nodes = without(d.view.Nodes, node.ID)
	if node.Points = d.view.Join(node, j.call.Positions); !b.reserved.add(j, node) {
		return &protocol.Reservation{}
	}
	d.put(j, node)
	b.cfg.Do((*core.Core).Reconsider)
	return &protocol.Reservation{Points: node.Points}
}

// newDesk surveys the ring as it will be when the joiners that have points stand on them.
func (b *Balancer) newDesk(ctx context.Context) desk {
	pending := b.reserved.pending()
	s := b.survey(ctx)
	d := desk{view: s.View, surveyed: time.Now()}
	for _, r := range pending {
		if !s.stands(r.ID) {
			d.put(r.joiner, r.Node)
		}
	}
	return d
}

func without(nodes []placement.Node, id uint64) []placement.Node {
	return slices.DeleteFunc(nodes, func(n placement.Node) bool { return n.ID == id })
}

// reservations are the joiners that have points, but have not yet been seen on them.
type reservations struct {
	mu   sync.Mutex
	list []reservation
}

type reservation struct {
	placement.Node
	joiner joiner
	until  time.Time
}

// add reports whether there was room.
func (r *reservations) add(j joiner, node placement.Node) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.list) >= maxJoiners {
		return false
	}
	r.list = append(r.list, reservation{node, j, time.Now().Add(reservedFor)})
	return true
}

// pending returns those that have not run out, and whose joiners still run. A node may come and go
// between two surveys.
func (r *reservations) pending() []reservation {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.list = slices.DeleteFunc(r.list, func(kept reservation) bool { return time.Now().After(kept.until) || kept.joiner.gone() })
	return slices.Clone(r.list)
}

// forget drops those of the nodes that have arrived.
func (r *reservations) forget(arrived func(id uint64) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.list = slices.DeleteFunc(r.list, func(kept reservation) bool { return arrived(kept.ID) })
}
