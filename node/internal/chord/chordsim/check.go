package chordsim

import (
	"fmt"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/chord"
)

// Copies is how many wanted holders Check compares.
const Copies = 3

// Ring returns the ring that nodes should form.
func Ring(nodes []*Node) *ring.Ring { return ring.New(positions(nodes)) }

func positions(nodes []*Node) []ring.Position {
	var all []ring.Position
	for _, n := range nodes {
		for _, point := range n.Points {
			all = append(all, ring.Position{Point: point, Node: uint64(n.ID), Zone: n.Zone})
		}
	}
	slices.SortFunc(all, ring.Position.Compare)
	return slices.Compact(all)
}

// Agrees returns an error unless route is what truth says of p.
func Agrees(truth *ring.Ring, p ring.Point, route chord.Route) error {
	_, arc := truth.Owner(p)
	wanted := truth.Wanted(p, Copies)
	same := func(n chord.Node, w ring.Position) bool { return uint64(n.ID) == w.Node }
	if route.Arc != arc || !slices.EqualFunc(route.Wanted, wanted, same) {
		return fmt.Errorf("point %s: got %s on %v, want %s on %v", p, route.Arc, route.Wanted, arc, wanted)
	}
	return nil
}

// Check returns an error unless nodes form exactly one ring: every predecessor and successor
// list is right, addresses included, and every owner's wanted holders are those of package ring.
func (s *Sim) Check(nodes []*Node) error {
	all := positions(nodes)
	truth := ring.New(all)
	byID := map[uint64]chord.Node{}
	for _, n := range nodes {
		if !n.Joined() {
			return fmt.Errorf("%s has not joined", n.Peer)
		}
		byID[uint64(n.ID)] = n.Node
	}
	entry := func(k int) chord.Entry {
		p := all[(k+len(all))%len(all)]
		return chord.Entry{Point: p.Point, Node: byID[p.Node]}
	}
	for _, n := range nodes {
		for _, got := range n.Table().Positions {
			k, _ := slices.BinarySearchFunc(all, ring.Position{Point: got.Point, Node: uint64(n.ID)}, ring.Position.Compare)
			if want := entry(k - 1); got.Predecessor != want {
				return fmt.Errorf("%s at %s: predecessor is %v, want %v", n.Peer, got.Point, got.Predecessor, want)
			}
			want := successors(entry, k, min(s.Successors, len(nodes)-1))
			// What may follow is there for its zone, which the wanted holders put to the test.
			if len(got.Successors) < len(want) || !slices.Equal(got.Successors[:len(want)], want) ||
				slices.ContainsFunc(got.Successors, func(e chord.Entry) bool { return byID[uint64(e.ID)] != e.Node }) {
				return fmt.Errorf("%s at %s: successors are %v, want %v", n.Peer, got.Point, got.Successors, want)
			}
			route, ok := n.Wanted(got.Point, Copies)
			if owner, _ := truth.Owner(got.Point); ok != (owner.Node == uint64(n.ID)) {
				return fmt.Errorf("%s at %s: owning the point is %t", n.Peer, got.Point, ok)
			}
			if err := Agrees(truth, got.Point, route); ok && err != nil {
				return fmt.Errorf("%s: %w", n.Peer, err)
			}
		}
	}
	return nil
}

// successors returns the position after the k-th and the first positions of count other nodes.
func successors(entry func(int) chord.Entry, k, count int) (list []chord.Entry) {
	self := entry(k).ID
	if next := entry(k + 1); next.ID == self {
		list = append(list, next)
	}
	for count > 0 {
		k++
		if e := entry(k); e.ID != self && !slices.ContainsFunc(list, func(w chord.Entry) bool { return w.ID == e.ID }) {
			list, count = append(list, e), count-1
		}
	}
	return list
}

// Settle runs until Check passes for nodes, and returns how long that took, to within a
// twentieth of limit.
func (s *Sim) Settle(nodes []*Node, limit time.Duration) (time.Duration, error) {
	for began := s.now; ; s.Run(limit / 20) {
		if err := s.Check(nodes); err == nil || s.now-began >= limit {
			return s.now - began, err
		}
	}
}
