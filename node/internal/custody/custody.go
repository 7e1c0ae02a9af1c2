// Package custody decides who holds each key and who may answer for it.
//
// For each point a node keeps the highest ballot that it promised, the highest epoch that it
// installed, and perhaps a record of the point's holders. With live meaning without a verdict:
//
//	I1  Every live holder has every acknowledged write.
//	I2  Any two live holders of a point list each other.
//	I3  At most one member serves a point at a time.
//
// Four operations change a record: take over (takeover.go), add and drop (move.go), and recover
// (recover.go). claim.go is the other end of each. Safety lies in those files alone. plan.go and
// audit.go only choose what to do next, so a mistake there costs a move or a pause.
package custody

import (
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/node/internal/lease"
	"github.com/ringlet-dht/ringlet/node/internal/replica"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Wish is where routing would like an arc to be.
type Wish struct {
	Arc     ring.Arc
	Holders []wire.Peer // the owner first
}

// Routing is what custody asks of the layers that know other nodes. None of it bears on safety.
type Routing interface {
	// Wanted answers for the points that this node owns.
	Wanted(p ring.Point) (Wish, bool)
	// Lookup answers for any point, now or later, exactly once.
	Lookup(p ring.Point, done func(Wish, bool))
	Suspects(id wire.NodeID) bool
	// Lists reports whether a node is among this one's neighbours on the ring.
	Lists(id wire.NodeID) bool
}

// Parts are the other cores that custody works with.
type Parts struct {
	Routing Routing
	Lease   *lease.Keeper
	Streams *stream.Streams
	Replica *replica.Replica
	// SetAside is given an arc whose copy a newer era is about to replace.
	SetAside func(ring.Arc)
}

// A Warden is one node's custody core.
type Warden struct {
	env host.Env
	Parts
	replicas int
	cache    bool

	claims  ring.Map[claim]
	terms   ring.Map[*term]
	highest uint64 // of all the ballot numbers seen
	// returnedAt is when this node last came back, by a restart or as a new incarnation.
	returnedAt time.Duration

	due            bool // something happened that Plan should look at
	recordsChanged bool
	busy           bool
}

// A claim is a node's state on one piece of the ring.
type claim struct {
	custodyState
	through *stream.In // where the promise came from; nil if its stream is closed

	// For audits and redirects, without any bearing on safety.
	hint     []wire.Peer   // whom to ask, when there is no record to say
	auditAt  time.Duration // the next
	doubts   int           // audits since anyone was known to serve
	orphaned time.Duration // since when nobody seems to lead; zero if somebody does
	vacancy  vacancy
	cleared  []wire.Peer // nodes that would not stand in the way of a recover
}

// AwayFor is how long a record keeps a place for a node that has stopped with its files.
const AwayFor = time.Minute

// A vacancy is a place in a record that is kept for a node which is away.
type vacancy struct {
	node  wire.NodeID
	until time.Duration
}

// New returns the core of a node that holds nothing, on a ring with those settings.
func New(env host.Env, parts Parts, settings protocol.Settings) *Warden {
	return &Warden{env: env, Parts: parts, replicas: settings.Replicas, cache: settings.Cache}
}

// Restore takes back one entry that was saved to disk.
func (w *Warden) Restore(entry wire.Message) {
	if e, ok := entry.(*claimEntry); ok {
		w.claims.Set(e.arc, claim{custodyState: e.custodyState})
		w.Replica.RaiseMark(e.mark)
		w.see(e.promised)
		w.recordsChanged, w.returnedAt = true, w.env.Now()
		if e.keeping {
			w.Replica.Keep(e.arc)
		} else {
			w.Replica.Discard(e.arc)
		}
	}
}

// SaveState saves all that Restore needs, so that older entries can be forgotten.
func (w *Warden) SaveState() {
	for arc, c := range w.claims.All() {
		w.save(arc, c)
	}
}

// HandleOp carries out one of this package's ops, which in has just accepted.
func (w *Warden) HandleOp(in *stream.In, op stream.Op) {
	w.due = true
	switch m := op.(type) {
	case *fence:
		w.onFence(in, m)
	case *install:
		w.onInstall(in, m)
	case *giveUp:
		w.onGiveUp(in, m)
	case *offer:
		w.onOffer(in, m)
	}
}

// Handle takes one of this package's messages that travel outside streams.
func (w *Warden) Handle(from wire.Peer, m wire.Message) {
	switch m := m.(type) {
	case *inquiry:
		w.Lease.Learn(lease.Jury{Member: protocol.Member{Peer: from, Incarnation: m.incarnation}})
		w.report(from, m.arc)
	case *report:
		w.Lease.Learn(lease.Jury{Member: protocol.Member{Peer: from, Incarnation: m.incarnation}})
		w.onReport(from, m)
	}
}

// Judged reacts to a verdict on another node's member: only a take over can remove it.
func (w *Warden) Judged() {
	w.due, w.recordsChanged = true, true
	for _, t := range w.allTerms() {
		if slices.ContainsFunc(t.members(), w.Lease.HasVerdict) {
			t.failures = 0
			w.retake(t)
		}
	}
}

// Reincarnated reacts to a verdict on this node's member: every record is now stale.
func (w *Warden) Reincarnated() {
	w.endTerms(ring.Arc{})
	for _, c := range w.claims.All() {
		c.through, c.auditAt, c.orphaned = nil, 0, 0
	}
	w.due, w.recordsChanged, w.returnedAt = true, true, w.env.Now()
}

// StreamBroke reacts to the end of a stream, and so of every promise made through it.
func (w *Warden) StreamBroke(out *stream.Out) {
	for _, t := range w.allTerms() {
		if slices.Contains(t.backups, out) || t.op != nil && slices.Contains(t.op.streams, out) {
			w.fail(t)
		}
	}
}

// Listed reports whether any record may name this node. If one does, a recover would need the node.
func (w *Warden) Listed() bool {
	for _, c := range w.claims.All() {
		if c.listed {
			return true
		}
	}
	return false
}

func (w *Warden) holds(c *claim) bool { return c.record.Has(w.Lease.Self()) }

func (w *Warden) see(b protocol.Ballot) { w.highest = max(w.highest, b.Number) }

// save writes a claim to disk. Whoever then tells another node of it must sync first.
func (w *Warden) save(arc ring.Arc, c *claim) {
	w.env.Disk.Save(&claimEntry{arc, c.custodyState, w.Replica.Mark()})
}
