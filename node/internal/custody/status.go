package custody

import (
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Route says whom to ask about p, the likeliest primary first, and which silent nodes its record
// waits for. It reports whether this node is a holder, and so can be sure.
func (w *Warden) Route(p ring.Point) (route protocol.Route, holder bool) {
	arc, c := w.claims.At(p)
	route.Arc, holder = arc, w.holds(c)
	if leader := c.record.Index(c.promised.Node); holder && leader >= 0 && !w.Lease.HasVerdict(c.record[leader]) {
		route.Holders = []wire.Peer{c.record[leader].Peer}
	} else if !holder {
		route.Holders = protocol.AddPeers(nil, c.hint...)
	}
	for _, m := range c.record {
		if holder && w.Lease.HasVerdict(m) {
			continue
		}
		route.Holders = protocol.AddPeers(route.Holders, m.Peer)
		if w.Routing.Suspects(m.ID) {
			route.Awaited = append(route.Awaited, m.Peer)
		}
	}
	return route, holder
}

// Record returns this node's record of p, if it has one, and the epoch that it last installed.
func (w *Warden) Record(p ring.Point) (protocol.Members, protocol.Epoch) {
	_, c := w.claims.At(p)
	return c.record, c.installed
}

// Status describes each arc of which this node has a copy. Counting the keys is left to the caller.
func (w *Warden) Status() []protocol.ArcStatus {
	var arcs []protocol.ArcStatus
	for arc, c := range w.claims.All() {
		if !c.keeping {
			continue
		}
		s := protocol.ArcStatus{Arc: arc, Role: protocol.Newcomer, Epoch: c.installed, Members: c.record}
		route, _ := w.Route(arc.To)
		s.Awaited = route.Awaited
		t := w.termAt(arc.To)
		switch {
		case t != nil && t.state == served:
			s.Role = protocol.Primary
		case w.holds(c):
			s.Role = protocol.Backup
		case c.record != nil:
			s.Role = protocol.Stale
		}
		switch {
		case t != nil && t.op != nil:
			s.Move = t.op.name
		case t != nil && t.state == idle:
			s.Move = "about to take over"
		case t != nil && !t.content && w.keptFor(t, w.env.Now()) != 0:
			s.Move = "a copy short, for up to a minute, while node " + c.vacancy.node.String() + " is away"
		case t != nil && !t.content && t.full.ID != 0:
			s.Move = "waiting for room on " + t.full.String()
		case t != nil && !t.content:
			s.Move = "not yet on its wanted holders"
		}
		arcs = append(arcs, s)
	}
	return arcs
}
