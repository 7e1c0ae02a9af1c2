package protocol

import (
	"slices"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	// MaxJury is the size of a jury, the member included, on a ring with enough nodes.
	MaxJury = 9
	// JuryZones is the number of zones from which none may have a majority of a jury.
	JuryZones = 3
)

// JurySize returns the size of a full jury among so many nodes: the largest odd one that fits.
func JurySize(nodes int) int { return (min(nodes, MaxJury) - 1) | 1 }

// Zones tells the zone of a node, if that is known.
type Zones func(wire.NodeID) (zone string, known bool)

// Jury returns the largest jury that some distinct candidates make, preferring the first. If they
// are in JuryZones zones or more, it outlasts the loss of any one, and has only nodes of known zone.
func (zoneOf Zones) Jury(candidates []wire.Peer) []wire.Peer {
	size := JurySize(len(candidates))
	if !zoneOf.Enough(candidates) {
		return candidates[:size]
	}
	for ; ; size -= 2 { // three always fit
		jury, seats := make([]wire.Peer, 0, size), map[string]int{}
		for _, p := range candidates {
			if zone, known := zoneOf(p.ID); known && seats[zone] < size/2 {
				seats[zone]++
				if jury = append(jury, p); len(jury) == size {
					return jury
				}
			}
		}
	}
}

// Enough reports whether the nodes are in JuryZones zones or more.
func (zoneOf Zones) Enough(nodes []wire.Peer) bool {
	zones := make([]string, 0, JuryZones)
	return slices.ContainsFunc(nodes, func(p wire.Peer) bool {
		if zone, known := zoneOf(p.ID); known && !slices.Contains(zones, zone) {
			zones = append(zones, zone)
		}
		return len(zones) == JuryZones
	})
}

// Lopsided reports whether one zone has a majority of a jury.
func (zoneOf Zones) Lopsided(jury []wire.Peer) bool {
	seats := map[string]int{}
	return slices.ContainsFunc(jury, func(p wire.Peer) bool {
		zone, known := zoneOf(p.ID)
		if known {
			seats[zone]++
		}
		return seats[zone] > len(jury)/2
	})
}
