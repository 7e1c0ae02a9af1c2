package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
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
	if err := n.locateOffLoopback(ctx, append([]string{n.identity.self.Addr}, n.cfg.Seeds...)); err != nil {
		return err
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
	if len(met) > 0 && n.Addr() != n.identity.self.Addr {
		if _, err := n.checkAddress(ctx, met); err != nil && !errors.Is(err, errSeedAddress) {
			return err
		}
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

// lookAround returns the nodes of this ring that answer. It fails if the seeds that answer are on
// another ring, or if another running node has this one's identity.
func (n *Node) lookAround(ctx context.Context) (met []wire.Peer, err error) {
	self, ringID := n.endpoint.Self(), n.identity.settings.RingID
	var lock sync.Mutex
	var astray error // unless a seed is on this ring after all
	var seedMet bool
	asked := []string{self.Addr}
	for due := slices.Concat(n.cfg.Seeds, n.remembered, []string{n.identity.self.Addr}); len(due) > 0; {
		slices.Sort(due)
		addrs := slices.DeleteFunc(slices.Compact(due), func(addr string) bool { return slices.Contains(asked, addr) })
		asked, due = append(asked, addrs...), nil
		within, cancel := context.WithTimeout(ctx, greetTimeout)
		n.eachAddress(within, addrs, func(addr string, at netip.AddrPort, askErr error) {
			var g protocol.Greeting
			if askErr == nil {
				askErr = protocol.Ask(within, n.endpoint.Link(wire.Peer{Addr: at.String()}), &protocol.Greet{}, &g)
			}
			lock.Lock()
			defer lock.Unlock()
			switch seed := slices.Contains(n.cfg.Seeds, addr); {
			case seed && errors.Is(askErr, transport.ErrOtherGroup):
				astray = fmt.Errorf("%s belongs to ring %s, but seed %s is on another: "+
					"correct the seed, or use an empty data directory to join that ring", n.cfg.DataDir, ringID, addr)
			case seed && protocol.Incompatible(askErr):
				astray = fmt.Errorf("seed %s: %w", addr, askErr)
			case askErr != nil || g.Settings.RingID != ringID || g.Node == self:
			case g.Node.ID == self.ID:
				err = fmt.Errorf("%s is a copy of the data directory of the node running at %s: "+
					"give each node its own, starting empty", n.cfg.DataDir, g.Node.Addr)
			default:
				met, seedMet = protocol.AddPeers(met, g.Node), seedMet || seed
				if i := protocol.IndexPeer(g.Neighbours, self.ID); i >= 0 {
					due = append(due, g.Neighbours[i].Addr) // where the ring thinks that we are
				}
			}
		})
		cancel()
	}
	if err == nil && !seedMet {
		err = astray
	}
	return met, err
}

// startOver empties the data directory of a node that could not resume or join, if that loses nothing,
// and returns the Config with which to join under a new identity.
func (n *Node) startOver(ctx context.Context, why error) (Config, error) {
	cfg, unused := n.cfg, !errors.Is(why, disk.ErrDamaged)
	if cfg.Memory {
		return cfg, nil
	}
	if !unused {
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
	if unused {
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
