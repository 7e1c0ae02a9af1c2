package node

import (
	"fmt"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// The calls here come from nodes that are joining, or evening the ring out. Each is answered under
// the engine's lock.

const maxCallBacks = 32

var errCallingBack = fmt.Errorf("this node is stopping, or is already checking %d addresses; try again", maxCallBacks)

func (n *Node) answerCanvass(call *protocol.Canvass, caller protocol.Caller) {
	if n.engine.core == nil {
		caller.Reply(n.seeker.Answer(call))
		return
	}
	stance := protocol.Stance{Greeting: n.engine.core.Greeting(), Stage: protocol.Entering}
	if stance.Settings.RingID != 0 {
		stance.Stage = protocol.OnRing
	}
	caller.Reply(&stance)
}

// callBack checks another node's address for it.
func (n *Node) callBack(to wire.Peer, caller protocol.Caller) error {
	if n.stopping.Load() || n.callBacks >= maxCallBacks {
		return errCallingBack
	}
	n.callBacks++
	n.forwards.Go(func() {
		err := n.seeker.CallBack(n.life, to)
		n.engine.lock()
		defer n.engine.unlock()
		n.callBacks--
		caller.Reply(protocol.ResultOf(err))
	})
	return nil
}

func (n *Node) answerPlacement(c *core.Core, call wire.Message, caller protocol.Caller) {
	n.balancer.Answer(c, call, caller)
}
