package httpapi

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// MadeUpRing is a survey of a settled ring with three replicas. Node i has the identity i+1.
func MadeUpRing(nodes int) dht.Ring {
	r := dht.Ring{ID: 0x5eed, Settled: true}
	random := rand.New(rand.NewPCG(1, 2))
	var positions []ring.Position
	for i := range nodes {
		r.Nodes = append(r.Nodes, dht.Node{
			Peer: wire.Peer{ID: wire.NodeID(i + 1), Addr: fmt.Sprintf("192.0.2.%d:7400", i+1)}, Zone: fmt.Sprint("zone-", i%3),
			Joined: true, LeaseHeld: true, Keys: 100_000 + random.Uint64N(50_000), Memory: 20<<20 + random.Int64N(9<<20),
		})
		for range 16 {
			positions = append(positions, ring.Position{Point: ring.Point(random.Uint64()), Node: uint64(i + 1)})
		}
	}
	placement := ring.New(positions)
	for arc := range placement.Arcs() {
		var members protocol.Members
		for _, p := range placement.Wanted(arc.To, 3) {
			members = append(members, protocol.Member{Peer: r.Nodes[p.Node-1].Peer})
		}
		for i, member := range members {
			node, role := &r.Nodes[member.ID-1], protocol.Backup
			if i == 0 {
				node.PrimaryShare, role = node.PrimaryShare+arc.Share(), protocol.Primary
			}
			node.CopyShare += arc.Share() / float64(len(members))
			node.Arcs = append(node.Arcs, protocol.ArcStatus{Arc: arc, Role: role, Members: members})
		}
	}
	return r
}

// Picture is what the page gets for a survey, from the node with the identity 1.
func Picture(r dht.Ring) ([]byte, error) { return encodeJSON(draw(r, 1, 3)) }

func TestPictureOfARingInTrouble(t *testing.T) {
	whole := MadeUpRing(5)
	fifth := whole.Nodes[4]
	for name, c := range map[string]struct {
		ring               dht.Ring
		change             func(r *dht.Ring)
		health             string // of the last node
		short, unavailable float64
	}{
		"settled":      {MadeUpRing(5), func(*dht.Ring) {}, "serving", 0, 0},
		"two nodes":    {MadeUpRing(2), func(*dht.Ring) {}, "serving", 1, 0},
		"leaving":      {MadeUpRing(5), func(r *dht.Ring) { r.Nodes[4].Leaving = true }, "leaving", 0, 0},
		"no lease":     {MadeUpRing(5), func(r *dht.Ring) { r.Nodes[4].LeaseHeld = false }, "no lease", 0, fifth.PrimaryShare},
		"silent":       {MadeUpRing(5), func(r *dht.Ring) { r.Nodes = r.Nodes[:4] }, "silent", 0, 3 * fifth.CopyShare},
		"holds no arc": {MadeUpRing(1), func(r *dht.Ring) { r.Nodes[0].Arcs, r.Nodes[0].Joined = nil, false }, "joining", 0, 1},
		"outbid": {MadeUpRing(5), func(r *dht.Ring) {
			for i := range r.Nodes[4].Arcs {
				r.Nodes[4].Arcs[i].Epoch.Ballot.Number++
			}
		}, "serving", 0, 3*fifth.CopyShare - fifth.PrimaryShare},
	} {
		c.change(&c.ring)
		p := draw(c.ring, 1, 3)
		shares := map[string]float64{}
		for _, arc := range p.Arcs {
			shares[arc.State] += arc.Share
		}
		for state, want := range map[string]float64{arcWell: 1 - c.short - c.unavailable, arcShort: c.short, arcUnavailable: c.unavailable} {
			if math.Abs(shares[state]-want) > 1e-9 {
				t.Errorf("%s: %v of the ring is %s, want %v", name, shares[state], state, want)
			}
		}
		if got := p.Nodes[len(p.Nodes)-1].Health; got != c.health || p.Self != 0 {
			t.Errorf("%s: the last node is %s and this one is %d, want %s and 0", name, got, p.Self, c.health)
		}
	}
}
