// Package lease decides when a member is certain never to serve again.
//
// Each member names a jury, and holds its lease while a majority's grants are running. A juror
// votes against a member only after its last grant has run out, and never grants under that jury
// again. So a majority of votes, a verdict, means that the member's lease is over for good.
//
// Every node plays three parts, each with a file here: member (member.go, jury.go, farewell.go), juror
// (juror.go) and accuser (trial.go).
package lease

import (
	"maps"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Peers is what the lease core needs to know of other nodes. None of it bears on safety.
type Peers interface {
	// Candidates returns the nodes that would make good jurors, the best first.
	Candidates() []wire.Peer
	// ZoneOf returns the zone of this node, of a candidate, or of a juror that was one.
	ZoneOf(id wire.NodeID) (zone string, known bool)
	// SilentFor returns how long a suspect has not answered, and zero for any other node.
	SilentFor(id wire.NodeID) time.Duration
	HeardWithin(id wire.NodeID, d time.Duration) bool
}

// Events are what the lease core tells its owner.
type Events interface {
	// LeaseGained follows any time without a lease.
	LeaseGained()
	// Judged reports a verdict on another node's member. If succeeded, the node is known to have
	// gone on under a later incarnation.
	Judged(m protocol.Member, succeeded bool)
	// Reincarnated reports a verdict on this node's member.
	Reincarnated()
}

// A Keeper is one node's lease core.
type Keeper struct {
	env    host.Env
	peers  Peers
	events Events

	member
	stored   ownEntry // as last saved, which may be ahead of member
	intent   Intent
	farewell *farewell
	files    host.Roster[file]
	judged   map[wire.NodeID]uint64 // the last incarnation with a verdict

	lastTick     time.Duration
	noVoteBefore time.Duration
	trying       bool // a trial needs frequent ticks
}

// New returns the core of a node's first incarnation. Restore entries from disk, then call Start.
func New(env host.Env, peers Peers, events Events) *Keeper {
	k := &Keeper{env: env, peers: peers, events: events, judged: map[wire.NodeID]uint64{}}
	k.jury = k.firstJury(1)
	k.stored = k.ownEntry
	return k
}

// Restore takes back one entry that was saved to disk.
func (k *Keeper) Restore(entry wire.Message) {
	switch e := entry.(type) {
	case *ownEntry:
		k.ownEntry, k.stored = *e, *e
		k.jury.Member.Peer = k.env.Self // the address may be new
	case *fileEntry:
		k.files.Set(e.jury.Member.ID, &file{fileEntry: *e})
	case *verdict:
		k.judged[e.member.ID] = e.member.Incarnation
		k.files.Delete(e.member.ID)
	}
}

// SaveState saves all that Restore needs, so that older entries can be forgotten.
func (k *Keeper) SaveState() {
	k.env.Disk.Save(&k.stored)
	for _, id := range slices.Sorted(maps.Keys(k.judged)) {
		k.env.Disk.Save(&verdict{protocol.Member{Peer: wire.Peer{ID: id}, Incarnation: k.judged[id]}})
	}
	for f := range k.files.All() {
		k.env.Disk.Save(&f.fileEntry)
	}
}

func (k *Keeper) saveOwn(e ownEntry) {
	k.stored = e
	k.env.Disk.Save(&k.stored)
}

// Acquaintances returns the other nodes whose members are known and have no verdict.
func (k *Keeper) Acquaintances() []wire.Peer {
	var peers []wire.Peer
	for f := range k.files.All() {
		if peer := f.jury.Member.Peer; peer.ID != k.env.Self.ID {
			peers = append(peers, peer)
		}
	}
	return peers
}

// Solitary reports whether this node has never met another member.
func (k *Keeper) Solitary() bool { return len(k.Acquaintances()) == 0 && len(k.judged) == 0 }

// Start asks for the first grants. As a juror, the node acts as if it had just granted to everyone.
func (k *Keeper) Start() {
	now := k.env.Now()
	k.lastTick, k.noVoteBefore, k.lastHeld = now, now+k.env.Period, now
	k.round = uint64(k.env.Rand.Uint32()) // so that a grant meant for an earlier run matches no ask
	k.present()
}

// Tick renews the lease, tends the jury and pursues silent members. After a stall of our own,
// the silence of others proves nothing for a while.
func (k *Keeper) Tick(stalled bool) {
	now := k.env.Now()
	k.lastTick = now
	if stalled {
		k.noVoteBefore = max(k.noVoteBefore, now+k.env.Period/2)
		k.lastHeld = now
	}
	k.tickMember(now)
	k.tickTrials(now)
	k.tickFarewell(now)
}

// Busy reports whether the core needs frequent ticks.
func (k *Keeper) Busy() bool { return k.trying || k.changing() || k.leaving() }

// Handle takes one of this package's messages.
func (k *Keeper) Handle(from wire.Peer, m wire.Message) {
	switch m := m.(type) {
	case *ask:
		k.onAsk(from, m)
	case *grant:
		k.onGrant(from, m)
	case *announce:
		k.onAnnounce(from, m)
	case *noted:
		k.onNoted(from, m)
	case *poll:
		k.onPoll(from, m)
	case *vote:
		k.onVote(from, m)
	case *verdict:
		k.onVerdict(from, m)
	}
}

// send treats this node as any other juror, without the network.
func (k *Keeper) send(to wire.Peer, m wire.Message) {
	if to.ID == k.env.Self.ID {
		k.Handle(k.env.Self, m)
		return
	}
	k.env.Net.Send(to, wire.Control, m)
}
