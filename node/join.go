package node

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/node/internal/host"
)

const (
	// ringGoneAfter is how long a joiner looks for any node of its ring before it starts again.
	ringGoneAfter = 10 * time.Second
	// smallRing is the number of neighbours below which a node's neighbours are the whole ring.
	smallRing    = 8
	welcomePause = 5 * time.Millisecond
)

// errRingGone means that every known node of a ring went away while this one was joining it.
var errRingGone = errors.New("the ring went away before this node had joined it")

// enterRing founds a ring or joins one, and returns when the node has its place.
func (n *Node) enterRing(ctx context.Context) error {
	seed, err := n.findRing(ctx)
	if err != nil {
		return err
	}
	founding, settings := seed.Settings.RingID == 0, seed.Settings
	if founding {
		settings = n.cfg.founds()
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
	if err := n.awaitPlace(ctx, joined, seed); err != nil {
		return err
	}
	n.awaitWelcome(ctx, settings.Lease)
	if founding {
		n.started(settings).Msg("founded a ring")
	} else {
		n.started(settings).Str("through", seed.Node.Addr).Msg("joined the ring")
	}
	return nil
}

// awaitPlace waits for the core to join, and turns to other seeds if the first has gone.
func (n *Node) awaitPlace(ctx context.Context, joined <-chan struct{}, seed protocol.Greeting) error {
	const slowAfter = 5 // turns
	for turn, lastSeen := 1, time.Now(); ; turn++ {
		select {
		case <-joined:
			return nil
		case <-n.life.Done():
			return n.Err()
		case <-ctx.Done():
			return fmt.Errorf("could not find a place on the ring of %s: %w", seed.Node, ctx.Err())
		case <-time.After(time.Second):
		}
		if turn == slowAfter {
			n.cfg.Log.Warn().Str("through", seed.Node.Addr).Msg("still joining: a node of the ring does not answer; check that UDP passes between all nodes")
		}
		if time.Since(lastSeen) > ringGoneAfter+seed.Settings.Lease {
			n.cfg.Log.Warn().Stringer("ring", seed.Settings.RingID).Msg(errRingGone.Error() + ": asking the seeds again")
			return errRingGone
		}
		for _, a := range n.canvass(ctx, append([]string{seed.Node.Addr}, n.cfg.Seeds...), protocol.Canvass{}) {
			if a.onRing() && a.Settings.RingID == seed.Settings.RingID {
				lastSeen = time.Now()
				n.engine.do(func(c *core.Core) { c.Meet(a.Node) })
			}
		}
	}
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
		Settings: settings, Positions: n.identity.points, Weight: n.identity.weight, Zone: n.identity.zone, Fixed: n.identity.fixed,
		Backend: n.cfg.Backend, MaxMemory: n.cfg.maxMemory(), Forward: n.forward, SetAside: n.setAside, LookDue: n.placer.wake,
	})
}

// run sets the core going with a first event. The result is closed once it has joined.
func (n *Node) run(c *core.Core, settings protocol.Settings, first func()) (<-chan struct{}, error) {
	self, stored := n.endpoint.Self(), n.identity
	if stored.self, stored.settings = self, settings; n.dir != nil {
		if err := n.dir.SetIdentity(&stored); err != nil {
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
		n.workers.Go(func() { n.watchReadiness(settings.Lease) })
		n.workers.Go(func() { n.logTroubles(settings.Lease) })
		n.startBalancing(c, stored)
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
