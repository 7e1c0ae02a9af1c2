package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/node/internal/lease"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// seedInterval is how often a node meets a seed again, as package node does.
const seedInterval = 5 * time.Second

// A machine is a node's surroundings: its clocks, its disk and its process.
type machine struct {
	world  *world
	index  int
	peer   wire.Peer
	points []ring.Point
	zone   string
	disk   disk

	rate       float64       // of both clocks, against true time
	monoOffset time.Duration // changes at each boot, and when the machine is suspended
	wallOffset time.Duration
	// suspends says how the clocks misbehave: the monotonic one stops, or else the wall jumps.
	// Leases do not survive both at once.
	suspends bool

	core     *core.Core // nil while it is down
	boot     int
	tickAt   time.Duration // in true time
	pausedAt time.Duration // zero while it runs
	backlog  []func()      // events that came during a pause
	arriving *arrivals
	away     bool // from the start of a clean stop until it is back
	leaving  bool
	gone     bool // for good
	left     bool // cleanly
	// lastJuries are those that it had when it last went down.
	lastJuries []lease.Jury
}

func (w *world) addMachine(points []ring.Point, durable bool) *machine {
	m := &machine{world: w, index: len(w.machines), points: points, rate: 1}
	m.peer = wire.Peer{ID: wire.NodeID(w.rand.Uint64() | 1), Addr: fmt.Sprintf("n%d", m.index)}
	m.disk = disk{machine: m, durable: durable, latency: time.Millisecond}
	m.wallOffset = 50 * 365 * 24 * time.Hour
	w.machines, w.byID[m.peer.ID] = append(w.machines, m), m
	return m
}

func (m *machine) String() string { return fmt.Sprintf("n%d", m.index) }

// Now implements host.Clock.
func (m *machine) Now() host.Time {
	scale := func(t time.Duration) time.Duration { return time.Duration(float64(t) * m.rate) }
	now := host.Time{Mono: scale(m.world.now) + m.monoOffset, Wall: scale(m.world.now) + m.wallOffset}
	if m.pausedAt != 0 && m.suspends {
		now.Mono = scale(m.pausedAt) + m.monoOffset
	}
	return now
}

// start boots the machine from whatever its disk has, and has enter put it on the ring.
func (m *machine) start(enter func(*core.Core)) {
	w := m.world
	m.boot, m.away = m.boot+1, false
	m.monoOffset += w.between(1, period) - m.Now().Mono
	m.core = core.New(core.Config{
		Env: host.Env{
			Self: m.peer, Clock: m, Net: m, Disk: &m.disk,
			Rand: rand.New(rand.NewPCG(w.rand.Uint64(), 0)), Log: w.logger(m.String()),
		},
		Settings: w.settings, Positions: m.points, Zone: m.zone, Weight: 1, RoutingIdle: w.routingIdle, LargeValue: w.largeValue, Forward: m.forward,
		SetAside: func(arc ring.Arc) { w.say("%v sets its copy of %v aside", m, arc) },
	})
	for _, entry := range m.disk.entries[m.disk.first:] {
		if err := m.core.Restore(entry.kind, entry.body); err != nil {
			w.violate("%v cannot read its disk: %v", m, err)
		}
	}
	m.tickAt = 0
	m.do(m.boot, func() { enter(m.core) })
}

// join starts the machine, or restarts it, with every other machine as a seed.
func (m *machine) join() {
	m.start(func(c *core.Core) {
		if len(m.disk.entries) > 0 {
			c.Resume()
			for _, peer := range c.Acquaintances() {
				c.Join(peer)
			}
		} else {
			c.Join(m.world.someSeed(m).peer)
		}
	})
	m.meetSeeds(m.boot)
}

func (m *machine) meetSeeds(boot int) {
	if seed := m.world.someSeed(m); seed != m {
		via := seed.peer
		m.do(boot, func() { m.core.Meet(via) })
	}
	m.world.after(seedInterval, func() {
		if m.boot == boot && m.core != nil {
			m.meetSeeds(boot)
		}
	})
}

// someSeed returns another machine that is on the ring, or m if there is none.
func (w *world) someSeed(m *machine) *machine {
	start := w.rand.IntN(len(w.machines))
	for i := range w.machines {
		if seed := w.machines[(start+i)%len(w.machines)]; seed != m && seed.core != nil && seed.core.Joined() {
			return seed
		}
	}
	return m
}

// do runs one event on the machine, unless it has gone down since the given boot, and then
// checks the invariants.
func (m *machine) do(boot int, event func()) { m.run(boot, event, (*core.Core).Flush) }

