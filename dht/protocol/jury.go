package protocol

import (
	"slices"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	// MaxJury is the size of a jury, the member included, on a ring with enough nodes.
	MaxJury = 9
	// JuryZones is the number of zones from which juries are spread over them.
	JuryZones = 3
	leastJury = 5
)

// JurySize returns the size of a full jury among so many nodes: the largest odd one that fits.
func JurySize(nodes int) int { return (min(nodes, MaxJury) - 1) | 1 }

// Zones tells the zone of a node, if that is known.
type Zones func(wire.NodeID) (zone string, known bool)

// Jury returns the jury that some distinct candidates make, preferring the first. If they are in
// JuryZones zones or more, it is the largest that outlasts the loss of any zone. But it is not cut
// below five for that, since it must also outlast the loss of any two nodes.
func (zoneOf Zones) Jury(candidates []wire.Peer) []wire.Peer {
	size := JurySize(len(candidates))
	if !zoneOf.Enough(candidates) {
		return candidates[:size]
	}
	jury := zoneOf.spread(candidates, size)
	for len(jury) < size && size > leastJury {
		size -= 2
		jury = zoneOf.spread(candidates, size)
	}
	for i := 0; len(jury) < size; i++ {
		jury = AddPeers(jury, candidates[i])
	}
	return jury
}

// spread returns up to size candidates, with fewer than half that many from each zone and none
// whose zone is unknown.
func (zoneOf Zones) spread(candidates []wire.Peer, size int) (jury []wire.Peer) {
	seats := map[string]int{}
	for _, p := range candidates {
		if zone, known := zoneOf(p.ID); known && seats[zone] < size/2 {
			seats[zone]++
			if jury = append(jury, p); len(jury) == size {
				break
			}
		}
	}
	return jury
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
