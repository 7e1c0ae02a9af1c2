package node

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/balance"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// newCore returns the node's core for a ring, not yet running.
func (n *Node) newCore(settings protocol.Settings) *core.Core {
	n.balancer = balance.New(balance.Config{
		Endpoint: n.endpoint, Settings: settings, Do: n.engine.do, Log: n.cfg.Log,
		Save: func(ctx context.Context, points []ring.Point) error { return n.savePoints(ctx, settings, points) },
	})
	n.engine.lock()
	defer n.engine.unlock()
	return core.New(core.Config{
		Env: host.Env{
			Self: n.endpoint.Self(), Clock: &n.engine, Net: links{n.endpoint}, Disk: n.disk(),
			Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), Log: n.cfg.Log,
		},
		Settings: settings, Positions: n.identity.points, Weight: n.identity.weight, Zone: n.identity.zone, Fixed: n.identity.fixed,
		Backend: n.cfg.Backend, MaxMemory: n.cfg.maxMemory(), Forward: n.forward, SetAside: n.setAside, LookDue: n.balancer.LookDue,
	})
}

// run sets the core going with a first event, and starts the node's workers. The result is closed
// once the core has joined.
func (n *Node) run(c *core.Core, settings protocol.Settings, first func()) (<-chan struct{}, error) {
	if err := n.saveIdentity(settings, n.identity.points); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	n.client = dht.Embed(n.endpoint, &n.engine, protocol.Greeting{Node: n.endpoint.Self(), Settings: settings, Durable: n.dir != nil}, n.cfg.Timeout)
	return n.engine.install(c, func() {
		n.engine.bulk.durable = n.dir != nil
		if n.dir != nil {
			n.log = n.dir.Start((*storage)(n))
		}
		first()
		n.workers.Go(func() { n.engine.tick(n.life) })
		n.workers.Go(func() { n.seeker.KeepMeeting(n.life, (*router)(n), settings.RingID, n.remembered) })
		n.workers.Go(func() { n.watchReadiness(settings.Lease) })
		n.workers.Go(func() { n.logTroubles(settings.Lease) })
		n.workers.Go(func() { n.balancer.Run(n.life) })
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

// router is a Node as a bootstrap.Router.
type router Node

func (r *router) Neighbours() (peers []wire.Peer) {
	r.engine.do(func(c *core.Core) { peers = slices.Clone(c.Neighbours()) })
	return peers
}

func (r *router) Meet(peer wire.Peer) { r.engine.do(func(c *core.Core) { c.Meet(peer) }) }
