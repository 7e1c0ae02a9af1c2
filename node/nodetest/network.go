package nodetest

import (
	"fmt"
	"slices"

	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/memnet"
)

// clientIP is the host of clients, which no fault touches unless a test names Clients.
const clientIP = "127.0.255.1"

// Clients stands for every dialled client, where a fault takes the number of a node.
const Clients = -1

// Pause holds back every packet to and from a node until Resume. To the others that is a frozen
// process; the node's own clock and goroutines run on.
func (r *Ring) Pause(i int) { r.Net().Pause(ip(i)) }

// Resume delivers what Pause held back.
func (r *Ring) Resume(i int) { r.Net().Resume(ip(i)) }

// Partition cuts some nodes off from all the other nodes. Clients still reach both sides.
func (r *Ring) Partition(side ...int) {
	for other := range r.nodes {
		if !slices.Contains(side, other) {
			for _, i := range side {
				r.Cut(i, other)
			}
		}
	}
}

// Cut drops the packets between two nodes, in both directions.
func (r *Ring) Cut(a, b int) {
	r.Net().Cut(ip(a), ip(b))
	r.Net().Cut(ip(b), ip(a))
}

// Heal undoes every Partition and Cut.
func (r *Ring) Heal() { r.Net().Heal() }

// Net returns the network in memory, for delay and loss.
func (r *Ring) Net() *memnet.Net {
	r.t.Helper()
	if r.net == nil {
		r.t.Fatal("nodetest: the network's faults are not available with UDP")
	}
	return r.net
}

// Network returns the network as the host of a node, or of Clients, has it.
func (r *Ring) Network(i int) transport.Network {
	if r.net == nil {
		return nil
	}
	return r.net.Host(ip(i))
}

func ip(i int) string {
	if i == Clients {
		return clientIP
	}
	return fmt.Sprintf("127.0.%d.%d", i/250, i%250+1)
}
