package lease

import (
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A farewell is a leaving member's verdict on itself, repeated until it is echoed. A record may
// still list the member, and once it has gone there may be no jury left to ask.
type farewell struct {
	member  protocol.Member
	unaware []wire.Peer
	echoed  bool
	sentAt  time.Duration
}

// An Intent says whether a node is on its way out, so that juries and records let it go.
type Intent uint8

// The intents.
const (
	Staying Intent = iota
	Away           // it is stopping, but keeps its files and means to return
	ForGood
)

// SetIntent declares this node's intent.
func (k *Keeper) SetIntent(intent Intent) {
	k.intent, k.farewell = intent, nil
	k.tell()
}

// Intent returns what a node last declared.
func (k *Keeper) Intent(id wire.NodeID) Intent {
	if id == k.env.Self.ID {
		return k.intent
	}
	if f := k.files.Get(id); f != nil && k.env.Now() < f.intentUntil {
		return f.intent
	}
	return Staying
}

// Leaving reports whether a node is on its way out, for a while or for good.
func (k *Keeper) Leaving(id wire.NodeID) bool { return k.Intent(id) != Staying }

// Present reports whether a node has a member without a verdict that is not on its way out.
func (k *Keeper) Present(id wire.NodeID) bool { return k.files.Get(id) != nil && !k.Leaving(id) }

func (k *Keeper) leaving() bool { return k.intent != Staying }

func (k *Keeper) noteIntent(f *file, intent Intent) {
	if f != nil && intent != Staying {
		f.intent, f.intentUntil = intent, k.env.Now()+k.env.Period
	}
}

// Retire passes a verdict on this leaving member, and tells every member that it knows.
func (k *Keeper) Retire() {
	f := &farewell{member: k.Self(), unaware: k.Acquaintances()}
	k.Reincarnate(func() {
		if k.leaving() {
			k.farewell = f
			k.tickFarewell(k.env.Now())
		}
	})
}

// Retired reports whether the verdict of Retire has reached everyone who can be reached, and at
// least one node if any is staying.
func (k *Keeper) Retired() bool {
	f := k.farewell
	return f != nil && !slices.ContainsFunc(f.unaware, func(p wire.Peer) bool {
		gone := k.files.Get(p.ID) == nil
		return !gone && (k.peers.SilentFor(p.ID) == 0 || !f.echoed && !k.Leaving(p.ID))
	})
}

func (k *Keeper) tickFarewell(now time.Duration) {
	if f := k.farewell; f != nil && (f.sentAt == 0 || now-f.sentAt >= k.env.Period/10) {
		if f.sentAt = now; !f.echoed {
			f.unaware = protocol.AddPeers(f.unaware, k.peers.Candidates()...) // any node that is staying will do
		}
		for _, p := range f.unaware {
			k.send(p, &verdict{f.member})
		}
	}
}

// onVerdict takes news of a verdict. It echoes a member's verdict on itself, and notes the echo
// of our own.
func (k *Keeper) onVerdict(from wire.Peer, m *verdict) {
	k.judge(m.member, from.ID != m.member.ID && !k.Leaving(m.member.ID), false)
	if f := k.farewell; f != nil && m.member.Is(f.member) {
		f.unaware = slices.DeleteFunc(f.unaware, func(p wire.Peer) bool { return p.ID == from.ID })
		f.echoed = f.echoed || !k.Leaving(from.ID)
	} else if from.ID == m.member.ID && from.ID != k.env.Self.ID {
		k.env.Disk.Sync(func() { k.send(from, m) })
	}
}
