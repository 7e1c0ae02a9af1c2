package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/node/internal/disk"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// DiskFormat is the version of the data directory that this release writes, and the newest that it reads.
const DiskFormat = disk.Format

// An identity is who a node is and where it belongs. With a data directory it outlasts a restart.
type identity struct {
	self     wire.Peer         // with the address that it last had
	settings protocol.Settings // zero until it has found its ring
	weight   float64
	zone     string
	points   []ring.Point
	fixed    bool // the points were given, and never move
}

// Code implements wire.Body.
func (id *identity) Code(c *wire.Codec) {
	id.self.Code(c)
	id.settings.Code(c)
	c.Float(&id.weight)
	c.String(&id.zone, MaxZone)
	protocol.CodePoints(&id.points, c)
	c.Bool(&id.fixed)
	c.Require(id.self.ID != 0 && len(id.points) > 0, "an identity without a node or positions")
}

// openData opens the data directory, if there is one, and settles the node's identity.
func (n *Node) openData() (err error) {
	given := len(n.cfg.Points) > 0
	if n.cfg.DataDir != "" {
		if n.dir, err = disk.Open(n.cfg.files(), n.cfg.DataDir); err != nil {
			return err
		}
		var found bool
		if found, err = n.dir.Identity(&n.identity); found || err != nil {
			n.identity.fixed = n.identity.fixed || given
			return cmp.Or(err, n.cfg.continues(&n.identity))
		}
	}
	n.identity = identity{self: wire.Peer{ID: randomID()}, weight: n.cfg.weight(), zone: n.cfg.Zone, points: n.cfg.points(), fixed: given}
	return nil
}

// continues checks that a Config does not contradict the node that its data directory holds.
func (c *Config) continues(id *identity) error {
	if c.Weight != 0 && c.Weight != id.weight || c.Positions != 0 && c.Positions != len(id.points) ||
		len(c.Points) != 0 && !slices.Equal(c.points(), id.points) {
		return fmt.Errorf("the node in %s has weight %v and %d positions, which it cannot change: "+
			"leave those settings out, or have it leave the ring and start afresh", c.DataDir, id.weight, len(id.points))
	}
	if c.Zone != "" && c.Zone != id.zone {
		return fmt.Errorf("the node in %s is in zone %q, which it cannot change to %q: "+
			"leave that setting out, or have it leave the ring and start afresh", c.DataDir, id.zone, c.Zone)
	}
	return c.agrees(id.settings)
}

// inherit makes a Config describe a node like the one that its data directory held, since settings
// that the directory keeps may have been left out.
func (c *Config) inherit(id *identity) {
	c.Weight, c.Zone, c.Positions, c.Points = id.weight, id.zone, len(id.points), nil
	if id.fixed {
		c.Positions, c.Points = 0, id.points
	}
}

// saveIdentity sees to it that a restart finds this node on that ring and those points.
func (n *Node) saveIdentity(settings protocol.Settings, points []ring.Point) error {
	if n.dir == nil {
		return nil
	}
	id := n.identity
	id.self, id.settings, id.points = n.endpoint.Self(), settings, points
	return n.dir.SetIdentity(&id)
}

// savePoints is saveIdentity for a worker, which a stuck disk must not keep from ending. What it
// leaves under way, closeData waits for, as long as the disk is given.
func (n *Node) savePoints(ctx context.Context, settings protocol.Settings, points []ring.Point) error {
	saved := make(chan error, 1)
	go func() { saved <- n.saveIdentity(settings, points) }()
	select {
	case err := <-saved:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// storage is a Node as its cores and its log see each other: host.Disk and disk.Owner.
type storage Node

// Save implements host.Disk.
func (s *storage) Save(entry wire.Message) { s.log.Save(entry) }

// Sync implements host.Disk.
func (s *storage) Sync(then func()) { s.log.Sync(then) }

// Do implements disk.Owner.
func (s *storage) Do(event func()) { s.engine.do(func(*core.Core) { event() }) }

// SaveState implements disk.Owner.
func (s *storage) SaveState() { s.engine.core.SaveState() }

// SaveKeys implements disk.Owner.
func (s *storage) SaveKeys(after ring.Point, bytes int) (last ring.Point, wrapped bool) {
	return s.engine.core.SaveKeys(after, bytes)
}

// LiveBytes implements disk.Owner.
func (s *storage) LiveBytes() int64 {
	const leaner = 14 // bytes by which an entry in the log undercuts one in the table, with its index
	table := s.engine.core.Table()
	return max(table.Bytes()-leaner*int64(table.Len()), 0)
}

// Failed implements disk.Owner. Nothing more can be acknowledged, so the node steps aside.
func (s *storage) Failed(err error) {
	n := (*Node)(s)
	err = fmt.Errorf("the disk failed, so this node stops and the ring goes on without it: %w", err)
	n.failure.Store(&err)
	n.cfg.Log.Warn().Msg("stepping aside: the disk has failed")
	_ = n.shutDown() // it can only repeat the failure
}

// disk returns what the cores save to.
func (n *Node) disk() host.Disk {
	if n.dir == nil {
		return host.NoDisk{}
	}
	return (*storage)(n)
}

// closeData closes the data directory: as it is, emptied after a leave, or as a crash would.
func (n *Node) closeData() error {
	switch {
	case n.dir == nil:
		return nil
	case n.killed.Load():
		n.dir.Abandon()
		return nil
	case n.left.Load():
		return errors.Join(n.dir.Reset(), n.dir.Close())
	}
	return n.dir.Close()
}
