package sim

import (
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/lease"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func statuses(machines []*machine) []protocol.Status {
	all := make([]protocol.Status, len(machines))
	for i, m := range machines {
		all[i] = m.core.Status()
	}
	return all
}

// settle waits up to limit for the ring to settle, and otherwise says why it has not.
func (w *world) settle(limit time.Duration) (unsettled error) {
	for end := w.now + limit; w.fault == nil; {
		w.runFor(period / 4)
		if unsettled = protocol.Settled(statuses(w.running())); unsettled == nil || w.now >= end {
			break
		}
	}
	return unsettled
}

// beyondRepair reports whether the machines that were lost for good excuse a ring that does not
// settle: every copy of some arc is gone, a node that recover needs is gone, or a jury is.
func (w *world) beyondRepair() bool {
	gone := func(p wire.Peer) bool { return w.byID[p.ID].gone }
	for _, m := range w.machines {
		juries := m.lastJuries
		if m.core != nil {
			juries = m.core.Juries()
		} else if len(juries) > 0 {
			juries = append(slices.Clip(juries), w.bestKnownJury(juries[0]))
		}
		for _, jury := range juries {
			left := len(slices.DeleteFunc(slices.Clone(jury.Jurors), gone))
			if w.checker.live(jury.Member) && left <= len(jury.Jurors)/2 {
				return true
			}
		}
	}
	stranded, _ := protocol.FindStranded(statuses(w.running()))
	return slices.ContainsFunc(stranded, func(s protocol.Stranded) bool {
		return s.Copy == "" || s.Copy == protocol.Stale && len(s.Missing) > 0
	})
}

// bestKnownJury returns the newest jury of a dead member that any survivor has heard of. A member
// whose jury was itself alone can change it, and die, before anyone hears.
func (w *world) bestKnownJury(last lease.Jury) lease.Jury {
	var best lease.Jury
	for _, m := range w.running() {
		if known := m.core.JuryOf(last.Member); known.Version > best.Version {
			best = known
		}
	}
	if len(best.Jurors) != 1 {
		return last // a larger jury would have heard of a change, so an outdated one excuses nothing
	}
	return best
}

// recover does what `dhtnode recover --yes` does, for an operator who can reach these machines.
func (w *world) recover(machines []*machine) {
	w.say("an operator recovers through %v", machines)
	stranded, era := protocol.FindStranded(statuses(machines))
	for _, m := range machines {
		restart := &protocol.Restart{AboveEra: era}
		for _, arc := range stranded {
			if arc.On.ID == m.peer.ID {
				restart.Arcs = append(restart.Arcs, arc.Arc)
			}
		}
		if len(restart.Arcs) > 0 || !m.core.LeaseHeld() {
			m.do(m.boot, func() { m.core.Restart(restart, protocol.Caller{Via: nobody{}}) })
		}
	}
}

type nobody struct{}

func (nobody) Reply(uint64, wire.Body) {}

// describe narrates a node's status.
func (w *world) describe(s protocol.Status) {
	w.say("%s: incarnation %d, joined %v, leaving %v, lease %+v", s.Addr, s.Incarnation, s.Joined, s.Leaving, s.Standing)
	for _, p := range s.Positions {
		w.say("  position %v after %v of %s", p.Point, p.Predecessor.Point, p.Predecessor.Addr)
	}
	for _, a := range s.Arcs {
		w.say("  %s of %v in era %d at %d.%d: %v %s", a.Role, a.Arc, a.Epoch.Ballot.Era.Number, a.Epoch.Ballot.Number, a.Epoch.Counter, a.Members, a.Move)
	}
}
