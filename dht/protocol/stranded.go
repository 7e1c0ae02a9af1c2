package protocol

import (
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Stranded arc is one that nobody serves, with the best way to restart it.
type Stranded struct {
	ring.Arc
	// On is the node that would restart the arc.
	On wire.Peer `json:"restart_on"`
	// Copy is that node's role: Primary or Backup if no verdict is known to have removed it,
	// Stale if it may have missed writes, and empty if no copy is left.
	Copy Role `json:"copy"`
	// Keys is the size of that copy. It may count keys of a wider arc.
	Keys uint64 `json:"keys"`
	// Missing are the arc's last known holders that do not answer.
	Missing []wire.Peer `json:"missing"`
}

// FindStranded returns the arcs that none of these nodes serves, and the highest era among them.
func FindStranded(statuses []Status) (stranded []Stranded, era uint64) {
	if len(statuses) == 0 {
		return nil, 0
	}
	type best struct {
		served bool
		node   *Status
		copy   *ArcStatus
	}
	var arcs ring.Map[best]
	// An arc without a copy must not restart on a node that is as good as gone.
	staying := slices.DeleteFunc(slices.Clone(statuses), func(s Status) bool { return s.Leaving })
	if len(staying) == 0 {
		staying = statuses
	}
	placement := Placement(staying)
	for arc := range placement.Arcs() {
		arcs.Cut(arc.To)
	}
	for i := range statuses {
		node := &statuses[i]
		era = max(era, node.Era)
		for j := range node.Arcs {
			held := &node.Arcs[j]
			for _, b := range arcs.Edit(held.Arc) {
				b.served = b.served || held.Role == Primary && node.Standing.Held && !missesHolder(held, statuses)
				if held.Role != Newcomer && (b.copy == nil || held.betterThan(b.copy)) {
					b.node, b.copy = node, held
				}
			}
		}
	}
	arcs.Merge(func(a, b *best) bool { return a.copy != nil && *a == *b })
	for arc, b := range arcs.All() {
		switch {
		case b.served:
		case b.copy != nil:
			stranded = append(stranded, Stranded{arc, b.node.Peer, b.copy.Role, b.copy.Keys, missing(b.copy, statuses)})
		default:
			owner, _ := placement.Owner(arc.To)
			on := max(indexStatus(statuses, wire.NodeID(owner.Node)), 0) // nodes that are leaving own nothing
			stranded = append(stranded, Stranded{Arc: arc, On: statuses[on].Peer})
		}
	}
	return stranded, era
}

func (a *ArcStatus) betterThan(b *ArcStatus) bool {
	if order := a.Epoch.Compare(b.Epoch); order != 0 {
		return order > 0
	}
	return b.Role == Stale && a.Role != Stale
}

// missesHolder reports whether writes to the arc wait for a node that does not answer.
func missesHolder(a *ArcStatus, statuses []Status) bool { return len(missing(a, statuses)) > 0 }

func missing(a *ArcStatus, statuses []Status) []wire.Peer {
	return slices.DeleteFunc(a.Members.Peers(), func(p wire.Peer) bool { return indexStatus(statuses, p.ID) >= 0 })
}

func indexStatus(statuses []Status, id wire.NodeID) int {
	return slices.IndexFunc(statuses, func(s Status) bool { return s.ID == id })
}
