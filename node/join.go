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

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport"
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
		settings = n.cfg.founds()
	} else if err := n.cfg.agrees(settings); err != nil {
		return fmt.Errorf("%w: %w", ErrConfig, err)
	}
	if err := n.endpoint.Locate(ctx); err != nil {
		return fmt.Errorf("%w: %w", ErrConfig, err)
	}
	if err := n.choosePositions(ctx, seed); err != nil {
		return err
	}
	c := n.newCore(settings)
	joined, err := n.run(c, settings, func() {
		if founding {
			c.Found()
		} else {
			c.Join(seed.Node)
		}
	})
	if err != nil {
		return err
	}
	select {
	case <-joined:
	case <-n.life.Done():
		return n.Err()
	case <-ctx.Done():
		return fmt.Errorf("could not find a place on the ring of %s: %w", seed.Node, ctx.Err())
	}
	n.awaitWelcome(ctx, settings.Lease)
	if founding {
		n.started(settings).Msg("founded a ring")
	} else {
		n.started(settings).Str("through", seed.Node.Addr).Msg("joined the ring")
	}
	return nil
}

// newCore commits the node to a ring, and returns its core, not yet running.
func (n *Node) newCore(settings protocol.Settings) *core.Core {
	n.endpoint.SetGroup(uint64(settings.RingID))
	n.engine.lock()
	defer n.engine.unlock()
	return core.New(core.Config{
		Env: host.Env{
			Self: n.endpoint.Self(), Clock: &n.engine, Net: links{n.endpoint}, Disk: n.disk(),
			Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), Log: n.cfg.Log,
		},
		Settings: settings, Positions: n.identity.points, Weight: n.identity.weight, Zone: n.cfg.Zone,
		Backend: n.cfg.Backend, MaxMemory: n.cfg.maxMemory(), Forward: n.forward, SetAside: n.setAside,
	})
}

// run sets the core going with a first event. The result is closed once it has joined.
func (n *Node) run(c *core.Core, settings protocol.Settings, first func()) (<-chan struct{}, error) {
	self := n.endpoint.Self()
	if n.dir != nil {
		if err := n.dir.SetIdentity(&identity{self, settings, n.identity.weight, n.identity.points}); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrConfig, err)
		}
	}
	n.client = dht.Embed(n.endpoint, &n.engine, protocol.Greeting{Node: self, Settings: settings, Durable: n.dir != nil}, n.cfg.Timeout)
	return n.engine.install(c, func() {
		if n.dir != nil {
			n.log = n.dir.Start((*storage)(n))
		}
		first()
		n.workers.Go(func() { n.engine.tick(n.life) })
		n.workers.Go(func() { n.meetSeeds(settings.RingID) })
		n.workers.Go(n.balance)
		if settings.Cache {
			n.workers.Go(func() { n.tendCache(settings.Lease) })
		}
	}), nil
}

// started begins the log line that says how the node came onto its ring.
func (n *Node) started(settings protocol.Settings) *zerolog.Event {
	event := n.cfg.Log.Info().Str("addr", n.Addr()).Stringer("node", n.ID()).Stringer("ring", settings.RingID).
		Int("replicas", settings.Replicas).Stringer("lease", settings.Lease)
	if n.dir == nil {
		return event.Bool("memory", true)
	}
	return event.Str("data_dir", n.cfg.DataDir)
}

// awaitWelcome waits until the nodes of a small ring have heard of this one. Until then, one that is
// told to stop could take itself for the last, and stop without handing its keys over.
func (n *Node) awaitWelcome(ctx context.Context, patience time.Duration) {
	neighbours := n.neighbours()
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
			case errors.Is(errs[i], transport.ErrWrongSecret):
				return g, fmt.Errorf("%w: seed %s: %w", ErrConfig, n.cfg.Seeds[i], transport.ErrWrongSecret)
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

// meetSeeds keeps trying the seeds, and the nodes remembered from its last run, for as long as the
// node lives: one at a time, but all that are missing just after a restart, when the whole ring
// may be coming back.
func (n *Node) meetSeeds(ringID wire.NodeID) {
	addrs, eagerUntil := slices.Concat(n.cfg.Seeds, n.remembered), time.Now()
	if n.identity.settings.RingID != 0 {
		eagerUntil = eagerUntil.Add(time.Minute)
	}
	for turn := 0; len(addrs) > 0; turn++ {
		pause, due := seedInterval, addrs[turn%len(addrs):][:1]
		if neighbours := n.neighbours(); time.Now().Before(eagerUntil) && len(neighbours) < smallRing {
			pause, due = maxSeedPause, slices.DeleteFunc(slices.Clone(addrs), func(addr string) bool {
				return slices.ContainsFunc(neighbours, func(p wire.Peer) bool { return p.Addr == addr })
			})
		}
		select {
		case <-n.life.Done():
			return
		case <-time.After(pause):
		}
		var greeters sync.WaitGroup
		for _, addr := range due {
			greeters.Go(func() {
				if g, err := n.greet(n.life, addr); err == nil && g.Settings.RingID == ringID && g.Node.ID != n.ID() {
					n.engine.do(func(c *core.Core) { c.Meet(g.Node) })
				}
			})
		}
		greeters.Wait()
	}
}
