package lease

import (
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	asksPerPeriod = 4
	// driftMargin is the percentage of a period that a member does not count, since its clock may
	// run 5 % slow while a juror's runs 5 % fast.
	driftMargin = 10
	// rememberedAsks is how many rounds a grant may lag; an older one would have run out anyway.
	rememberedAsks = 8
)

// member is a node's state as the holder of a lease.
type member struct {
	ownEntry
	saving   bool // the next jury is on its way to disk
	retiring bool // this incarnation will never count a grant again

	round   uint64
	asks    [rememberedAsks]host.Time // when each recent round began
	grants  []host.Time               // for each juror, when its latest grant was asked for
	expiry  host.Time
	against uint64 // the highest version that any juror is known to have voted on

	lastHeld  time.Duration
	changedAt time.Duration // when the jury last changed
	nominees  host.Roster[nominee]
	accepted  []wire.Peer // old jurors that have accepted the change

	sharers    protocol.Members // the others in this member's records
	holding    bool             // it is in some record
	told       map[wire.NodeID]bool
	lastPoked  int
	afterwards []func() // waiting for the next incarnation
}

// Self returns this node's current member.
func (k *Keeper) Self() protocol.Member { return k.jury.Member }

// Jury returns this member's jury.
func (k *Keeper) Jury() Jury { return k.jury }

// Juries returns the juries on which the lease depends: during a change, the old one too.
func (k *Keeper) Juries() []Jury {
	if k.changing() {
		return []Jury{k.jury, k.old}
	}
	return []Jury{k.jury}
}

// Held reports whether this member holds its lease now, by both clocks: a suspended machine
// stops the monotonic one.
func (k *Keeper) Held() bool {
	now := k.env.Clock.Now()
	return now.Mono < k.expiry.Mono && now.Wall < k.expiry.Wall
}

// Lapsed reports whether the lease has been gone for longer than any change of jury takes.
func (k *Keeper) Lapsed() bool { return !k.Held() && k.env.Now()-k.lastHeld > k.env.Period }

// Standing describes the lease.
func (k *Keeper) Standing() protocol.Standing {
	return protocol.Standing{Held: k.Held(), Jury: k.jury.Jurors, Version: k.jury.Version, Changing: k.changing()}
}

func (k *Keeper) firstJury(incarnation uint64) Jury {
	return Jury{protocol.Member{Peer: k.env.Self, Incarnation: incarnation}, 1, []wire.Peer{k.env.Self}}
}

// present tells everyone concerned of a jury that is on disk, and asks it for grants.
func (k *Keeper) present() {
	k.saving, k.accepted, k.told = false, nil, map[wire.NodeID]bool{}
	k.nominees = host.Roster[nominee]{}
	k.grants = make([]host.Time, len(k.jury.Jurors))
	k.askJurors()
	k.tell()
}

func (k *Keeper) tickMember(now time.Duration) {
	if k.retiring {
		return
	}
	period := k.env.Period
	// A little early is better than a whole tick late.
	if now-k.asks[k.round%rememberedAsks].Mono >= period/asksPerPeriod-period/50 {
		k.askJurors()
		k.poke()
		k.tell()
		// If the jurors have gone after a verdict on this member, only others can say so.
		if others := k.peers.Candidates(); k.Lapsed() && len(others) > 0 {
			k.announceTo(others[k.round%uint64(len(others))])
		}
	}
	if k.Held() {
		k.lastHeld = now
		k.Review()
		return
	}
	switch lapse := now - k.lastHeld; {
	case k.accused() && lapse > period/2:
		k.env.Log.Warn().Msg("lease lost and a juror has voted against this node: going on as a new incarnation")
		k.Reincarnate(nil)
	case !k.holding && lapse > 10*period:
		k.Reincarnate(nil) // with nothing to lose, a jury out of reach is not worth waiting for
	}
}

// accused reports whether some juror has voted on a version that the lease still depends on.
func (k *Keeper) accused() bool {
	if k.changing() {
		return k.against >= k.old.Version
	}
	return k.against >= k.jury.Version
}

func (k *Keeper) askJurors() {
	k.round++
	k.asks[k.round%rememberedAsks] = k.env.Clock.Now()
	m := &ask{k.Self().Incarnation, k.jury.Version, k.round}
	for _, juror := range k.jury.Jurors {
		k.send(juror, m)
	}
}

func (k *Keeper) onGrant(from wire.Peer, m *grant) {
	k.noteIntent(k.file(protocol.Member{Peer: from, Incarnation: m.jurorIncarnation}), m.jurorIntent)
	if m.incarnation != k.Self().Incarnation || k.retiring {
		return
	}
	k.against = max(k.against, m.voted)
	juror := protocol.IndexPeer(k.jury.Jurors, from.ID)
	if m.version != k.jury.Version || m.voted >= m.version || k.round-m.round >= rememberedAsks {
		return
	}
	if juror < 0 {
		k.onNomineeGrant(from, m)
	} else if asked := k.asks[m.round%rememberedAsks]; asked.Mono > k.grants[juror].Mono {
		k.grants[juror] = asked
		k.count()
	}
}

// count works out how long a majority's grants run.
func (k *Keeper) count() {
	if k.changing() {
		return
	}
	var room [protocol.MaxJury]host.Time
	grants := append(room[:0], k.grants...)
	slices.SortFunc(grants, func(a, b host.Time) int { return int(min(max(b.Mono-a.Mono, -1), 1)) })
	asked := grants[k.jury.majority()-1]
	if asked.Mono == 0 {
		return
	}
	had, length := k.Held(), k.env.Period*(100-driftMargin)/100
	k.expiry = host.Time{Mono: asked.Mono + length, Wall: asked.Wall + length}
	if !had && k.Held() {
		k.events.LeaseGained()
	}
}

// Reincarnate passes a verdict on this member and goes on as the next, which holds nothing and so
// names its jury freely. It calls then, if given, once that is done.
func (k *Keeper) Reincarnate(then func()) {
	if then != nil {
		k.afterwards = append(k.afterwards, then)
	}
	if k.retiring {
		return
	}
	// No votes back this verdict, so it must be on disk before anyone hears of it.
	k.retiring, k.expiry = true, host.Time{}
	next := ownEntry{jury: k.firstJury(k.Self().Incarnation + 1)}
	k.saveOwn(next)
	k.env.Disk.Sync(func() {
		k.spread(k.Self())
		afterwards := k.afterwards
		k.member = member{ownEntry: next, round: k.round, lastHeld: k.env.Now(), told: map[wire.NodeID]bool{}}
		k.events.Reincarnated()
		k.present()
		for _, then := range afterwards {
			then()
		}
	})
}
