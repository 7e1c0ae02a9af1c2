package replica

import (
	"bytes"
	"cmp"
	"math"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/dht/store"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// doScan reads a page of keys, from c's point to the end of the served arc or of the ring at most.
// It is a read of all those points at once, and waits for the last write to any of them: when
// that is on every holder, so are the earlier ones.
func (r *Replica) doScan(c *call, served ring.Arc, svc *service) {
	arc := ring.Arc{From: c.point - 1, To: served.To}
	if served.To < c.point {
		arc.To = math.MaxUint64
	}
	page := protocol.Page{Last: arc.To}
	if c.request.Flags.Has(protocol.CountOnly) {
		page.Count = int(r.table.Count(arc))
	} else {
		page = r.readPage(arc, c.request)
	}
	c.scanned = ring.Arc{From: arc.From, To: page.Last}

	var last *write
	for _, w := range r.inFlight.all {
		if c.scanned.Contains(w.point) && (last == nil || w.result.Version > last.result.Version) {
			last = w
		}
	}
	r.answerAfter(last, c, svc, protocol.Reply{Value: new(wire.Codec).Append(nil, &page)})
}

// readPage looks at the first keys of arc: as many as req asks for, or as fill a page. The
// page has the table's own memory.
func (r *Replica) readPage(arc ring.Arc, req *protocol.Request) (page protocol.Page) {
	const mostKeys = 4096 // which bounds how long a page keeps the node from other work
	limit := int(min(cmp.Or(req.Number, mostKeys), mostKeys))
	page.Last = r.walk(arc, protocol.PageBytes, func(e store.Entry) (cost int) {
		if !r.expired(e.ExpiresAt) && bytes.HasPrefix(e.Key, req.Key) {
			entry := protocol.PageEntry{Key: e.Key, Version: e.Version, ExpiresAt: e.ExpiresAt}
			if !req.Flags.Has(protocol.KeysOnly) {
				if entry.Large = len(e.Value) > protocol.PageBytes; !entry.Large {
					entry.Value = e.Value
				}
			}
			page.Entries, cost = append(page.Entries, entry), len(entry.Key)+len(entry.Value)+entryCost
		}
		if page.Count++; page.Count >= limit {
			return protocol.PageBytes
		}
		return cost
	}).To
	return page
}
