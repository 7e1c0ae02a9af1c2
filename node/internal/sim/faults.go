package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// maxMachines bounds the joins of one run.
const maxMachines = 9

// A storm is one run's faults. Each run draws only some kinds, since a few that come often find
// more than all of them thinly spread.
type storm struct {
	*world
	kinds     []func(victim *machine)
	positions int     // for each machine, at most
	zones     int     // among which the machines are spread at random
	durable   float64 // the chance that a machine has a disk
	skewed    bool    // clocks drift and disagree
	over      bool
	wentAway  bool // some machine stopped cleanly with its disk
	lost      bool // some machine died with its state
}

func (s *storm) newMachine() *machine {
	points := make([]ring.Point, 1+s.rand.IntN(s.positions))
	for i := range points {
		points[i] = s.newPoint()
	}
	slices.Sort(points)
	m := s.addMachine(slices.Compact(points), s.chance(s.durable))
	m.disk.latency = pick(s.world, time.Millisecond, time.Millisecond, 20*time.Millisecond)
	m.zone = fmt.Sprint("z", s.rand.IntN(s.zones))
	m.suspends = s.chance(0.5)
	if s.skewed {
		m.rate = pick(s.world, 0.95, 1.05, 0.95+s.rand.Float64()/10)
		m.wallOffset += s.between(-time.Hour, time.Hour)
	}
	return m
}

// newPoint returns a point to stand on, which the checker watches.
func (s *storm) newPoint() ring.Point {
	if len(s.checker.probes) > 0 && s.chance(0.1) { // on a key, or on another position
		return pick(s.world, s.checker.probes...).point
	}
	return s.checker.watch(ring.Point(s.rand.Uint64()), nil).point
}

// rage strikes again and again until the storm is over.
func (s *storm) rage(pace time.Duration) {
	s.after(s.between(0, pace), func() {
		if !s.over {
			s.strike(pick(s.world, s.machines...))
			if m := pick(s.world, s.machines...); m.core != nil {
				m.disk.clean()
			}
			s.rage(pace)
		}
	})
}

// ambush strikes at one end of some custody messages, just as they are sent: in the middle of an
// operation, where chance alone seldom lands.
func (s *storm) ambush(chance float64) {
	s.network.intercept = func(p *packet) bool {
		if p.kind >= wire.CustodyKinds && p.kind < wire.ReplicaKinds && p.lane == wire.Data && s.chance(chance) {
			if s.chance(0.5) {
				s.network.stall(p.from, p.to, wire.Data, s.duration())
			}
			victim := pick(s.world, p.from, p.from, p.to)
			s.after(s.between(0, s.network.delay), func() { s.strike(victim) })
		}
		return false
	}
}

func (s *storm) strike(victim *machine) {
	if victim.core != nil && !s.over {
		pick(s.world, s.kinds...)(victim)
	}
}

// duration returns how long a fault lasts: briefly, about a lease, or long enough for verdicts.
func (s *storm) duration() time.Duration {
	return pick(s.world, s.between(0, period/2), s.between(period*8/10, period*3/2), s.between(period, 4*period), s.between(period, 8*period))
}

func (s *storm) joinOne(*machine) {
	if len(s.machines) < maxMachines && s.someSeed(nil) != nil {
		m := s.newMachine()
		s.say("%v joins", m)
		m.join()
	}
}

func (s *storm) leaveOne(victim *machine) {
	if !victim.leaving && victim.core.Joined() {
		victim.leave()
	}
}

// moveOne moves a position anywhere, whatever else is going on. Package node is more careful.
func (s *storm) moveOne(victim *machine) {
	move := placement.Move{From: pick(s.world, victim.points...), To: s.newPoint()}
	victim.do(victim.boot, func() {
		if slices.Contains(victim.points, move.From) && !slices.Contains(victim.points, move.To) {
			s.say("%v moves from %v to %v", victim, move.From, move.To)
			victim.points = move.Apply(victim.points)
			victim.core.Move(move, func() {})
		}
	})
}

func (s *storm) pauseOne(victim *machine) {
	victim.pause()
	s.after(s.duration(), victim.resume)
}

func (s *storm) pauseAll(*machine) {
	for _, m := range s.running() {
		s.pauseOne(m)
	}
}

