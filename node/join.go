package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	firstSeedPause = 20 * time.Millisecond
	maxSeedPause   = 500 * time.Millisecond
	greetTimeout   = 2 * time.Second
	// seedInterval is how often a node on a ring meets one of its seeds again, which merges the
	// sides of a partition that has healed.
	seedInterval = 5 * time.Second
	// smallRing is the number of neighbours below which a node's neighbours are the whole ring.
	smallRing    = 8
	welcomePause = 5 * time.Millisecond
)

// enterRing founds a ring or joins one, and returns when the node has its place.
func (n *Node) enterRing(ctx context.Context) error {
	seed, err := n.findRing(ctx)
	if err != nil {
		return err
	}
	founding, settings := seed.Settings.RingID == 0, seed.Settings
	if founding {
		settings = protocol.Settings{RingID: randomID(), Replicas: cmp.Or(n.cfg.Replicas, DefaultReplicas), Lease: cmp.Or(n.cfg.Lease, DefaultLease)}
	} else if err := n.cfg.agrees(settings); err != nil {
		return fmt.Errorf("%w: %w", ErrConfig, err)
	}
	self := n.endpoint.Self()
	n.client = dht.Embed(n.endpoint, &n.engine, protocol.Greeting{Node: self, Settings: settings}, n.cfg.Timeout)
	n.endpoint.SetGroup(uint64(settings.RingID))
	joined := n.engine.install(func() *core.Core {
		c := core.New(core.Config{
			Env: host.Env{
				Self: self, Clock: &n.engine, Net: links{n.endpoint}, Disk: host.NoDisk{},
				Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), Log: n.cfg.Log,
			},
			Settings: settings, Positions: n.cfg.points(), Weight: n.cfg.weight(), Forward: n.forward,
		})
		if founding {
			c.Found()
		} else {
			c.Join(seed.Node)
		}
		return c
	})
	n.workers.Go(func() { n.engine.tick(n.life) })
	n.workers.Go(func() { n.meetSeeds(settings.RingID) })

	select {
	case <-joined:
	case <-ctx.Done():
		return fmt.Errorf("could not find a place on the ring of %s: %w", seed.Node, ctx.Err())
	}
	n.awaitWelcome(ctx, settings.Lease)
	event := n.cfg.Log.Info().Str("addr", self.Addr).Stringer("node", self.ID).Stringer("ring", settings.RingID).
		Int("replicas", settings.Replicas).Stringer("lease", settings.Lease)
	if founding {
		event.Msg("founded a ring")
	} else {
		event.Str("through", seed.Node.Addr).Msg("joined the ring")
	}
	return nil
}

// awaitWelcome waits until the nodes of a small ring have heard of this one. Until then, one that is
// told to stop could take itself for the last, and stop without handing its keys over.
func (n *Node) awaitWelcome(ctx context.Context, patience time.Duration) {
	var neighbours []wire.Peer
	n.engine.do(func(c *core.Core) { neighbours = slices.Clone(c.Neighbours()) })
	if len(neighbours) >= smallRing {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var greeters sync.WaitGroup
	defer greeters.Wait()
	for _, peer := range neighbours {
		greeters.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(welcomePause) {
				var g protocol.Greeting
				err := protocol.Ask(ctx, n.endpoint.Link(peer), &protocol.Greet{}, &g)
				if err != nil || len(g.Neighbours) >= smallRing || protocol.IndexPeer(g.Neighbours, n.ID()) >= 0 {
					return
				}
			}
		})
	}
}

// findRing returns the greeting of a seed that is on a ring, or a zero one if this node is to
// found the ring.
func (n *Node) findRing(ctx context.Context) (protocol.Greeting, error) {
	began, said := time.Now(), false
	for pause := firstSeedPause; ; pause = min(2*pause, maxSeedPause) {
		greetings, errs := n.greetSeeds(ctx)
		listed, lowest := len(greetings) == 0, true
		var awaited []string
		for i, g := range greetings {
			switch {
			case protocol.Incompatible(errs[i]):
				return g, fmt.Errorf("%w: seed %s: %w", ErrConfig, n.cfg.Seeds[i], errs[i])
			case errs[i] == nil && g.Settings.RingID != 0:
				return g, nil
			case errs[i] == nil && g.Node.ID == n.ID():
				listed = true
			default:
				awaited = append(awaited, n.cfg.Seeds[i])
				lowest = lowest && errs[i] == nil && n.ID() < g.Node.ID
			}
		}
		if listed && lowest {
			return protocol.Greeting{}, nil
		}
		cause := cmp.Or(cmp.Or(errs...), errors.New("none of them is on a ring yet"))
		if !said && time.Since(began) > maxSeedPause {
			said = true
			n.cfg.Log.Warn().Strs("seeds", awaited).AnErr("cause", cause).Msg("waiting for a seed that is on a ring")
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return protocol.Greeting{}, fmt.Errorf("no ring found at %v: %w: %w", awaited, cause, ctx.Err())
		}
	}
}

// greetSeeds greets all the seeds at once, and stops early if one is on a ring.
func (n *Node) greetSeeds(ctx context.Context) ([]protocol.Greeting, []error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	greetings, errs := make([]protocol.Greeting, len(n.cfg.Seeds)), make([]error, len(n.cfg.Seeds))
	var greeters sync.WaitGroup
	for i, seed := range n.cfg.Seeds {
		greeters.Go(func() {
			if greetings[i], errs[i] = n.greet(ctx, seed); errs[i] == nil && greetings[i].Settings.RingID != 0 {
				cancel()
			}
		})
	}
	greeters.Wait()
	return greetings, errs
}

func (n *Node) greet(ctx context.Context, seed string) (protocol.Greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	var g protocol.Greeting
	err := n.endpoint.Link(wire.Peer{Addr: seed}).Call(ctx, &protocol.Greet{}, &g)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s: %w", seed, protocol.ErrSilent)
	}
	return g, err
}

// meetSeeds keeps trying the seeds in turn, for as long as the node lives.
func (n *Node) meetSeeds(ringID wire.NodeID) {
	seeds := n.cfg.Seeds
	ticker := time.NewTicker(seedInterval)
	defer ticker.Stop()
	for i := 0; len(seeds) > 0; i++ {
		select {
		case <-n.life.Done():
			return
		case <-ticker.C:
		}
		if g, err := n.greet(n.life, seeds[i%len(seeds)]); err == nil && g.Settings.RingID == ringID && g.Node.ID != n.ID() {
			n.engine.do(func(c *core.Core) { c.Join(g.Node) })
		}
	}
}
