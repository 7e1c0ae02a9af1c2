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

// StartEra makes this node the sole holder of some arcs, from whatever record it has of each or
// else empty (a cache always), and asks nobody. It is how a ring is founded, and how an operator restarts arcs
// that cannot come back by themselves.
func (w *Warden) StartEra(arcs []ring.Arc, above uint64, why string) {
	era := protocol.Era{Number: max(above+1, w.HighestEra()+1, uint64(w.env.Clock.Now().Wall/time.Microsecond)), Node: w.env.Self.ID}
	w.Replica.RaiseMark(era.Number) // versions that were lost with the old era stay in the past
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
