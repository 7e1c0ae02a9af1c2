package node

import (
	"context"

	"github.com/ringlet-dht/ringlet/dht/protocol"
)

// choosePositions settles n.identity.points for a new node. A founder's seed is zero. So far the
// random points stand.
func (n *Node) choosePositions(ctx context.Context, _ protocol.Greeting) error { return ctx.Err() }

// balance runs for as long as the node lives. So far it moves nothing.
func (n *Node) balance() {}
