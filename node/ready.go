package node

import (
	"errors"

	"github.com/ringlet-dht/ringlet/node/internal/core"
)

// Ready returns nil if the node has joined and holds its lease, and otherwise why not.
func (n *Node) Ready() error {
	err := errNoRing
	n.engine.do(func(c *core.Core) {
		if c.Joined() && !c.LeaseHeld() {
			err = errors.New("this node has no lease")
		} else if c.Joined() {
			err = nil
		}
	})
	return err
}