// restartOne crashes a machine that has a disk, and brings it back.
func (s *storm) restartOne(victim *machine) {
	if victim.disk.durable && victim.disk.safe > 0 {
		victim.crash()
		s.after(s.duration(), func() { s.revive(victim) })
	}
}

// stopOne stops a machine that has a disk cleanly, and brings it back.
func (s *storm) stopOne(victim *machine) {
	if victim.disk.safe > 0 && !victim.leaving {
		s.wentAway = true
		victim.goAway(func() { s.after(s.duration(), func() { s.revive(victim) }) })
	}
}

func (s *storm) stopAll(*machine) {
	for _, m := range s.running() {
		s.after(s.between(0, period/10), func() {
			if m.core != nil && !s.over {
				s.stopOne(m)
			}
		})
	}
}

func (s *storm) revive(m *machine) {
	if m.core == nil && !m.gone {
		if s.chance(0.3) {
			m.peer.Addr = fmt.Sprintf("%v.%d", m, m.boot)
		}
		s.say("%v restarts", m)
		m.join()
	}
}

func (s *storm) cutPower(*machine) {
	for _, m := range s.running() {
		s.restartOne(m)
	}
}

// killOne loses a machine for good, disk and all.
func (s *storm) killOne(victim *machine) {
	survives := func(m *machine) bool { return m != victim && !m.leaving && m.core.Joined() }
	if slices.ContainsFunc(s.running(), survives) {
		victim.gone, s.lost = true, true
		victim.crash()
	}
}

func (s *storm) slowDisk(victim *machine) {
	s.say("the disk of %v stalls", victim)
	victim.disk.idleAt = max(victim.disk.idleAt, s.now+s.duration())
}

func (s *storm) jumpClock(victim *machine) {
	if !victim.suspends {
		jump := s.between(-3*period, 3*period) * pick[time.Duration](s.world, 1, 1000)
		s.say("the clock of %v jumps by %v", victim, jump)
		victim.wallOffset += jump
	}
}

// partition cuts the victim and some others off from the rest, perhaps in one direction only.
func (s *storm) partition(victim *machine) {
	side := []*machine{victim}
	for range s.rand.IntN(3) {
		side = append(side, pick(s.world, s.machines...))
	}
	way, d := s.rand.IntN(5), s.duration()
	s.say("%v are cut off (way %d) for %v", side, way, d)
	for _, m := range side {
		for _, other := range s.machines {
			if slices.Contains(side, other) {
				continue
			}
			if way != 0 {
				s.after(d, s.network.cut(m, other))
			}
			if way != 1 {
				s.after(d, s.network.cut(other, m))
			}
		}
	}
}

// cutLink separates two machines that both still reach the others.
func (s *storm) cutLink(victim *machine) {
	other, d := pick(s.world, s.machines...), s.duration()
	s.say("%v cannot reach %v for %v", victim, other, d)
	s.after(d, s.network.cut(victim, other))
	if s.chance(0.6) {
		s.after(d, s.network.cut(other, victim))
	}
}

// stallLinks holds back some lanes from or to the victim, and then delivers it all.
func (s *storm) stallLinks(victim *machine) {
	share, d := pick(s.world, 0.3, 0.8, 1), s.duration()
	s.say("links of %v stall for about %v", victim, d)
	for _, other := range s.machines {
		for _, lane := range []wire.Lane{wire.Control, wire.Data, wire.Bulk} {
			if s.chance(share) {
				s.network.stall(victim, other, lane, s.between(d/2, d))
			}
			if s.chance(share) {
				s.network.stall(other, victim, lane, s.between(d/2, d))
			}
		}
	}
}

// end stops the faults, and brings back every machine that can come back.
func (s *storm) end() {
	s.say("the faults stop")
	s.over = true
	s.network.heal()
	for _, m := range s.machines {
		m.resume()
		s.revive(m)
	}
	// A machine that is going away must have come back before the ring can be called settled.
	s.runUntil(settleLimit, func() bool {
		return !slices.ContainsFunc(s.machines, func(m *machine) bool { return m.away })
	})
}

func (w *world) running() []*machine {
	return slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return m.core == nil || m.gone })
}
