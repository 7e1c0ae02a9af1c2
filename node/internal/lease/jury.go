package lease

import (
	"slices"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// In lease periods.
const (
	jurorPatience = 3 // before a silent juror without a verdict is replaced
	juryRest      = 5 // between changes that only follow the ring's order
)

func (k *Keeper) changing() bool { return k.old.Version != 0 }

// Ready reports whether this member could be judged if it failed now: it has a lease, from a jury
// as large as the ring allows.
func (k *Keeper) Ready() bool {
	return k.Held() && len(k.jury.Jurors) >= len(k.idealJurors())
}

// Review changes the jury if there is reason to. It does nothing without a lease, since a change
// that cannot finish would only stand in the way of a verdict. Nor does it after a farewell: the
// nominees would wait for a member that is about to go without a word, and so could not leave.
func (k *Keeper) Review() {
	if k.saving || !k.Held() || k.farewell != nil {
		return
	}
	ideal := k.idealJurors()
	moved := func(p wire.Peer) bool { return k.jury.has(p.ID) && !slices.Contains(k.jury.Jurors, p) }
	rested := k.env.Now() - k.changedAt
	// Nodes that join together would otherwise set off a change each.
	growing := len(ideal) > len(k.jury.Jurors) && (len(k.jury.Jurors) == 1 || rested >= k.env.Period/5)
	zones := protocol.Zones(k.peers.ZoneOf)
	lopsided := zones.Enough(ideal) && zones.Lopsided(k.jury.Jurors) && !zones.Lopsided(ideal)
	urgent := growing || lopsided || len(ideal) < len(k.jury.Jurors) || k.accused() ||
		slices.ContainsFunc(k.jury.Jurors, k.unfit) || slices.ContainsFunc(ideal, moved)
	outOfOrder := slices.ContainsFunc(ideal, func(p wire.Peer) bool { return !k.jury.has(p.ID) })
	if !urgent && (!outOfOrder || rested < juryRest*k.env.Period) || !k.nominate(ideal) {
		return
	}
	next := ownEntry{Jury{k.Self(), k.jury.Version + 1, ideal}, k.jury}
	k.env.Log.Debug().Uint64("version", next.jury.Version).Int("jurors", len(ideal)).Msg("changing jury")
	k.saving = true
	k.saveOwn(next)
	k.env.Disk.Sync(func() {
		if !k.retiring {
			// Old grants count while the disk works, and stop before anyone hears of the new version.
			k.expiry, k.ownEntry = host.Time{}, next
			k.changedAt, k.lastHeld = k.env.Now(), k.env.Now()
			k.present()
		}
	})
}

// idealJurors returns this node and its successors, spread over zones. Present jurors make up the
// number, so that a lapse in routing does not shrink the jury.
func (k *Keeper) idealJurors() []wire.Peer {
	zones, candidates := protocol.Zones(k.peers.ZoneOf), k.peers.Candidates()
	jurors := append(make([]wire.Peer, 0, protocol.MaxJury), k.env.Self)
	consider := func(p wire.Peer) {
		if !k.unfit(p) && (k.jury.has(p.ID) || k.peers.SilentFor(p.ID) == 0) && p.ID != k.env.Self.ID {
			jurors = append(jurors, p)
		}
	}
	for _, p := range candidates {
		consider(p)
	}
	for _, p := range k.jury.Jurors {
		if protocol.IndexPeer(candidates, p.ID) < 0 {
			consider(p)
		}
	}
	return slices.Clip(zones.Jury(jurors))
}

// unfit reports whether a node is leaving or gone.
func (k *Keeper) unfit(p wire.Peer) bool {
	if p.ID == k.env.Self.ID {
		return false
	}
	if k.files.Get(p.ID) == nil && k.judged[p.ID] != 0 {
		// It may be back under an incarnation that we have not met, and then routing knows it.
		return protocol.IndexPeer(k.peers.Candidates(), p.ID) < 0 || k.peers.SilentFor(p.ID) > 0
	}
	return k.Leaving(p.ID) || k.peers.SilentFor(p.ID) > jurorPatience*k.env.Period
}

// Share says which other members are in this member's records, and whether it has any records.
// Those members are kept informed of its jury, and pursued if they fall silent.
func (k *Keeper) Share(sharers protocol.Members, holding bool) {
	before := k.sharers
	k.sharers, k.holding = sharers, holding
	for _, m := range sharers {
		if !k.told[m.ID] && !before.Has(m) {
			k.inform(m.Peer)
		}
	}
}

// audience returns who must know this member's jury, this node included.
func (k *Keeper) audience() []wire.Peer {
	audience := protocol.AddPeers(slices.Clone(k.jury.Jurors), k.old.Jurors...)
	listed := len(audience)
	for _, m := range k.sharers {
		if protocol.IndexPeer(audience[:listed], m.ID) < 0 {
			audience = append(audience, m.Peer)
		}
	}
	return audience
}

// tell announces the jury to those who have not noted it yet, or to all while leaving.
func (k *Keeper) tell() {
	for _, p := range k.audience() {
		k.inform(p)
	}
}

func (k *Keeper) inform(p wire.Peer) {
	if !k.told[p.ID] || k.leaving() {
		k.announceTo(p)
	}
}

func (k *Keeper) announceTo(p wire.Peer) {
	if !k.retiring {
		k.send(p, &announce{k.jury, k.intent, k.old.has(p.ID) || k.nominated(p.ID) || k.saving && k.stored.jury.has(p.ID)})
	}
}

// poke marks one quiet sharer for another announcement, so that even on an idle ring the death
// of a node that is not our juror is noticed. The cost does not grow with the ring.
func (k *Keeper) poke() {
	if k.round%asksPerPeriod != 0 {
		return
	}
	for range k.sharers {
		k.lastPoked = (k.lastPoked + 1) % len(k.sharers)
		if id := k.sharers[k.lastPoked].ID; !k.peers.HeardWithin(id, juryRest*k.env.Period) {
			delete(k.told, id)
			return
		}
	}
}

func (k *Keeper) onNoted(from wire.Peer, m *noted) {
	if m.incarnation != k.Self().Incarnation || k.retiring {
		return
	}
	k.against = max(k.against, m.voted)
	if m.version != k.jury.Version {
		return
	}
	k.told[from.ID] = true
	if !k.old.has(from.ID) || m.voted >= k.old.Version {
		return
	}
	if k.accepted = protocol.AddPeers(k.accepted, from); len(k.accepted) >= k.old.majority() {
		old := k.old
		k.old = Jury{}
		k.saveOwn(k.ownEntry)
		k.count()
		k.env.Disk.Sync(func() { // after a restart we would have needed them again
			for _, juror := range old.Jurors {
				k.announceTo(juror)
			}
		})
	}
}