// serve brings a request to the machine. As on a real node, an event may have several requests, and
// those of an embedded client end with Dispatch alone.
func (m *machine) serve(req *protocol.Request, caller protocol.Caller) {
	w := m.world
	if m.arriving != nil && m.arriving.boot == m.boot {
		m.arriving.requests = append(m.arriving.requests, func() { m.core.Serve(req, caller) })
		return
	}
	if w.rand.IntN(4) > 0 {
		m.run(m.boot, func() { m.core.Serve(req, caller) }, (*core.Core).Dispatch)
		return
	}
	batch := &arrivals{m.boot, []func(){func() { m.core.Serve(req, caller) }}}
	m.arriving = batch
	w.after(w.between(0, 4*w.network.delay), func() {
		if m.arriving == batch {
			m.arriving = nil
		}
		m.do(batch.boot, func() {
			for _, serve := range batch.requests {
				serve()
			}
		})
	})
}

// arrivals are requests that a machine will read together.
type arrivals struct {
	boot     int
	requests []func()
}

// run is do with the way to end the event.
func (m *machine) run(boot int, event func(), end func(*core.Core)) {
	if m.boot != boot || m.core == nil {
		return
	}
	if m.pausedAt != 0 {
		m.backlog = append(m.backlog, func() { m.run(boot, event, end) })
		return
	}
	w := m.world
	w.steps++
	event()
	end(m.core)
	w.checker.check(m)

	due := w.now + time.Duration(float64(m.core.NextTick()-m.Now().Mono)/m.rate) + 1
	if due = max(due, w.now); m.tickAt == 0 || due < m.tickAt-time.Microsecond {
		m.tickAt = due
		w.after(due-w.now, func() {
			if m.tickAt == due {
				m.do(boot, m.tick)
			}
		})
	}
}

func (m *machine) tick() {
	m.tickAt = 0
	m.core.Tick()
}

// crash loses everything that is not safely on disk.
func (m *machine) crash() {
	m.world.say("%v crashes", m)
	m.resumeClocks()
	if m.lastJuries = nil; !m.left {
		m.lastJuries = m.core.Juries()
	}
	m.core, m.backlog, m.leaving = nil, nil, false
	m.gone = m.gone || !m.disk.durable
	m.away = m.away && !m.gone
	m.disk.crash()
	m.world.checker.check(m)
}

func (m *machine) pause() {
	if m.pausedAt == 0 {
		m.world.say("%v pauses", m)
		m.pausedAt = m.world.now
	}
}

// resume runs what came during the pause. Timers and sockets wake in any order.
func (m *machine) resume() {
	if m.pausedAt == 0 {
		return
	}
	m.world.say("%v resumes", m)
	m.resumeClocks()
	backlog := m.backlog
	m.backlog = nil
	if m.world.chance(0.5) {
		m.do(m.boot, m.tick)
	}
	for _, event := range backlog {
		event()
	}
}

func (m *machine) resumeClocks() {
	stopped := m.Now().Mono
	m.pausedAt = 0
	m.monoOffset += stopped - m.Now().Mono
}

// goAway stops a machine with a disk cleanly, and calls then once it is down.
func (m *machine) goAway(then func()) {
	w, boot := m.world, m.boot
	w.say("%v goes away", m)
	m.leaving, m.away = true, true
	m.do(boot, func() {
		m.core.GoAway(func(error) { // it stops whether or not the ring lets it
			m.core.Stop()
			m.disk.Sync(func() {
				w.after(0, func() {
					if m.boot == boot && m.core != nil {
						m.crash()
						then()
					}
				})
			})
		})
	})
}

// leave stops the machine cleanly and for good, if the ring lets it.
func (m *machine) leave() {
	w, boot := m.world, m.boot
	w.say("%v leaves", m)
	m.leaving = true
	m.do(boot, func() {
		m.core.Leave(func(err error) {
			if err != nil {
				w.say("%v stays: %v", m, err)
				m.leaving = !m.core.Stay()
				return
			}
			m.gone, m.left = true, true
			m.core.Stop()
			w.after(0, func() {
				if m.core != nil {
					m.crash()
				}
			})
		})
	})
}

// forward passes a request on. Whether that node can be reached makes no difference to safety.
func (m *machine) forward(to wire.Peer, req *protocol.Request, caller protocol.Caller) {
	req = req.Clone()
	req.Silent = 0
	m.world.callers.send(m.world.byID[to.ID], req, caller)
}
