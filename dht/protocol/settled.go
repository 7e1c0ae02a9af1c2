package protocol

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Mentions yields the nodes that s relies on, some more than once: neighbours, jurors and holders.
func (s *Status) Mentions() iter.Seq[wire.Peer] {
	return func(yield func(wire.Peer) bool) {
		peers := slices.Clone(s.Standing.Jury)
		for _, p := range s.Positions {
			peers = append(peers, p.Predecessor.Peer)
			for _, successor := range p.Successors {
				peers = append(peers, successor.Peer)
			}
		}
		for _, arc := range s.Arcs {
			peers = append(peers, arc.Members.Peers()...)
		}
		for _, peer := range peers {
			if peer.ID != 0 && !yield(peer) {
				return
			}
		}
	}
}

// Placement returns the ring that the nodes' positions make.
func Placement(statuses []Status) *ring.Ring {
	var positions []ring.Position
	for _, s := range statuses {
		for _, p := range s.Positions {
			positions = append(positions, ring.Position{Point: p.Point, Node: uint64(s.ID), Zone: s.Zone})
		}
	}
	return ring.New(positions)
}

// Settled returns nil if these nodes make a whole ring on which nothing is left to do, and
// otherwise the first thing that is.
func Settled(statuses []Status) error {
	if len(statuses) == 0 {
		return errors.New("no node answers")
	}
	nodes := make(map[wire.NodeID]*Status, len(statuses))
	for i := range statuses {
		nodes[statuses[i].ID] = &statuses[i]
	}
	for i := range statuses {
		if err := statuses[i].settled(nodes); err != nil {
			return fmt.Errorf("%s %w", statuses[i].Peer, err)
		}
	}
	placement := Placement(statuses)
	for arc, owner := range placement.Arcs() {
		var wanted Members
		for _, p := range placement.Wanted(arc.To, statuses[0].Replicas) {
			wanted = append(wanted, nodes[wire.NodeID(p.Node)].Member)
		}
		var points uint64 // modulo the size of the ring; an arc of several eras is served in parts
		parts := 0
		for _, a := range nodes[wire.NodeID(owner.Node)].Arcs {
			if a.Role == Primary && arc.Covers(a.Arc) && a.Members.Same(wanted) {
				points, parts = points+a.Span()+1, parts+1
			}
		}
		if parts == 0 || points != arc.Span()+1 {
			return fmt.Errorf("arc %s is not yet on its wanted holders", arc)
		}
	}
	for _, s := range statuses {
		for _, arc := range s.Arcs {
			wanted := placement.Wanted(arc.To, s.Replicas)
			if !slices.ContainsFunc(wanted, func(p ring.Position) bool { return p.Node == uint64(s.ID) }) {
				return fmt.Errorf("%s has yet to give up arc %s", s.Peer, arc.Arc)
			}
		}
	}
	if mayMove(statuses) {
		return errors.New("the ring is uneven, and positions are yet to move")
	}
	return nil
}

func (s *Status) settled(nodes map[wire.NodeID]*Status) error {
	switch {
	case s.Leaving:
		return errors.New("is leaving")
	case !s.Joined || len(s.Positions) == 0:
		return errors.New("is joining")
	case !s.Standing.Held:
		return errors.New("has no lease")
	}
	for peer := range s.Mentions() {
		if nodes[peer.ID] == nil {
			return fmt.Errorf("still counts on %s, which does not answer", peer)
		}
	}
	if err := s.juryIsFull(nodes); err != nil {
		return err
	}
	for _, arc := range s.Arcs {
		if arc.Move != "" {
			return fmt.Errorf("is busy with arc %s: %s", arc.Arc, arc.Move)
		}
		if !arc.Role.Holds() {
			return fmt.Errorf("has a %s copy of arc %s", arc.Role, arc.Arc)
		}
	}
	return nil
}

// juryIsFull holds a jury to the best that its member can make of the nodes that it knows.
func (s *Status) juryIsFull(nodes map[wire.NodeID]*Status) error {
	zones := Zones(func(id wire.NodeID) (string, bool) { return nodes[id].Zone, true })
	known, seen := []wire.Peer{s.Peer}, map[wire.NodeID]bool{s.ID: true}
	meet := func(p wire.Peer) {
		if !seen[p.ID] {
			seen[p.ID], known = true, append(known, p)
		}
	}
	for _, p := range s.Standing.Jury {
		meet(p)
	}
	for _, p := range s.Positions {
		for _, successor := range p.Successors {
			meet(successor.Peer)
		}
	}
	size := JurySize(len(nodes))
	if zones.Enough(known) {
		best := zones.Jury(known)
		if size = len(best); zones.Lopsided(s.Standing.Jury) && !zones.Lopsided(best) {
			return errors.New("has most of its jury in one zone")
		}
	}
	if len(s.Standing.Jury) != size {
		return fmt.Errorf("has a jury of %d, not %d", len(s.Standing.Jury), size)
	}
	return nil
}
