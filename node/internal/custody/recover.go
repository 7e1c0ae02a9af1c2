package custody

import (
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
)

// recover makes a stale holder the sole holder again, when every holder has had a verdict.
//
// Every node in the record must promise, verdict or not, and a node declines if it is a holder or
// has installed a higher epoch. So nobody went on without this copy, and it has every
// acknowledged write.
func (w *Warden) recover(arc ring.Arc) {
	_, c := w.claims.At(arc.To)
	epoch := c.installed
	t := w.beginTerm(arc, "every holder had lost its lease")
	t.op = &operation{purpose: toRecover, name: "recovering", deadline: w.env.Now() + 2*w.env.Period}
	w.bid(t, func() {
		for _, member := range t.record {
			if member.ID != w.env.Self.ID {
				w.askPromise(t, member.Peer, epoch, func(*promise, *stream.Out) bool { return true })
			}
		}
		t.after(func() { w.serveAlone(t) })
	})
}

func (w *Warden) serveAlone(t *term) {
	w.installHere(t, protocol.Members{w.Lease.Self()}, func() { w.serve(t, nil) })
}

// Found makes this node the sole holder of a new ring. The first era has the lowest number, so that
// a recover outranks it even on a node that never met it, whatever the two clocks show.
func (w *Warden) Found(whole ring.Arc) { w.startEra([]ring.Arc{whole}, 1, "") }

// Restart makes this node the sole holder of arcs that cannot come back by themselves, from whatever
// record it has of each or else empty (a cache always), and asks nobody.
func (w *Warden) Restart(arcs []ring.Arc, aboveEra uint64) {
	w.startEra(arcs, max(aboveEra+1, w.HighestEra()+1, w.wallMicros()), "restarted by recover")
}

func (w *Warden) wallMicros() uint64 { return uint64(w.env.Clock.Now().Wall / time.Microsecond) }

func (w *Warden) startEra(arcs []ring.Arc, number uint64, why string) {
	era := protocol.Era{Number: number, Node: w.env.Self.ID}
	w.Replica.RaiseMark(max(number, w.wallMicros())) // versions that were lost with an older era or ring stay in the past
	for _, arc := range arcs {
		w.endTerms(arc)
		for piece, c := range w.claims.Edit(arc) {
			if c.record == nil || w.cache { // a copy may have missed a delete
				w.Replica.Clear(piece)
			}
		}
		w.highest++
		t := w.beginTerm(arc, why)
		t.state, t.op = taking, &operation{name: "starting an era"}
		t.epoch.Ballot = protocol.Ballot{Era: era, Number: w.highest, Node: w.env.Self.ID}
		w.serveAlone(t)
	}
}

// HighestEra returns the number of the newest era that this node has met.
func (w *Warden) HighestEra() (number uint64) {
	for _, c := range w.claims.All() {
		number = max(number, c.promised.Era.Number)
	}
	return number
}
