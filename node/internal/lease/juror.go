package lease

import (
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A file is what this node knows of another node's latest member, or of its own as its juror.
type file struct {
	fileEntry
	grantedUntil time.Duration
	awaited      bool // a change of its jury may still be waiting for our answer
	intent       Intent
	intentUntil  time.Duration // it has to keep saying so, since it may stay or restart
	polled       time.Duration
	trial        *trial
}

// file returns the file on m, or nil if m has a verdict. Meeting an incarnation is a verdict on
// all before it.
func (k *Keeper) file(m protocol.Member) *file {
	f := k.files.Get(m.ID)
	if f != nil && f.jury.Member.Is(m) {
		return f
	}
	if k.HasVerdict(m) || m.ID == k.env.Self.ID && !m.Is(k.Self()) {
		return nil
	}
	if m.ID != k.env.Self.ID && m.Incarnation > 1 {
		k.judge(protocol.Member{Peer: m.Peer, Incarnation: m.Incarnation - 1}, !k.Leaving(m.ID), true)
	}
	f = &file{fileEntry: fileEntry{jury: Jury{Member: m}}}
	k.files.Set(m.ID, f)
	return f
}

// Learn notes another member's jury.
func (k *Keeper) Learn(jury Jury) { k.learn(jury) }

func (k *Keeper) learn(jury Jury) *file {
	f := k.file(jury.Member)
	if f != nil && jury.Version > f.jury.Version {
		f.awaited = f.awaited || f.jury.has(k.env.Self.ID)
		f.jury, f.trial = jury, nil
		k.env.Disk.Save(&f.fileEntry)
	}
	return f
}

// JuryOf returns the newest known jury of a member.
func (k *Keeper) JuryOf(m protocol.Member) Jury {
	if m.Is(k.Self()) {
		return k.Jury()
	}
	if f := k.files.Get(m.ID); f != nil && f.jury.Member.Is(m) {
		return Jury{m, f.jury.Version, f.jury.Jurors}
	}
	return Jury{Member: m}
}

// Released reports whether every other member's jury has let this node go. A silent member
// keeps it until there is a verdict, or it is plain that none can be had.
func (k *Keeper) Released() bool {
	const hopeless = 10 // lease periods
	for f := range k.files.All() {
		id := f.jury.Member.ID
		if id != k.env.Self.ID && k.needed(f) && k.peers.SilentFor(id) < hopeless*k.env.Period {
			return false
		}
	}
	return true
}

// needed reports whether a member depends on this node as a juror.
func (k *Keeper) needed(f *file) bool { return f.awaited || f.jury.has(k.env.Self.ID) }

func (k *Keeper) onAsk(from wire.Peer, m *ask) {
	asker := protocol.Member{Peer: from, Incarnation: m.incarnation}
	f := k.file(asker)
	if f == nil {
		k.send(from, &verdict{asker})
		return
	}
	if f.voted < m.version {
		f.grantedUntil = k.env.Now() + k.env.Period
	}
	f.awaited = f.awaited || m.version > f.jury.Version || !f.jury.has(k.env.Self.ID)
	k.send(from, &grant{*m, f.voted, k.Self().Incarnation, k.intent})
}

func (k *Keeper) onAnnounce(from wire.Peer, m *announce) {
	f := k.learn(m.jury)
	if f == nil {
		k.send(from, &verdict{m.jury.Member})
		return
	}
	k.noteIntent(f, m.intent)
	if m.jury.Version == f.jury.Version {
		f.awaited = m.awaitsYou
	}
	answer := &noted{m.jury.Member.Incarnation, m.jury.Version, f.voted}
	k.env.Disk.Sync(func() { k.send(from, answer) })
}

func (k *Keeper) onPoll(from wire.Peer, m *poll) {
	if m.jury.Member.Is(k.Self()) {
		k.announceTo(from)
		return
	}
	f := k.learn(m.jury)
	if f == nil {
		k.send(from, &verdict{m.jury.Member})
		return
	}
	answer := &vote{jury: f.jury}
	switch {
	case f.voted >= f.jury.Version:
		answer.stance = voted
	case m.jury.Version != f.jury.Version || !k.mayVote(f):
		answer.stance = wouldNot
	case m.cast:
		f.voted, answer.stance = f.jury.Version, voted
		k.env.Disk.Save(&f.fileEntry)
	default:
		answer.stance = would
	}
	k.env.Disk.Sync(func() { k.send(from, answer) })
}

// mayVote reports whether the last grant has run out. A juror that was itself stalled may have
// asks waiting, and abstains.
func (k *Keeper) mayVote(f *file) bool {
	now := k.env.Now()
	return now >= max(f.grantedUntil, k.noVoteBefore) && now-k.lastTick < k.env.Period/2
}
