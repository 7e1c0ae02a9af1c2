package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/node/internal/core"
)

// settleLimit is how long a ring may take to settle once the faults have stopped.
const settleLimit = 30 * period

// A Report says what one run did.
type Report struct {
	Steps      int // events, after each of which the invariants were checked
	Answered   int // calls with a known outcome
	Verdicts   int // nodes that had one
	Departures int // under Churn
	// Recovered means that an operator had to, or chose to, start new eras.
	Recovered bool
}

// Run simulates the ring that seed describes. It returns the first violation, or why the ring did
// not settle. If trace is not nil, the run is narrated to it.
func Run(seed uint64, trace io.Writer) (report Report, err error) {
	replicas := []int{1, 2, 2, 3, 3, 3, 3, 4}[rand.New(rand.NewPCG(seed, 1)).IntN(8)]
	s := &storm{world: newWorld(seed, replicas, trace)}
	s.largeValue = int(seed % 3) // values are a few digits long
	defer func() {
		if p := recover(); p != nil {
			s.violate("panic: %v\n%s", p, debug.Stack())
		}
		report.Steps, report.Answered, report.Verdicts = s.steps, s.callers.answered, len(s.checker.judged)
		if s.fault != nil {
			err = fmt.Errorf("seed %d: %w", seed, s.fault)
		}
	}()
	calm := s.chance(0.08)
	s.build(calm)
	if calm {
		s.kinds = append(s.kinds, s.joinOne, s.leaveOne, s.moveOne)
	} else {
		s.brew()
	}
	s.rage(pick(s.world, period/2, period, 3*period))
	s.runFor(s.between(2*period, 8*period))
	if report.Recovered = !calm && s.chance(0.04); report.Recovered {
		s.splitBrain()
	}
	s.end()
	s.after(2*period, func() { s.callers.stopped = true })
	report.Recovered = s.converge(report.Recovered)
	if calm && s.callers.unknown > 0 {
		s.violate("%d callers did not learn their outcome, with nothing but joins, leaves and moves", s.callers.unknown)
	}
	return report, nil
}

// build starts a ring and its callers. The faults may begin before it has settled.
func (s *storm) build(calm bool) {
	s.positions = pick(s.world, 1, 2, 3, 4)
	s.zones = pick(s.world, 1, 1, 2, 3, 3, 5)
	s.durable = pick(s.world, 0, 0.5, 1, 1)
	s.skewed = s.chance(0.6)
	s.network.delay = pick(s.world, 200*time.Microsecond, 2*time.Millisecond, 10*time.Millisecond)
	for range 2 + s.rand.IntN(5) {
		s.callers.addKey()
	}
	founder := s.newMachine()
	founder.start((*core.Core).Found)
	s.runUntil(period, func() bool { return len(founder.disk.waiting) == 0 })
	for range pick(s.world, 1, 2, 2, 3, 4, 4, 5) {
		s.joinOne(nil)
	}
	for caller := range 3 {
		s.callers.run(caller, pick(s.world, period/20, period/4))
	}
	if calm || s.chance(0.7) {
		if err := s.settle(settleLimit); err != nil {
			s.violate("stuck at the start: %v", err)
		}
	}
}

// brew draws this run's kinds of fault.
func (s *storm) brew() {
	all := []func(*machine){
		s.joinOne, s.leaveOne, s.moveOne, s.moveOne, s.pauseOne, s.pauseAll, s.restartOne, s.cutPower, s.stopOne, s.stopAll, s.killOne,
		s.slowDisk, s.jumpClock, s.partition, s.partition, s.cutLink, s.stallLinks,
	}
	for range 2 + s.rand.IntN(5) {
		s.kinds = append(s.kinds, pick(s.world, all...))
	}
	s.network.loss = pick(s.world, 0, 0, 0.002, 0.02, 0.15)
	s.network.repeat = pick(s.world, 0, 0.01, 0.1)
	s.network.lateness = pick(s.world, 0, 0, 0.002, 0.02)
	s.ambush(pick(s.world, 0, 0.01, 0.05))
}

// splitBrain has an operator recover one side of a partition while the other side may be serving.
func (s *storm) splitBrain() {
	s.end()
	s.callers.verify() // what follows gives up linearizability, by name
	side := s.running()
	s.rand.Shuffle(len(side), func(i, j int) { side[i], side[j] = side[j], side[i] })
	side = side[:1+s.rand.IntN(len(side))]
	for _, m := range side {
		for _, other := range s.machines {
			if !slices.Contains(side, other) {
				s.network.cut(m, other)
				s.network.cut(other, m)
			}
		}
	}
	s.runFor(4 * period)
	if side = slices.DeleteFunc(side, func(m *machine) bool { return m.core == nil }); len(side) > 0 {
		s.recover(side)
	}
	s.runFor(2 * period)
}

// converge demands that the ring settles and serves every key. It may call on an operator only
// where the design does.
func (s *storm) converge(recovered bool) bool {
	if s.lost && len(s.running()) == 0 { // the holders died, and a joiner that never got a key gave up
		s.callers.verify()
		return recovered
	}
	limit := settleLimit
	if s.wentAway {
		limit += time.Minute // for which a place may be kept for a node that is no longer wanted there
	}
	hopeless := func() bool { return s.fault == nil && s.lost && s.beyondRepair() }
	unsettled := s.settle(8 * period)
	if unsettled != nil && !hopeless() {
		unsettled = s.settle(limit - 8*period)
	}
	if unsettled != nil && hopeless() {
		if !recovered {
			s.callers.verify()
		}
		recovered = true
		s.recover(s.running())
		unsettled = s.settle(limit)
	}
	if unsettled != nil {
		for _, status := range statuses(s.running()) {
			s.describe(status)
		}
		s.violate("stuck: %v", unsettled)
	}
	s.callers.readAll()
	if !recovered && s.fault == nil {
		s.callers.verify()
	}
	return recovered
}
