// Package chordsim runs real routers over a simulated network and clock, for the tests and the
// experiments of package chord. Every message is encoded and decoded. All chance comes from one
// seed, so a run can be replayed exactly.
package chordsim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"github.com/zeebo/xxh3"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/chord"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Period is the lease period of every simulated node.
const Period = time.Second

// A Sim is a network of nodes. Its settings may be changed between runs.
type Sim struct {
	Rand *rand.Rand

	// For the nodes added from now on.
	Positions, Successors, Zones int
	Idle                         time.Duration
	Log                          zerolog.Logger

	// A message takes Delay and up to Jitter more. Loss and Repeat are probabilities.
	Delay, Jitter time.Duration
	Loss, Repeat  float64
	// Tap, if set, sees every message that is sent.
	Tap func(from *Node, to wire.Peer, kind wire.Kind, body []byte)

	// Messages and Bytes count what was sent. Trace is a hash of it and of its timing.
	Messages, Bytes int
	Trace           uint64

	now    time.Duration
	events queue
	nodes  []*Node
	byAddr map[string]*Node
	codec  wire.Codec
	buffer []byte
}

// A Node is a router and the process around it.
type Node struct {
	*chord.Router
	chord.Node
	Points []ring.Point
	// Island is the node's side of a partition. Messages do not pass between islands.
	Island int

	sim         *Sim
	dead        bool
	pausedUntil time.Duration
}

// New returns an empty network with a node's default settings and the delays of a local network.
func New(seed uint64) *Sim {
	return &Sim{
		Rand:      rand.New(rand.NewPCG(seed, 0)),
		Positions: 16, Successors: 8, Zones: 1,
		Log:   zerolog.Nop(),
		Delay: 200 * time.Microsecond, Jitter: 800 * time.Microsecond,
		now:    time.Second,
		byAddr: map[string]*Node{},
	}
}

// Now implements host.Clock.
func (s *Sim) Now() host.Time { return host.Time{Mono: s.now, Wall: s.now} }

// Add starts a node on the given points, or on random ones. It is in no ring yet.
func (s *Sim) Add(points ...ring.Point) *Node {
	if len(points) == 0 {
		for range s.Positions {
			points = append(points, ring.Point(s.Rand.Uint64()))
		}
	}
	self := chord.Node{Peer: wire.Peer{ID: wire.NodeID(s.Rand.Uint64() | 1)}}
	if s.Zones > 1 {
		self.Zone = fmt.Sprint("zone-", s.Rand.IntN(s.Zones))
	}
	return s.Start(self, points)
}

// Start starts a given node, with nothing remembered, on a new address unless it has one.
func (s *Sim) Start(self chord.Node, points []ring.Point) *Node {
	if self.Addr == "" {
		self.Addr = fmt.Sprintf("10.0.%d.%d:7400", len(s.byAddr)/256, len(s.byAddr)%256)
	}
	n := &Node{Node: self, Points: points, sim: s}
	n.Router = chord.New(chord.Config{
		Self: self, Positions: points, Successors: s.Successors, Period: Period, Idle: s.Idle,
		Clock: s, Net: n, Rand: rand.New(rand.NewPCG(s.Rand.Uint64(), 0)), Log: s.Log,
	})
	s.nodes, s.byAddr[self.Addr] = append(s.nodes, n), n
	var tick func()
	tick = func() {
		switch {
		case n.dead:
		case s.now >= n.pausedUntil && n.Tick():
			s.After(Period/40, tick)
		default:
			s.After(Period/4, tick)
		}
	}
	s.After(time.Duration(s.Rand.Int64N(int64(Period/4))), tick)
	return n
}

// Nodes returns the nodes that are running, oldest first.
func (s *Sim) Nodes() []*Node { return slices.Clone(s.nodes) }

// Pick returns a running node at random.
func (s *Sim) Pick() *Node { return s.nodes[s.Rand.IntN(len(s.nodes))] }

// Kill stops a node for good.
func (n *Node) Kill() {
	n.dead = true
	n.sim.nodes = slices.DeleteFunc(n.sim.nodes, func(m *Node) bool { return m == n })
}

// Pause freezes a node. Messages for it wait until it wakes.
func (n *Node) Pause(d time.Duration) { n.pausedUntil = n.sim.now + d }

// Send implements host.Network.
func (n *Node) Send(to wire.Peer, _ wire.Lane, m wire.Message) {
	s := n.sim
	s.buffer = s.codec.Append(s.buffer[:0], m)
	s.Messages, s.Bytes = s.Messages+1, s.Bytes+len(s.buffer)
	s.Trace = xxh3.HashSeed(s.buffer, s.Trace+uint64(s.now)+uint64(to.ID))
	if s.Tap != nil {
		s.Tap(n, to, m.Kind(), s.buffer)
	}
	if s.Rand.Float64() < s.Loss {
		return
	}
	kind, body := m.Kind(), slices.Clone(s.buffer)
	deliver := func() { n.deliver(to, kind, body) }
	for again := true; again; again = s.Rand.Float64() < s.Repeat {
		s.After(s.Delay+time.Duration(s.Rand.Int64N(int64(s.Jitter)+1)), deliver)
	}
}

func (n *Node) deliver(to wire.Peer, kind wire.Kind, body []byte) {
	s := n.sim
	switch dest := s.byAddr[to.Addr]; {
	case dest == nil || dest.dead || dest.ID != to.ID || dest.Island != n.Island:
	case s.now < dest.pausedUntil:
		s.After(dest.pausedUntil-s.now, func() { n.deliver(to, kind, body) })
	default:
		m := chord.NewMessage(kind)
		if err := s.codec.Decode(body, m); err != nil {
			panic(fmt.Sprintf("chordsim: %s sent a %T that does not decode: %v", n.Peer, m, err))
		}
		dest.Handle(n.Peer, m)
	}
}

// After calls f when d has passed.
func (s *Sim) After(d time.Duration, f func()) { s.events.push(s.now+d, f) }

// Run lets d pass.
func (s *Sim) Run(d time.Duration) {
	end := s.now + d
	for len(s.events.heap) > 0 && s.events.heap[0].at <= end {
		e := s.events.pop()
		s.now = e.at
		e.run()
	}
	s.now = end
}

// Grow adds nodes until size are running, doubling the ring every Period. The first founds it.
func (s *Sim) Grow(size int) {
	if len(s.nodes) == 0 {
		s.Add().Found()
	}
	for len(s.nodes) < size {
		old := s.Nodes()
		for range min(len(old), size-len(old)) {
			n, via := s.Add(), old[s.Rand.IntN(len(old))]
			s.After(time.Duration(s.Rand.Int64N(int64(Period))), func() { n.Join(via.Peer) })
		}
		s.Run(Period)
	}
}
