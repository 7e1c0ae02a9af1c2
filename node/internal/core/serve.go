package core

import (
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/custody"
	"github.com/ringlet-dht/ringlet/node/internal/replica"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Serve answers a client's request exactly once, now or later. It does not keep req.
func (c *Core) Serve(req *protocol.Request, caller protocol.Caller) { c.replica.Do(req, caller) }

// WrittenBytes returns the total size of the writes that were ever ordered, and of those that have ended.
func (c *Core) WrittenBytes() (ordered, ended int64) { return c.replica.WrittenBytes() }

// PointOf returns the point that a message is about, if it is a request or a stored entry with a
// short key.
func PointOf(kind wire.Kind, body []byte) (ring.Point, bool) {
	if kind != protocol.KindRequest && kind != replica.KindStored {
		return 0, false
	}
	key, ok := wire.LeadingBytes(body)
	return ring.Hash(key), ok
}

// A redirect is a caller that waits for a lookup.
type redirect struct {
	caller protocol.Caller
	route  protocol.Route
	since  time.Duration
}

// endRedirects answers the callers that have waited since before some time with what is known. A
// lookup that began while routing was in pieces can take far longer than a new one.
func (c *Core) endRedirects(before time.Duration) {
	for len(c.redirects) > 0 && c.redirects[0].since <= before {
		r := c.redirects[0]
		c.redirects = c.redirects[1:]
		r.route.Holders = protocol.AddPeers(r.route.Holders, c.neighbours...)
		c.refuse(r.caller, r.route)
	}
}

// redirect tells a caller whom to ask instead. A holder knows; any other node looks it up.
func (c *Core) redirect(req *protocol.Request, caller protocol.Caller) {
	point := req.Point()
	route, holder := c.custody.Route(point)
	switch {
	case c.forward(req, caller, route):
	case holder:
		c.refuse(caller, route)
	case c.stopped:
		route.Holders = protocol.AddPeers(route.Holders, c.neighbours...)
		c.refuse(caller, route)
	default:
		r := &redirect{caller, route, c.env.Now()}
		c.redirects, c.busy = append(c.redirects, r), true
		(*links)(c).Lookup(point, func(wish custody.Wish, _ bool) {
			if i := slices.Index(c.redirects, r); i >= 0 {
				c.redirects = slices.Delete(c.redirects, i, i+1)
				r.route.Holders = protocol.AddPeers(wish.Holders, r.route.Holders...)
				c.refuse(caller, r.route)
			}
		})
	}
}

// forward passes a request on if its caller cannot reach a primary that we can. Either way the
// complaint makes us check on the holders, which is what starts a failover on an idle ring.
func (c *Core) forward(req *protocol.Request, caller protocol.Caller, route protocol.Route) bool {
	if req.Silent == 0 || req.Silent == c.env.Self.ID || c.stopped {
		return false
	}
	for _, p := range route.Holders {
		if p.ID != c.env.Self.ID {
			c.reach.Check(p)
		}
	}
	primary, ok := c.reach.Vouch(req.Silent)
	if !ok || protocol.IndexPeer(route.Holders, primary.ID) > 0 {
		return false
	}
	c.cfg.Forward(primary, req, caller)
	return true
}

func (c *Core) refuse(caller protocol.Caller, route protocol.Route) {
	reply := protocol.Reply{Outcome: protocol.Elsewhere, Route: &route}
	if !c.lease.Held() {
		suspects := slices.DeleteFunc(slices.Clone(c.lease.Jury().Jurors), func(p wire.Peer) bool { return !c.reach.Suspects(p.ID) })
		route.Awaited = protocol.AddPeers(route.Awaited, suspects...)
	}
	caller.Reply(&reply)
}
