package core

import (
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Restore takes back one entry that an earlier run saved. Entries must come in the order saved.
// They may start at any SaveState after which SaveKeys went all round the ring.
func (c *Core) Restore(kind wire.Kind, body []byte) error {
	entry, err := c.decode(kind, body)
	if err == nil {
		c.lease.Restore(entry)
		c.custody.Restore(entry)
		c.replica.Restore(entry)
	}
	return err
}

// SaveState saves again everything that the node must not forget, except its keys.
func (c *Core) SaveState() {
	c.lease.SaveState()
	c.custody.SaveState()
}

// SaveKeys saves again about so many bytes of the keys that follow a point. It returns the last
// point done, and whether that is the top of the ring.
func (c *Core) SaveKeys(after ring.Point, bytes int) (last ring.Point, wrapped bool) {
	return c.replica.SaveKeys(after, bytes)
}

// Acquaintances returns nodes that were on the ring when this one last heard of them.
func (c *Core) Acquaintances() []wire.Peer { return c.lease.Acquaintances() }

// Solitary reports whether this node has never met another.
func (c *Core) Solitary() bool { return c.lease.Solitary() }

// Listed reports whether any record may name this node.
func (c *Core) Listed() bool { return c.custody.Listed() }
