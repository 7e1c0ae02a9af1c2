package replica

import (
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
	var page protocol.Page
	var copies []byte // the table's memory is good only during the walk
	keep := func(b []byte) []byte {
		copies = append(copies, b...)
		return copies[len(copies)-len(b):]
	}
	c.scanned = r.walk(arc, protocol.PageBytes, func(e store.Entry) {
		if r.expired(e) {
			return
		}
		entry := protocol.PageEntry{Key: keep(e.Key), Large: len(e.Value) > protocol.PageBytes, Version: e.Version, ExpiresAt: e.ExpiresAt}
		if !entry.Large {
			entry.Value = keep(e.Value)
		}
		page.Entries = append(page.Entries, entry)
	})
	page.Last = c.scanned.To

	var last *write
	for _, w := range r.inFlight.all {
		if c.scanned.Contains(w.point) && (last == nil || w.version > last.version) {
			last = w
		}
	}
	r.answerAfter(last, c, svc, protocol.Reply{Value: new(wire.Codec).Append(nil, &page)})
}
