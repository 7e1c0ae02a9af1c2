package balance

import (
	"context"
	"time"

	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/wait"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Nodes that join together would all choose the same points. So each asks the owner of point zero,
// which chooses for one after another. That node is only a meeting place: it keeps nothing for more
// than a few seconds, and a joiner can do without it.
const (
	reserveTimeout = 30 * time.Second
	// reserveSilence is how long that node may seem dead. A crowd on one machine starves it.
	reserveSilence = 5 * time.Second
)

// Choose returns the points for a node that is about to join through seed, or none if the ring gives
// no help. If they are reserved, the node that chose them will see to the ring afterwards.
func Choose(ctx context.Context, from *transport.Endpoint, seed protocol.Greeting, call *protocol.Reserve) (points []ring.Point, reserved bool) {
	reply, err := askForPoints(ctx, from, seed.Node, call)
	switch {
	case err != nil:
		return nil, false
	case len(reply.Points) == call.Positions:
		return reply.Points, true
	case !reply.Large:
		return nil, false
	}
	ask := func(peer wire.Peer) *protocol.Footprint { return measure(ctx, from, peer) }
	first := ask(seed.Node)
	if first == nil {
		return nil, false
	}
	return surveyFrom(first, seed.Settings.Replicas, ask).Join(nodeOf(call), call.Positions), false
}

// askForPoints asks the owner of point zero.
func askForPoints(ctx context.Context, from *transport.Endpoint, seed wire.Peer, call *protocol.Reserve) (reply protocol.Reservation, err error) {
	ctx, cancel := context.WithTimeout(ctx, reserveTimeout) // for both calls together
	defer cancel()
	limits := wait.Limits{Total: reserveTimeout, Silence: reserveSilence}
	var walk protocol.Walk
	if err := wait.Call(ctx, from.Link(seed), limits, &protocol.Lookup{}, &walk); err != nil {
		return reply, err
	}
	chooser := seed // other joiners may well have the same seed
	if len(walk.Wanted) > 0 {
		chooser = walk.Wanted[0]
	}
	err = wait.Call(ctx, from.Link(chooser), limits, call, &reply)
	return reply, err
}

func nodeOf(call *protocol.Reserve) placement.Node {
	return placement.Node{ID: uint64(call.Node), Weight: call.Weight, Zone: call.Zone}
}
