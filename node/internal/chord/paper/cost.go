package main

import (
	"fmt"
	"time"

	"github.com/ringlet-dht/ringlet/node/internal/chord/chordsim"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func cost(seed uint64) (*plot, error) {
	const watched = 30 * time.Second
	heading("Cost per node with default settings, idle", "nodes", "list entries", "fingers", "peers known",
		"peers contacted in 30 s", "messages a second", "bytes a second", "mean hops")
	known, fingers, contacted := series{name: "peers known"}, series{name: "fingers"}, series{name: "peers contacted in 30 s"}
	p := &plot{title: "Cost per node, 16 positions each", xLabel: "nodes", yLabel: "mean per node"}
	s := chordsim.New(seed)
	for _, nodes := range []int{100, 1000, 10_000} {
		if err := grow(s, nodes, 12*time.Second); err != nil {
			return nil, err
		}
		pairs := map[[2]wire.NodeID]bool{}
		s.Tap = func(from *chordsim.Node, to wire.Peer, _ wire.Kind, _ []byte) {
			pairs[[2]wire.NodeID{from.ID, to.ID}] = true
		}
		messages, bytes := s.Messages, s.Bytes
		s.Run(watched)
		messages, bytes, s.Tap = s.Messages-messages, s.Bytes-bytes, nil

		each := func(total int) float64 { return float64(total) / float64(nodes) }
		state, t := measureState(s), burst(s)
		if t.wrong+t.failed > 0 {
			return nil, fmt.Errorf("%d lookups were wrong and %d failed", t.wrong, t.failed)
		}
		fmt.Printf("| %d | %.0f | %.0f | %.0f | %.0f | %.1f | %.0f | %.2f |\n", nodes,
			each(state.entries), each(state.fingers), each(state.peers), each(len(pairs)),
			each(messages)/watched.Seconds(), each(bytes)/watched.Seconds(), t.mean())
		p.xs = append(p.xs, fmt.Sprint(nodes))
		known.ys, fingers.ys = append(known.ys, each(state.peers)), append(fingers.ys, each(state.fingers))
		contacted.ys = append(contacted.ys, each(len(pairs)))
	}
	p.series = []series{known, fingers, contacted}
	return p, nil
}

// state is what the nodes' tables hold, summed over the nodes.
type state struct{ entries, fingers, peers int }

func measureState(s *chordsim.Sim) (sum state) {
	for _, n := range s.Nodes() {
		table := n.Table()
		entries := table.Fingers
		for _, p := range table.Positions {
			entries = append(append(entries, p.Predecessor), p.Successors...)
		}
		peers := map[wire.NodeID]bool{}
		for _, e := range entries {
			peers[e.ID] = true
		}
		delete(peers, n.ID)
		sum.entries += len(entries) - len(table.Fingers)
		sum.fingers += len(table.Fingers)
		sum.peers += len(peers)
	}
	return sum
}
