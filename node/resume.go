package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node/internal/bootstrap"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/node/internal/disk"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// errUnused means that a data directory has nothing that is worth more than joining the seeds.
var errUnused = errors.New("the data directory was never used")

// resume returns to the ring that the data directory names. It does not wait for that ring,
// since every node of it may be doing the same.
func (n *Node) resume(ctx context.Context) error {
	began, settings := time.Now(), n.identity.settings
	if err := n.seeker.LocateAgain(ctx, n.identity.self.Addr); err != nil {
		return err
	}
	n.endpoint.SetGroup(uint64(settings.RingID))
	c := n.newCore(settings)
	err := n.replay(ctx, c)
	for _, peer := range c.Acquaintances() {
		n.remembered = append(n.remembered, peer.Addr)
	}
	if err != nil {
		return err
	}
	keys := c.Table().Len()
	if c.Solitary() && keys == 0 && (len(n.cfg.Seeds) > 0 || !c.Listed()) {
		return errUnused
	}
	met, err := n.seeker.Return(ctx, bootstrap.Past{DataDir: n.cfg.DataDir, Ring: settings.RingID, Addr: n.identity.self.Addr, Others: n.remembered})
	if err != nil {
		return err
	}
	if _, err := n.run(c, settings, func() {
		c.Resume()
		c.Reconsider()
		for _, peer := range met {
			c.Meet(peer)
		}
	}); err != nil {
		return err
	}
	if len(met) > 0 {
		n.awaitWelcome(ctx, 2*settings.Lease) // a period to be merged in, and one to be heard of
	}
	if err := n.stoppedEarly(); err != nil {
		return err
	}
	n.started(settings).Int("keys", keys).Stringer("took", time.Since(began).Round(time.Millisecond)).
		Int("peers_up", len(met)).Msg("resumed its place on the ring")
	return nil
}

// replay restores the core from the log, in batches, so that the table can fetch entries ahead.
func (n *Node) replay(ctx context.Context, c *core.Core) error {
	const batchEntries, batchBytes = 128, 64 << 10
	var batch []transport.Frame
	var bodies []byte
	restore := func() error {
		n.engine.lock() // for the clock; no event reaches this core yet
		defer n.engine.unlock()
		n.engine.warm(c, batch)
		for _, entry := range batch {
			if err := c.Restore(entry.Kind, entry.Body); err != nil {
				return fmt.Errorf("%w: %w", disk.ErrDamaged, err)
			}
		}
		batch, bodies = batch[:0], bodies[:0]
		return ctx.Err()
	}
	err := n.dir.Replay(func(kind wire.Kind, body []byte) error {
		bodies = append(bodies, body...)
		batch = append(batch, transport.Frame{Kind: kind, Body: bodies[len(bodies)-len(body):]})
		if len(batch) < batchEntries && len(bodies) < batchBytes {
			return nil
		}
		return restore()
	})
	return cmp.Or(err, restore()) // even a damaged log may name nodes to turn to
}

// startOver starts a node that could not resume or join again, under a new identity.
func (n *Node) startOver(ctx context.Context, why error) (*Node, error) {
	cfg := n.cfg
	if cfg.Memory {
		return start(ctx, cfg)
	}
	if n.identity.settings.RingID != 0 {
		cfg.inherit(&n.identity)
	}
	if errors.Is(why, disk.ErrDamaged) {
		cfg.Seeds = slices.Concat(cfg.Seeds, n.remembered)
		if err := n.ringIsWhole(ctx, cfg.Seeds); err != nil {
			return nil, fmt.Errorf("%w: %w; this may be the last copy of some keys (%w), so the files are left as they are: "+
				"start this node again once the others are up, with one as a seed, or move the directory away and run `dhtnode recover`",
				ErrConfig, why, err)
		}
	}
	if err := n.emptyData(why); err != nil {
		return nil, err
	}
	return start(ctx, cfg)
}

// emptyData empties the data directory of a node that has stopped. It keeps files that are damaged.
func (n *Node) emptyData(why error) error {
	dir, err := disk.Open(n.cfg.files(), n.cfg.DataDir)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrConfig, err)
	}
	if !errors.Is(why, disk.ErrDamaged) {
		return errors.Join(dir.Reset(), dir.Close())
	}
	where, err := dir.SetAside()
	if err == nil {
		n.cfg.Log.Warn().AnErr("cause", why).Str("files", where).Msg("set damaged files aside: joining under a new identity, to refill from the others")
	}
	return errors.Join(err, dir.Close())
}

// ringIsWhole returns nil if the other nodes of this one's ring serve every key without it.
func (n *Node) ringIsWhole(ctx context.Context, seeds []string) error {
	if len(seeds) == 0 {
		return errors.New("no other node is known")
	}
	client, err := dht.Dial(ctx, dht.Config{Seeds: seeds, Secret: n.cfg.Secret, Timeout: n.cfg.Timeout, Network: n.cfg.Network})
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }() // it only read
	status, err := client.Status(ctx)
	if err != nil {
		return err
	}
	if ringID := n.identity.settings.RingID; ringID != 0 && ringID != status.RingID {
		return fmt.Errorf("%s is on another ring", status.Addr)
	}
	plan, err := client.PlanRecovery(ctx)
	if err == nil && len(plan.Arcs) > 0 {
		err = fmt.Errorf("the other nodes do not serve %d arcs", len(plan.Arcs))
	}
	return err
}
