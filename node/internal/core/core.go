// Package core joins the layers of one node: routing, leases, custody and the replica.
//
// Like them it has no goroutines, I/O or clock. Its owner calls it one event at a time, and calls
// Flush after each batch of events, or just Dispatch if they were all requests. Package node does that with real time and QUIC; package sim
// does it from a seed.
package core

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/chord"
	"github.com/ringlet-dht/ringlet/node/internal/custody"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/node/internal/lease"
	"github.com/ringlet-dht/ringlet/node/internal/reach"
	"github.com/ringlet-dht/ringlet/node/internal/replica"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// routingPace lets one change reach the neighbours of all of a node's positions at once, and
// gathers the changes that follow it.
const routingPace = 32

// Config is what a Core needs.
type Config struct {
	Env       host.Env // New fills in its Period and Counters
	Settings  protocol.Settings
	Positions []ring.Point
	Fixed     bool // the positions never move
	Weight    float64
	Zone      string
	Backend   string
	// MaxMemory bounds the table, in bytes. Zero is no bound.
	MaxMemory int64
	// RoutingIdle is the time between routing's checks while nothing changes, if not the default.
	RoutingIdle time.Duration
	// LargeValue is the size from which a value goes to the backups ahead of its write, if not the default.
	LargeValue int
	// Forward passes a request on to a primary that its caller cannot reach, and sees that the
	// caller is answered. It does not keep req.
	Forward func(to wire.Peer, req *protocol.Request, caller protocol.Caller)
	// SetAside may save the table's entries in an arc, which a newer era has given up.
	SetAside func(ring.Arc)
	// LookDue says that the ring may have become uneven: see BeginLook. If it is nil, nobody looks.
	LookDue func()
}

// A Core is one node, without its surroundings.
type Core struct {
	cfg Config
	env host.Env

	reach   *reach.Watcher
	router  *chord.Router
	lease   *lease.Keeper
	streams *stream.Streams
	replica *replica.Replica
	custody *custody.Warden

	routing    uint64 // router.Changes, when the others last heard of it
	neighbours []wire.Peer
	footing    footing
	via        wire.Peer // the last node that it joined through
	patience   patience
	lastTick   time.Duration
	busy       bool // of the parts that say so only when they tick
	departure  *departure
	redirects  []*redirect
	stopped    bool

	// Reused for the messages that every write causes.
	codec  wire.Codec
	writes replica.Writes
	ack    stream.Ack
	stored replica.Stored
}

// New returns a node that is on no ring. Restore its disk, if it has one, and then call one of
// Found, Join and Resume.
func New(cfg Config) *Core {
	cfg.Env.Period, cfg.Env.Counters = cfg.Settings.Lease, new(protocol.Counters)
	c := &Core{cfg: cfg, env: cfg.Env}
	c.footing = footing{zones: map[wire.NodeID]string{}, away: map[wire.NodeID]time.Duration{}}
	links := (*links)(c)
	c.patience = patience{real: c.env.Clock, period: c.env.Period, due: c.env.Now()}
	patient := c.env
	patient.Clock = &c.patience
	c.reach = reach.New(patient, links.Relays)
	c.env.Net, patient.Net = c.reach, c.reach
	c.router = chord.New(chord.Config{
		Self: chord.Node{Peer: c.env.Self, Zone: cfg.Zone}, Positions: cfg.Positions, Period: c.env.Period, Pace: routingPace, Idle: cfg.RoutingIdle,
		Zones: max(cfg.Settings.Replicas, protocol.JuryZones), Clock: patient.Clock, Net: c.env.Net, Rand: c.env.Rand, Log: c.env.Log,
	})
	c.lease = lease.New(c.env, links, links)
	c.streams = stream.New(patient, c.reach.SilentFor, func(out *stream.Out) { c.custody.StreamBroke(out) })
	c.replica = replica.New(c.env, links, replica.Limit{Bytes: cfg.MaxMemory, Evict: cfg.Settings.Cache},
		cmp.Or(cfg.LargeValue, replica.DefaultLargeValue))
	c.custody = custody.New(c.env, custody.Parts{Routing: links, Lease: c.lease, Streams: c.streams, Replica: c.replica, SetAside: cfg.SetAside}, cfg.Settings)
	return c
}

// Found starts a ring, with this node as sole holder of all of it.
func (c *Core) Found() {
	c.start()
	c.router.Found()
	first := c.cfg.Positions[0]
	c.custody.Found(ring.Arc{From: first, To: first})
}

// Resume goes on from what Restore brought back. The node routes alone until Join merges it in,
// since the whole ring may be starting again.
func (c *Core) Resume() {
	c.start()
	c.router.Found()
	c.awaitRestart()
}

// Join finds this node's place on the ring that via is on. For a node that has one, it mends a
// ring that a partition split.
func (c *Core) Join(via wire.Peer) {
	c.start()
	if c.departure == nil {
		c.router.Join(via)
		c.via, c.busy = via, true
	}
}

// Meet is Join through a node that has just answered a greeting, and so is certainly at that address.
func (c *Core) Meet(via wire.Peer) {
	c.reach.Greeted(via)
	c.Join(via)
}

func (c *Core) start() {
	if c.lastTick == 0 {
		c.lastTick = c.env.Now()
		c.patience.due = c.lastTick
		c.lease.Start()
	}
}

