package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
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
	if err := n.endpoint.Locate(ctx, slices.Concat([]string{n.identity.self.Addr}, n.cfg.Seeds)...); err != nil {
		return fmt.Errorf("%w: %w", ErrConfig, err)
	}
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
	met, err := n.lookAround(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrConfig, err)
	}
	if _, err := n.run(c, settings, func() {
		c.Resume()
		for _, peer := range met {
			c.Meet(peer)
		}
	}); err != nil {
		return err
	}
	// Routing takes a moment to merge us in. Until then the others would not hand keys to us.
	for end := time.Now().Add(settings.Lease); len(met) > 0 && len(n.neighbours()) == 0 && time.Now().Before(end); {
		time.Sleep(welcomePause)
	}
	n.awaitWelcome(ctx, settings.Lease)
	if err := n.Err(); err != nil {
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

// lookAround returns the nodes of this ring that answer. It fails if a seed is on another ring,
// or if another running node has this one's identity.
func (n *Node) lookAround(ctx context.Context) (met []wire.Peer, err error) {
	self := n.endpoint.Self()
	addrs := slices.Concat(n.cfg.Seeds, n.remembered, []string{n.identity.self.Addr})
	var asked []string
	var lock sync.Mutex
	var greeters sync.WaitGroup
	var greet func(addr string)
	greet = func(addr string) {
		if addr == self.Addr || slices.Contains(asked, addr) {
			return
		}
		asked = append(asked, addr)
		greeters.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, greetTimeout)
			defer cancel()
			var g protocol.Greeting
			askErr := protocol.Ask(ctx, n.endpoint.Link(wire.Peer{Addr: addr}), &protocol.Greet{}, &g)
			lock.Lock()
			defer lock.Unlock()
			switch seed := slices.Contains(n.cfg.Seeds, addr); {
			case seed && errors.Is(askErr, transport.ErrOtherGroup):
				err = fmt.Errorf("%s belongs to ring %s, but seed %s is on another: "+
					"correct the seed, or use an empty data directory to join that ring", n.cfg.DataDir, n.identity.settings.RingID, addr)
			case seed && protocol.Incompatible(askErr):
				err = fmt.Errorf("seed %s: %w", addr, askErr)
			case askErr != nil || g.Settings.RingID != n.identity.settings.RingID || g.Node == self:
			case g.Node.ID == self.ID:
				err = fmt.Errorf("%s is a copy of the data directory of the node running at %s: "+
					"give each node its own, starting empty", n.cfg.DataDir, g.Node.Addr)
			default:
				met = append(met, g.Node)
				if i := protocol.IndexPeer(g.Neighbours, self.ID); i >= 0 {
					greet(g.Neighbours[i].Addr) // where the ring thinks that we are
				}
			}
		})
	}
	lock.Lock()
	for _, addr := range addrs {
		greet(addr)
	}
	lock.Unlock()
	greeters.Wait()
	return met, err
}

// startOver empties the data directory of a node that could not resume, if that loses nothing,
// and returns the Config with which to join under a new identity.
func (n *Node) startOver(ctx context.Context, why error) (Config, error) {
	cfg := n.cfg
	if !errors.Is(why, errUnused) {
		cfg.Seeds = slices.Concat(cfg.Seeds, n.remembered)
		if err := n.ringIsWhole(ctx, cfg.Seeds); err != nil {
			return cfg, fmt.Errorf("%w: %w; this may be the last copy of some keys (%w), so the files are left as they are: "+
				"start this node again once the others are up, with one as a seed, or move the directory away and run `dhtnode recover`",
				ErrConfig, why, err)
		}
	}
	dir, err := disk.Open(cfg.files(), cfg.DataDir)
	if err != nil {
		return cfg, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	if errors.Is(why, errUnused) {
		return cfg, errors.Join(dir.Reset(), dir.Close())
	}
	where, err := dir.SetAside()
	if err == nil {
		cfg.Log.Warn().AnErr("cause", why).Str("files", where).Msg("set damaged files aside: joining under a new identity, to refill from the others")
	}
	return cfg, errors.Join(err, dir.Close())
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

func (n *Node) neighbours() (peers []wire.Peer) {
	n.engine.do(func(c *core.Core) { peers = slices.Clone(c.Neighbours()) })
	return peers
}
