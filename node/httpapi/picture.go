package httpapi

import (
	"cmp"
	"math"
	"slices"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A picture is a survey as the page draws it: each arc once, with what all its holders say of it.
type picture struct {
	RingID    wire.NodeID   `json:"ring_id"`
	Replicas  int           `json:"replicas"`
	Unsettled string        `json:"unsettled"`
	Self      int           `json:"self"` // an index into Nodes, or -1
	Nodes     []pictureNode `json:"nodes"`
	Arcs      []pictureArc  `json:"arcs"`
}

type pictureNode struct {
	wire.Peer
	Zone         string  `json:"zone"`
	Health       string  `json:"health"`
	PrimaryShare float64 `json:"primary_share"`
	CopyShare    float64 `json:"copy_share"`
	Keys         uint64  `json:"keys"`
	Memory       int64   `json:"memory"`
	MaxMemory    int64   `json:"max_memory"`
}

type pictureArc struct {
	Start   float64 `json:"start"` // in turns
	Share   float64 `json:"share"`
	Holders []int   `json:"holders"` // indexes into Nodes, the primary first
	State   string  `json:"state"`
	Move    string  `json:"move,omitempty"`
}

// The states of an arc.
const (
	arcWell        = "well"
	arcShort       = "short"
	arcUnavailable = "unavailable"
)

func draw(r dht.Ring, self wire.NodeID, replicas int) picture {
	p := picture{RingID: r.ID, Replicas: replicas, Unsettled: r.Unsettled, Nodes: drawNodes(r.Nodes)}
	index := map[wire.NodeID]int{}
	for i, node := range p.Nodes {
		index[node.ID] = i
	}
	p.Self = slices.IndexFunc(p.Nodes, func(n pictureNode) bool { return n.ID == self })
	for arc, latest := range latestCopies(r.Nodes).All() {
		drawn := pictureArc{Start: math.Ldexp(float64(arc.From), -64), Share: arc.Share(), Holders: []int{}, State: arcUnavailable}
		if latest.ArcStatus != nil {
			served := serves(latest.ArcStatus, latest.node.LeaseHeld)
			for _, member := range latest.Members {
				drawn.Holders = append(drawn.Holders, index[member.ID])
				served = served && p.Nodes[index[member.ID]].Health != silent // writes wait for it
			}
			if drawn.Move = latest.Move; served && len(latest.Members) < replicas {
				drawn.State = arcShort
			} else if served {
				drawn.State = arcWell
			}
		}
		p.Arcs = append(p.Arcs, drawn)
	}
	return p
}

// serves reports whether the node with this copy answers reads and writes on its arc.
func serves(arc *protocol.ArcStatus, leaseHeld bool) bool {
	return arc.Role == protocol.Primary && leaseHeld && len(arc.Awaited) == 0
}

// silent is the health of a node that did not answer, but is still listed as a holder.
const silent = "silent"

// drawNodes sorts by address, so that a node keeps its number and colour when it falls silent.
func drawNodes(nodes []dht.Node) []pictureNode {
	var drawn []pictureNode
	seen := map[wire.NodeID]bool{}
	for _, n := range nodes {
		seen[n.ID] = true
		drawn = append(drawn, pictureNode{n.Peer, n.Zone, health(n), n.PrimaryShare, n.CopyShare, n.Keys, n.Memory, n.MaxMemory})
	}
	for _, n := range nodes {
		for _, arc := range n.Arcs {
			for _, member := range arc.Members {
				if !seen[member.ID] {
					seen[member.ID] = true
					drawn = append(drawn, pictureNode{Peer: member.Peer, Health: silent})
				}
			}
		}
	}
	slices.SortFunc(drawn, func(a, b pictureNode) int { // shorter first puts node-9 before node-10
		return cmp.Or(cmp.Compare(len(a.Addr), len(b.Addr)), cmp.Compare(a.Addr, b.Addr), cmp.Compare(a.ID, b.ID))
	})
	return drawn
}

func health(n dht.Node) string {
	switch {
	case n.Leaving:
		return "leaving"
	case !n.Joined:
		return "joining"
	case !n.LeaseHeld:
		return "no lease"
	}
	return "serving"
}

// A heldCopy is one node's copy of an arc.
type heldCopy struct {
	*protocol.ArcStatus
	node *dht.Node
}

// latestCopies finds for each point the copy with the newest record, and of equals the primary's.
func latestCopies(nodes []dht.Node) *ring.Map[heldCopy] {
	var copies ring.Map[heldCopy]
	for i := range nodes {
		for j := range nodes[i].Arcs {
			arc := &nodes[i].Arcs[j]
			if arc.Role == protocol.Newcomer {
				continue
			}
			for _, latest := range copies.Edit(arc.Arc) {
				if latest.ArcStatus == nil || outranks(arc, latest.ArcStatus) {
					*latest = heldCopy{arc, &nodes[i]}
				}
			}
		}
	}
	copies.Merge(func(a, b *heldCopy) bool { return *a == *b })
	return &copies
}

// outranks compares only ballots where one copy is the primary's: nodes are asked at different
// instants, so a backup may have been seen with a record that its primary installed meanwhile.
func outranks(a, b *protocol.ArcStatus) bool {
	if a.Epoch.Ballot == b.Epoch.Ballot && (a.Role == protocol.Primary || b.Role == protocol.Primary) {
		return a.Role == protocol.Primary
	}
	return a.Epoch.Compare(b.Epoch) > 0
}
