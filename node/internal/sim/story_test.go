package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht/history"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/node/internal/lease"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A story is a schedule too particular for chance to find. It has one key, and each node has one
// position, at a stated distance after the key.
type story struct {
	*world
	t    *testing.T
	key  *probe
	held []*packet
}

func newStory(t *testing.T, replicas int, distances ...ring.Point) *story {
	s := &story{world: newWorld(1, replicas, nil), t: t}
	s.begin(distances...)
	return s
}

func (s *story) begin(distances ...ring.Point) {
	s.key = s.callers.addKey()
	for _, d := range distances {
		s.add(d)
	}
	s.mustSettle()
}

func (s *story) add(distance ring.Point) *machine {
	m := s.addMachine([]ring.Point{s.key.point + distance}, false)
	if m.index == 0 {
		m.start((*core.Core).Found)
	} else {
		m.join()
	}
	return m
}

// filter holds back the messages that hold selects, and loses those that lose selects.
func (s *story) filter(hold, lose func(*packet) bool) {
	s.network.intercept = func(p *packet) bool {
		if hold(p) {
			s.held = append(s.held, p)
			return true
		}
		return lose(p)
	}
}

func (s *story) release() {
	for _, p := range s.held {
		p.deliver()
	}
	s.held = nil
}

func (s *story) until(what string, done func() bool) {
	s.t.Helper()
	if !s.runUntil(settleLimit, done) {
		s.t.Fatalf("waiting until %s: %v", what, s.fault)
	}
}

func (s *story) mustSettle() {
	s.t.Helper()
	if err := s.settle(settleLimit); err != nil || s.fault != nil {
		s.t.Fatalf("violation: %v; unsettled: %v", s.fault, err)
	}
}

func (s *story) put(at *machine) {
	s.t.Helper()
	call := s.callers.begin(history.Op{Key: string(s.key.key), Kind: history.Put}, s.key, 0, at, func() {})
	s.until("a put is acknowledged", func() bool { return call.ended && call.op.Outcome == history.OK })
}

func (s *story) holds(m *machine) bool { return m.view(s.key.point).record != nil }

func (s *story) end() {
	s.t.Helper()
	s.network.heal()
	s.mustSettle()
	s.callers.readAll()
	if s.callers.verify(); s.fault != nil {
		s.t.Fatalf("violation: %v", s.fault)
	}
}

func never(*packet) bool { return false }

// A primary's fence is so late that its only backup has since taken over, and been dropped. The
// fence is promised, so only the primary's own lease can tell it that its copy is out of date.
func TestStoryFenceFromThePast(t *testing.T) {
	s := newStory(t, 2, 100, 200, 300, 400, 500)
	primary, backup := s.machines[0], s.machines[1]
	s.put(primary)

	// Broken streams drive the primary's ballot far above any that the backup has seen.
	toBackup := func(p *packet) bool { return p.from == primary && p.to == backup && p.lane == wire.Data }
	showsBallot := func(p *packet) bool { return p.from == primary && (p.is("*custody.report") || p.is("*custody.fence")) }
	s.filter(never, func(p *packet) bool { return showsBallot(p) || p.is("*stream.Run") })
	s.callers.begin(history.Op{Key: string(s.key.key), Kind: history.Put}, s.key, 0, primary, func() {})
	s.runFor(60 * period)

	// Its next fence is held up, and from then on it is cut off.
	fenced := false
	s.filter(func(p *packet) bool {
		fenced = fenced || toBackup(p) && p.is("*custody.fence")
		return fenced && toBackup(p)
	}, func(p *packet) bool {
		return fenced && (p.from == primary || p.to == primary) || showsBallot(p)
	})
	s.until("the backup serves", func() bool { return backup.core.Serving(s.key.point) })
	s.put(backup)
	s.add(110)
	s.add(120)
	s.until("the backup is dropped", func() bool { return !s.holds(backup) })

	s.filter(never, func(p *packet) bool { return p.lane == wire.Control && (p.from == primary || p.to == primary) })
	s.release()
	s.runFor(period / 2)

	// It learns of its verdict, and has time to recover any record that names only itself.
	s.filter(never, func(p *packet) bool { return p.to == primary && p.lane == wire.Data })
	s.runFor(3 * period)
	s.end()
}

// A primary dies while its last install is on the way to a newcomer. The next primary leaves the
// newcomer out, so the newcomer must have promised to refuse that install.
func TestStoryInstallFromThePast(t *testing.T) {
	s := newStory(t, 2, 100, 200, 300, 400, 500)
	primary, backup := s.machines[0], s.machines[1]
	s.put(primary)

	newcomer := s.add(150)
	fences := 0
	s.filter(func(p *packet) bool {
		return p.from == primary && p.to == newcomer && p.is("*custody.install") && s.concernsKey(primary, newcomer)
	}, func(p *packet) bool {
		if p.from == backup && p.to == newcomer && p.is("*custody.fence") && backup.core.Serving(s.key.point) && primary.gone {
			fences++ // it is not added again just yet
		}
		_, isVerdict := lease.Judges(p.message)
		return p.to == newcomer && (isVerdict || p.is("*lease.vote") || fences > 0 && p.lane == wire.Data)
	})
	s.until("the install is on its way", func() bool { return len(s.held) > 0 })
	primary.gone = true
	primary.crash()
	s.until("the backup serves", func() bool { return backup.core.Serving(s.key.point) })
	s.release()
	s.runFor(time.Millisecond)
	s.end()
}

// concernsKey reports whether the primary's record of the key lists the newcomer yet.
func (s *story) concernsKey(primary, newcomer *machine) bool {
	return slices.Contains(primary.view(s.key.point).record.Peers(), newcomer.peer)
}

// is reports whether the message has the given Go type, such as "*custody.install".
func (p *packet) is(name string) bool { return fmt.Sprintf("%T", p.message) == name }

func TestStoryOfAJoinerWhoseWholeRingIsLost(t *testing.T) {
	s := newStory(t, 3, 10)
	s.filter(func(*packet) bool { return false }, func(*packet) bool { return true })
	joiner := s.add(20)
	s.machines[0].crash()
	s.runFor(4 * period)
	if joiner.core.Joined() {
		t.Fatal("it joined a ring that it never heard from")
	}
	s.recover([]*machine{joiner})
	s.mustSettle()
}