// Joined reports whether this node has its place on the ring.
func (c *Core) Joined() bool { return c.router.Joined() }

// Receive takes a one-way message from another node. It does not keep body.
func (c *Core) Receive(from wire.Peer, kind wire.Kind, body []byte) error {
	defer c.writes.Release()
	return c.receive(from, wire.Peer{}, kind, body)
}

func (c *Core) receive(from, relay wire.Peer, kind wire.Kind, body []byte) error {
	m, err := c.decode(kind, body)
	if err != nil || c.stopped || from.ID == c.env.Self.ID {
		return err
	}
	if layer(kind) == wire.ReachKinds {
		c.reach.Handle(from, relay, m)
	}
	c.reach.Heard(from)

	switch m := m.(type) {
	case stream.Op:
		c.receiveOp(from, m)
	case stream.Answer:
		c.streams.OnAnswer(from, m)
	case *stream.Broken:
		c.streams.OnBroken(from, m)
	case *stream.Delivery:
		c.streams.OnDelivery(from, m)
	case *stream.Shelved:
		c.streams.OnShelved(from, m)
	case *reach.Relay:
		if m.To.ID == c.env.Self.ID {
			return c.receive(m.From, from, m.Inner, m.Body)
		}
		c.reach.Forward(from, m)
	default:
		switch layer(kind) {
		case wire.ChordKinds:
			c.router.Handle(from, m)
		case wire.LeaseKinds:
			c.router.Pardon(from.ID)
			c.lease.Handle(from, m)
		case wire.CustodyKinds:
			c.router.Pardon(from.ID)
			c.custody.Handle(from, m)
		}
	}
	return nil
}

func (c *Core) receiveOp(from wire.Peer, op stream.Op) {
	switch in := c.streams.Accept(from, op); {
	case in == nil:
	case layer(op.Kind()) == wire.ReplicaKinds:
		c.replica.Handle(in, op)
	case layer(op.Kind()) == wire.CustodyKinds:
		c.custody.HandleOp(in, op)
	}
}

// layer returns the base from which a kind is numbered.
func layer(kind wire.Kind) wire.Kind { return kind - kind%wire.KindsPerLayer }

func (c *Core) decode(kind wire.Kind, body []byte) (wire.Message, error) {
	var m wire.Message
	switch kind {
	case replica.KindWrites:
		m = &c.writes
	case replica.KindStored:
		m = &c.stored
	case stream.KindAck:
		m = &c.ack
	default:
		m = NewMessage(kind)
	}
	if m == nil {
		return nil, fmt.Errorf("%w: unknown kind %d", wire.ErrMalformed, kind)
	}
	return m, c.codec.Decode(body, m)
}

// NewMessage returns an empty message or disk entry of the given kind, or nil if no layer has it.
func NewMessage(kind wire.Kind) wire.Message {
	switch layer(kind) {
	case wire.ReachKinds:
		return reach.NewMessage(kind)
	case wire.ChordKinds:
		return chord.NewMessage(kind)
	case wire.LeaseKinds:
		return lease.NewMessage(kind)
	case wire.StreamKinds:
		return stream.NewMessage(kind)
	case wire.CustodyKinds:
		return custody.NewMessage(kind)
	case wire.ReplicaKinds:
		return replica.NewMessage(kind)
	}
	return nil
}

// Flush finishes a batch of events: it acknowledges the ops among them, and starts what they
// have made due.
func (c *Core) Flush() {
	if c.stopped {
		return
	}
	c.streams.Flush(c.replica.Free())
	if changes := c.router.Changes(); changes != c.routing {
		c.rerouted()
		c.routing, c.neighbours, c.busy = changes, nodePeers(c.router.Neighbours()), true
		for _, p := range c.neighbours {
			c.reach.Introduce(p)
		}
		c.lease.Review()
		c.custody.Rerouted()
	}
	c.custody.Flush()
	c.replica.Flush()
	c.Dispatch()
}

// Dispatch sends the writes that were ordered. It is all of Flush that must follow Serve.
func (c *Core) Dispatch() { c.streams.Dispatch() }

// Tick lets time pass, and flushes.
func (c *Core) Tick() {
	now := c.env.Now()
	stalled := now-c.lastTick > c.env.Period/2
	c.patience.ticked(now)
	if c.lastTick, c.patience.due = now, now+c.env.Period/4; c.stopped {
		return
	}

	c.reach.Tick()
	c.lease.Tick(stalled)
	routing, streaming := c.router.Tick(), c.streams.Tick()
	c.busy = routing || streaming
	c.replica.Tick(stalled)
	c.endRedirects(now - c.env.Period)
	c.custody.Wake()
	c.Flush()
	c.tickFooting(now)
	c.tickDeparture(now)
	c.Dispatch()
}

// NextTick returns the time, on the monotonic clock, at which Tick is due. Any event may bring
// it forward.
func (c *Core) NextTick() time.Duration {
	soon := c.lastTick + c.env.Period/40
	if c.patience.due > soon && (c.busy || c.router.Behind() || c.reach.Busy() || c.lease.Busy() || c.custody.Busy() || c.replica.Busy()) {
		c.patience.due = min(c.patience.due, max(soon, c.env.Now()))
	}
	return c.patience.due
}
