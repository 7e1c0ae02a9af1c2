package custody

import (
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/replica"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A term is this node's leadership of an arc, from its first bid until it promises another node's
// ballot. It survives this node's own take overs, and so do its writes in flight.
type term struct {
	arc     ring.Arc
	state   termState
	record  protocol.Members // a copy of the claims', which all agree
	epoch   protocol.Epoch   // under the term's latest ballot
	away    wire.NodeID      // for whom the record keeps a place
	backups []*stream.Out    // where writes go, while it serves
	op      *operation       // at most one at a time

	why      string        // for the log: why this node is becoming the primary
	failures int           // since it last served
	restAt   time.Duration // no new operation before this
	queued   bool          // it waits only for its turn to add
	content  bool          // the arc is where routing wants it
	wish     wishCache
	full     wire.Peer // the last newcomer that had no room for it
}

type termState uint8

const (
	idle   termState = iota // a take over is due
	taking                  // a take over or recover is under way
	served
)

// An operation is a sequence of steps, each of which waits for some answers. It belongs to one
// term, and any answer that comes after it has ended is ignored.
type operation struct {
	purpose  purpose
	name     string           // for status
	cost     int              // of an add, against addBudget
	bytes    uint64           // of the copy that an add makes
	newcomer protocol.Member  // of an add
	fenced   protocol.Members // by a take over
	harmless bool             // it has changed nothing yet, so it can simply be forgotten
	deadline time.Duration    // zero: it waits for answers or verdicts

	streams    []*stream.Out // that it depends on
	equalizers []*replica.Equalizer
	unanswered int
	next       func()
	needsLease bool // next is waiting for the lease
}

// members returns the members that the term cannot do without.
func (t *term) members() protocol.Members {
	switch op := t.op; {
	case t.state == idle || op != nil && op.purpose == toRecover:
		return nil
	case t.state == taking:
		return op.fenced
	case op != nil && op.newcomer.Incarnation != 0 && !t.record.Has(op.newcomer):
		return append(slices.Clip(t.record), op.newcomer)
	}
	return t.record
}

func (t *term) scope() scope { return scope{arc: t.arc, ballot: t.epoch.Ballot} }

func (w *Warden) termAt(p ring.Point) *term {
	_, t := w.terms.At(p)
	return *t
}

// allTerms lists the terms, for a loop that may change them.
func (w *Warden) allTerms() []*term {
	terms := make([]*term, 0, w.terms.Len())
	for _, t := range w.terms.All() {
		if *t != nil {
			terms = append(terms, *t)
		}
	}
	return terms
}

// current reports whether t has not ended.
func (w *Warden) current(t *term) bool { return w.termAt(t.arc.To) == t }

// beginTerm resolves to take over an arc that lies within one claim. Requests wait here meanwhile.
func (w *Warden) beginTerm(arc ring.Arc, why string) *term {
	w.claims.Cut(arc.From)
	w.claims.Cut(arc.To)
	_, c := w.claims.At(arc.To)
	t := &term{arc: arc, record: c.record, away: c.vacancy.node, why: why}
	w.terms.Set(arc, t)
	w.Replica.Hold(arc)
	w.due = true
	return t
}

// split cuts the term that p lies inside, if any, after p. Both halves inherit everything, except
// that an operation under way fails.
func (w *Warden) split(p ring.Point) {
	t := w.termAt(p)
	if t == nil || !t.arc.Splits(p) {
		return
	}
	if t.op != nil {
		if w.fail(t); !w.current(t) {
			return
		}
	}
	first := *t
	first.arc.To, t.arc.From = p, p
	if !first.wish.Arc.Contains(p) || first.wish.heardAt == 0 {
		first.wish = wishCache{}
	}
	first.content, t.content, first.queued, t.queued = false, false, false, false
	w.terms.Set(first.arc, &first)
	w.claims.Cut(p)
	if t.state == served {
		w.replicate(&first)
		w.replicate(t)
	}
	w.due = true
}

// endTerms stops leading arc.
func (w *Warden) endTerms(arc ring.Arc) {
	if !arc.Whole() {
		w.split(arc.From)
		w.split(arc.To)
	}
	var ended []*term
	for _, t := range w.terms.Within(arc) {
		if *t != nil && !slices.Contains(ended, *t) {
			ended = append(ended, *t)
		}
	}
	for _, t := range ended {
		t.stop()
		w.terms.Set(t.arc, nil)
		w.terms.Merge(func(a, b **term) bool { return *a == *b })
		w.Replica.Resign(t.arc)
	}
}

func (w *Warden) replicate(t *term) {
	w.Replica.Replicate(t.arc, t.epoch.Ballot, t.record.Peers(), t.backups)
}

func (t *term) stop() {
	if t.op != nil {
		for _, e := range t.op.equalizers {
			e.Stop()
		}
		t.op = nil
	}
}

// fail deals with an operation that cannot finish, or a stream that a term has lost.
func (w *Warden) fail(t *term) {
	switch op := t.op; {
	case op != nil && op.purpose == toRecover:
		w.endTerms(t.arc) // the next audit will see whether to try again
	case op != nil && op.harmless && !slices.ContainsFunc(t.backups, (*stream.Out).Broken):
		t.stop()
		t.restAt, w.due = w.env.Now()+w.env.Jitter(w.env.Period/10), true
	default:
		w.retake(t)
	}
}

// retake stops serving until this node has taken over again. Takers that compete back off at random.
func (w *Warden) retake(t *term) {
	t.stop()
	t.state, t.backups, t.content, t.queued, t.restAt = idle, nil, false, false, 0
	if t.failures > 0 {
		t.restAt = w.env.Now() + w.env.Jitter(min(w.env.Period/40<<min(t.failures, 6), w.env.Period))
	}
	t.failures++
	w.Replica.Hold(t.arc)
	w.due = true
}

// Refused implements part of replica.Custody.
func (w *Warden) Refused(p ring.Point, ballot uint64, refusal stream.Answer) {
	if t := w.termAt(p); t != nil && t.state == served && t.epoch.Ballot.Number == ballot {
		w.retake(t)
		w.heed(refusal)
	}
}

// refused ends an operation on an answer that it did not want.
func (w *Warden) refused(t *term, a stream.Answer) {
	r, _ := a.(*stream.Refusal)
	if r != nil && r.Promised != (protocol.Ballot{}) {
		t.op.harmless = false // only a higher ballot gets past it
	}
	newcomer := t.op.newcomer.Peer
	w.fail(t)
	w.heed(a)
	if r != nil && r.NoRoom {
		w.declined(t, newcomer)
	}
}

// heed learns from the ballot in a refusal.
func (w *Warden) heed(a stream.Answer) {
	if r, ok := a.(*stream.Refusal); ok && r.Promised != (protocol.Ballot{}) {
		w.see(r.Promised)
		w.meetEra(r.Arc, r.Promised)
	}
}

// The methods below are the steps that operations are made of. Each step starts some work and
// then names, with after, what follows once all of it is done.

// send sends an op that needs only to succeed.
func (w *Warden) send(t *term, out *stream.Out, m stream.Op) {
	out.Send(m, stream.WaiterFunc(w.await(t, out)))
}

// await makes the step wait for one more thing. Calling the result ends that wait: with nil if
// all is well.
func (w *Warden) await(t *term, out *stream.Out) func(refusal stream.Answer) {
	op := t.op
	op.unanswered++
	if out != nil && !slices.Contains(op.streams, out) {
		op.streams = append(op.streams, out)
	}
	return func(refusal stream.Answer) {
		switch op.unanswered--; {
		case t.op != op:
		case refusal != nil:
			w.refused(t, refusal)
		case op.unanswered == 0:
			op.proceed()
		}
	}
}

// askPromise sends a fence. It calls promised, which says whether the answer will do.
func (w *Warden) askPromise(t *term, to wire.Peer, epoch protocol.Epoch, promised func(*promise, *stream.Out) bool) {
	op, out := t.op, w.Streams.To(to)
	done := w.await(t, out)
	out.Send(&fence{t.scope(), op.purpose, epoch, op.bytes}, stream.WaiterFunc(func(a stream.Answer) {
		p, ok := a.(*promise)
		if ok {
			w.Lease.Learn(p.jury) // may be news of a verdict, which ends the operation
		}
		switch {
		case t.op != op:
		case !ok && a != nil:
			done(a)
		case ok && p.jury.Member.ID == to.ID && promised(p, out):
			done(nil)
		default:
			done(&stream.Refusal{})
		}
	}))
}

// equalize makes out's copy equal to ours.
func (w *Warden) equalize(t *term, out *stream.Out) *replica.Equalizer {
	e := w.Replica.Equalize(t.arc, t.epoch.Ballot.Number, out, w.await(t, out))
	t.op.equalizers = append(t.op.equalizers, e)
	return e
}

// installHere installs the next record on this node, and calls then when it is on disk.
func (w *Warden) installHere(t *term, record protocol.Members, then func()) {
	t.epoch.Counter++
	t.record = record
	if len(record) >= w.replicas || record.Index(t.away) >= 0 {
		t.away = 0
	}
	w.setRecord(t.arc, t.epoch, record, t.away, nil)
	w.sync(t, then)
}

// installOn installs the term's record on other members, and calls then when they all have it.
func (w *Warden) installOn(t *term, outs []*stream.Out, then func()) {
	m := &install{scope: t.scope(), counter: t.epoch.Counter, mark: w.Replica.Mark(), away: t.away}
	for _, member := range t.record {
		m.juries = append(m.juries, w.Lease.JuryOf(member))
	}
	for _, out := range outs {
		w.send(t, out, m)
	}
	t.after(then)
}

// sync is a step that waits for our own disk.
func (w *Warden) sync(t *term, then func()) {
	done := w.await(t, nil)
	t.after(then)
	w.env.Disk.Sync(func() { done(nil) })
}

// after ends a step: next runs when all that the step started is done, at once if that was nothing.
func (t *term) after(next func()) {
	if t.op.next = next; t.op.unanswered == 0 {
		t.op.proceed()
	}
}

func (op *operation) proceed() {
	next := op.next
	op.next = nil
	next()
}

// finish ends an operation that succeeded.
func (w *Warden) finish(t *term) {
	t.stop()
	t.content, w.due = false, true
}
