package custody

import (
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/lease"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// onFence promises a ballot, holder or not, if it is the highest yet on all of the arc.
func (w *Warden) onFence(in *stream.In, m *fence) {
	w.see(m.ballot)
	for arc, c := range w.claims.Within(m.arc) {
		// A ballot may be promised again only through the stream that it has open.
		if order := m.ballot.Compare(c.promised); order < 0 || order == 0 && c.through != in {
			in.Answer(&stream.Refusal{Promised: c.promised, Arc: arc})
			return
		}
		if m.ballot.Era == c.promised.Era && w.objects(c, m) {
			in.Answer(&stream.Refusal{})
			return
		}
	}
	if m.purpose == toAdd && (w.Lease.Leaving(w.env.Self.ID) || !w.Lease.Ready()) {
		in.Answer(&stream.Refusal{})
		return
	}

	w.meetEra(m.arc, m.ballot)
	if m.purpose == toAdd {
		if !w.Replica.Reserve(m.arc, m.bytes) {
			in.Answer(&stream.Refusal{NoRoom: true})
			return
		}
		w.Replica.Keep(m.arc)
	}
	answer := &promise{jury: w.Lease.Jury(), until: m.arc.To}
	for arc, c := range w.claims.Edit(m.arc) {
		if arc.From == m.arc.From {
			answer.holder = w.holds(c)
		} else if answer.until == m.arc.To && answer.holder != w.holds(c) {
			answer.until = arc.From
		}
		c.promised, c.through = m.ballot, in
		if m.purpose == toAdd {
			c.keeping, c.listed = true, true
		}
		c.hint, c.orphaned, c.auditAt = []wire.Peer{in.Peer}, 0, w.env.Now()+w.env.Period
		w.save(arc, c)
	}
	w.endTerms(m.arc)
	in.Answer(answer)
}

// objects reports whether a fence must be declined although its ballot is high enough.
func (w *Warden) objects(c *claim, m *fence) bool {
	if m.purpose == toRecover {
		return w.holds(c) || c.installed.Compare(m.epoch) > 0
	}
	// By I2, one of us has a verdict. Whoever it is will learn that without being disturbed.
	return w.holds(c) && (m.purpose == toAdd || c.record.Index(m.ballot.Node) < 0)
}

// Admit implements part of replica.Custody: an op acts only under the ballot that is promised,
// and only through the stream that the promise opened.
func (w *Warden) Admit(in *stream.In, ballot uint64, arc ring.Arc) (admitted, keeping bool) {
	keeping = true
	for piece, c := range w.claims.Within(arc) {
		if c.through != in || c.promised.Number != ballot {
			whole, _ := w.claims.At(piece.To)
			in.Answer(&stream.Refusal{Promised: c.promised, Arc: whole})
			return false, false
		}
		keeping = keeping && c.keeping
	}
	return true, keeping
}

func (w *Warden) onInstall(in *stream.In, m *install) {
	admitted, keeping := w.Admit(in, m.ballot.Number, m.arc)
	if !admitted {
		return
	}
	record := make(protocol.Members, len(m.juries))
	for i, jury := range m.juries {
		record[i] = jury.Member
	}
	if !keeping || !record.Has(w.Lease.Self()) {
		in.Answer(&stream.Refusal{})
		return
	}
	w.Replica.RaiseMark(m.mark)
	for _, jury := range m.juries { // first, so that no crash leaves a record without them
		w.Lease.Learn(jury)
	}
	w.setRecord(m.arc, protocol.Epoch{Ballot: m.ballot, Counter: m.counter}, record, m.away, in)
}

// setRecord installs a record on this node, under the ballot that it has promised on all of arc.
func (w *Warden) setRecord(arc ring.Arc, epoch protocol.Epoch, record protocol.Members, away wire.NodeID, through *stream.In) {
	c := claim{custodyState: custodyState{epoch.Ballot, epoch, record, true, true}, through: through}
	if _, before := w.claims.At(arc.To); away == before.vacancy.node {
		c.vacancy = before.vacancy
	} else if away != 0 {
		c.vacancy = vacancy{away, w.env.Now() + AwayFor}
	}
	w.trust(&c)
	w.Replica.Unreserve(arc)
	w.claims.Set(arc, c)
	w.save(arc, &c)
	w.recordsChanged, w.due = true, true
}

// onGiveUp drops the record. The stream stays open, for the writes that are already in it.
func (w *Warden) onGiveUp(in *stream.In, m *giveUp) {
	if admitted, _ := w.Admit(in, m.ballot.Number, m.arc); admitted {
		w.release(m.arc, in)
	}
}

// release gives up this node's record of arc, which is always safe: it only stops being a holder.
// The copy goes too, unless the node means to return for it. For a drop, keepOpen is the stream
// of its promise; otherwise the promise is closed.
func (w *Warden) release(arc ring.Arc, keepOpen *stream.In) {
	returning := w.Lease.Intent(w.env.Self.ID) == lease.Away
	for piece, c := range w.claims.Edit(arc) {
		c.record, c.keeping, c.through, c.orphaned = nil, c.keeping && returning, keepOpen, 0
		if c.listed = keepOpen != nil; c.listed {
			c.hint, c.auditAt = []wire.Peer{keepOpen.Peer}, w.env.Now()+w.env.Period/4
		}
		w.save(piece, c)
	}
	w.endTerms(arc)
	w.Replica.Unreserve(arc)
	if !returning {
		w.Replica.Discard(arc)
	}
	w.recordsChanged, w.due = true, true
}

// meetEra gives up whatever this node has of arc from before a ballot's era, and bars that era
// for good.
func (w *Warden) meetEra(arc ring.Arc, ballot protocol.Ballot) {
	var outdated []ring.Arc
	for piece, c := range w.claims.Within(arc) {
		if c.promised.Era.Compare(ballot.Era) >= 0 {
			continue
		}
		if c.record != nil {
			w.SetAside(piece)
		}
		outdated = append(outdated, piece)
	}
	for _, piece := range outdated {
		for _, c := range w.claims.Edit(piece) {
			c.promised = protocol.Ballot{Era: ballot.Era}
		}
		w.release(piece, nil)
	}
}

func (w *Warden) onOffer(in *stream.In, m *offer) {
	if admitted, _ := w.Admit(in, m.ballot.Number, m.arc); !admitted {
		return
	}
	for _, arc := range w.piecesOf(m.arc) {
		if _, c := w.claims.At(arc.To); w.holds(c) && w.termAt(arc.To) == nil {
			w.beginTerm(arc, "handed over by "+in.Peer.String())
		}
	}
}

// piecesOf lists the claims in arc, for a loop that may change them.
func (w *Warden) piecesOf(arc ring.Arc) []ring.Arc {
	var pieces []ring.Arc
	for piece := range w.claims.Within(arc) {
		pieces = append(pieces, piece)
	}
	return pieces
}
