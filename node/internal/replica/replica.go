// Package replica reads and writes a node's copies of keys, as custody directs.
//
// A primary orders each write, sends it to every backup, and acknowledges it when all have it
// (primary.go, stage.go). A read is local, but shows only acknowledged writes, and only under a lease
// (read.go). A backup applies what its promises admit (backup.go). Copies are made equal by
// comparing digests and sending the differences, while writes go on (equalize.go, pace.go). A
// primary orders only what every holder has room for (room.go, evict.go).
package replica

import (
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/dht/store"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// keptBytes is the largest buffer that is kept for long.
const keptBytes = 64 << 10

// Custody is what a replica asks of the layers that decide who serves.
type Custody interface {
	// LeaseHeld reports whether this member holds its lease now.
	LeaseHeld() bool
	// Admit reports whether an op on arc comes under the ballot promised through in, and if so
	// whether this node keeps a copy there. If not, it has refused the op.
	Admit(in *stream.In, ballot uint64, arc ring.Arc) (admitted, keeping bool)
	// Refused reports that a backup would not take a write to p.
	Refused(p ring.Point, ballot uint64, refusal stream.Answer)
	// Redirect answers a request that this node will not serve.
	Redirect(req *protocol.Request, caller protocol.Caller)
}

// A Replica is one node's copies of keys, and the requests under way on them.
type Replica struct {
	env     host.Env
	custody Custody
	table   *store.Table
	mark    uint64 // no version that this node has met is higher

	services           ring.Map[*service]
	inFlight           inFlight
	waiting            waiting
	staged             []*call
	largeValue         int
	room               room
	pace               pace
	watchers           watchers
	batches            batches
	drains             []drain
	trash              ring.Map[bool] // arcs whose entries are still to be deleted
	littered           bool
	filling            bool // fillRoom is running
	reaper             reaper
	tickedAt, leasedAt time.Duration // the last tick, and the last at which the lease was held

	// Reused, so that a request allocates nothing.
	codec   wire.Codec
	ordered order
	encoded []byte // ordered, on its way to the backups
	points  []ring.Point
	reply   protocol.Reply
}

// A service is how this node leads an arc. Requests for an arc without one go elsewhere.
type service struct {
	serving bool // otherwise requests wait
	ballot  protocol.Ballot
	holders []wire.Peer
	backups []*stream.Out
}

// New returns a replica of nothing, which stages the values of puts from largeValue bytes on.
func New(env host.Env, custody Custody, limit Limit, largeValue int) *Replica {
	r := &Replica{env: env, custody: custody, tickedAt: env.Now(), table: store.New(), room: room{Limit: limit}, largeValue: largeValue}
	r.inFlight.latest.seed, r.watchers.at = env.Rand.Uint64()|1, map[ring.Point][]*call{}
	return r
}

// Table returns the node's entries, for reading.
func (r *Replica) Table() *store.Table { return r.table }

// Mark returns a number that no version here exceeds, even a delete's.
func (r *Replica) Mark() uint64 { return r.mark }

// RaiseMark makes later versions exceed mark.
func (r *Replica) RaiseMark(mark uint64) { r.mark = max(r.mark, mark) }

// Serving reports whether requests for p are answered here, given a lease.
func (r *Replica) Serving(p ring.Point) bool { return r.serving(p) != nil }

// ServingAll is Serving for every point of arc.
func (r *Replica) ServingAll(arc ring.Arc) bool {
	for piece := range r.services.Within(arc) {
		if !r.Serving(piece.To) {
			return false
		}
	}
	return true
}

// serving returns the service of p if it is not held, or nil.
func (r *Replica) serving(p ring.Point) *service {
	if _, svc := r.services.At(p); *svc != nil && (*svc).serving {
		return *svc
	}
	return nil
}

// Hold makes requests for arc wait here. Writes in flight go on.
func (r *Replica) Hold(arc ring.Arc) { r.services.Set(arc, &service{}) }

// Serve starts serving arc after a take over. Every holder is now equal to this copy, so the
// writes in flight are acknowledged.
func (r *Replica) Serve(arc ring.Arc, ballot protocol.Ballot, holders []wire.Peer, backups []*stream.Out) {
	r.Replicate(arc, ballot, holders, backups)
	r.endWrites(arc, protocol.Done)
	r.Resume()
}

// Replicate changes where the writes to a served arc go from now on.
func (r *Replica) Replicate(arc ring.Arc, ballot protocol.Ballot, holders []wire.Peer, backups []*stream.Out) {
	r.services.Set(arc, &service{true, ballot, holders, backups})
}

// Resign stops leading arc. The fate of its writes in flight is now another node's to decide.
func (r *Replica) Resign(arc ring.Arc) {
	r.services.Set(arc, nil)
	r.services.Merge(func(a, b **service) bool { return *a == *b })
	r.endWrites(arc, protocol.Unknown)
	r.wakeIf(func(c *call) bool { return arc.Contains(c.point) })
	r.Flush()
	r.Resume()
}

// Tick turns away requests that have waited long, and deletes some discarded and expired entries.
// After a stall of our own, the answers to writes may simply not have been read yet.
func (r *Replica) Tick(stalled bool) {
	before := r.tickedAt
	if r.tickedAt = r.env.Now(); stalled || r.custody.LeaseHeld() {
		r.leasedAt = r.tickedAt
	}
	if !stalled {
		r.giveUpOnWrites()
		r.giveUpOnStaged()
	}
	r.expireWaiting()
	r.tickWatchers()
	r.sweep()
	r.reap()
	r.tickRoom()
	r.tickPace(r.tickedAt - before)
	if cap(r.encoded) > keptBytes {
		r.encoded = nil
	}
}

// Busy reports whether the replica needs frequent ticks.
func (r *Replica) Busy() bool {
	return r.littered || r.waiting.count > 0 || r.reaper.busy || r.room.short || len(r.pace.yielding) > 0
}
