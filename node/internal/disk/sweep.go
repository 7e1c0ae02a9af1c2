package disk

import (
	"math"
	"math/bits"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// A lap adds the live data to the log before it frees anything. So to stay under limitPercent of
// the live data, the first lap starts early, at startPercent, and runs fast. Later laps free
// segments as they go, and a byte for each byte overwritten holds the log at twice the live data.
const (
	startPercent = 115
	limitPercent = 230
	maxPace      = 8 // bytes swept for each byte overwritten

	minStep     = 4 << 10
	maxStep     = 32 << 10  // in one hold of the node's lock
	catchUpSize = 128 << 10 // for each group, while the log is over its limit
	quietLaps   = 3         // with nothing else saved; more would not help, whatever LiveBytes says

	minSegment = 1 << 20
	maxSegment = 32 << 20
)

// An odometer says how far the sweep has come since the log began.
type odometer struct {
	laps  uint64
	next  uint64 // the first point that this lap has not covered
	bytes uint64
}

func (o odometer) after() ring.Point { return ring.Point(o.next - 1) }

// lapSince reports whether every point has been covered since start.
func (o odometer) lapSince(start odometer) bool {
	return o.laps > start.laps+1 || o.laps == start.laps+1 && o.next >= start.next
}

// A sweep decides how much of the live data to save again with each group.
type sweep struct {
	minSegment int64

	at      odometer
	live    int64  // bytes of keys, when last asked; negative before that
	state   int64  // bytes of the last SaveState
	owed    int64  // bytes; negative after a step that ran over
	busyLap uint64 // in which the cores last saved something
	planned bool   // for the open group
}

func newSweep(at odometer, minSegment int64) sweep {
	return sweep{minSegment: minSegment, at: at, live: -1, busyLap: at.laps}
}

// segmentSize is a small share of the live data. It is a power of two so that spares go on fitting.
func (s *sweep) segmentSize() int64 {
	size := max(min(s.live/32, maxSegment), 32*s.state, s.minSegment)
	return 1 << (bits.Len64(uint64(size)) - 1)
}

func (s *sweep) percent(n int64) int64 { return max(s.live, 2*s.segmentSize()) * n / 100 }

func (s *sweep) limit() int64 { return s.percent(limitPercent) }

// behind reports whether to sweep even if nothing else is saved.
func (s *sweep) behind(c *chain) bool {
	return s.live >= 0 && totalSize(c.kept) > s.limit() && s.at.laps < s.busyLap+quietLaps
}

// plan works out what is owed, now that the cores have saved so many more bytes.
func (s *sweep) plan(c *chain, live int64, saved int) {
	// Growth gets some margin, since LiveBytes is only an estimate.
	overwritten := int64(saved)
	if s.live >= 0 && live > s.live {
		overwritten = max(overwritten-(live-s.live)*5/4, 0)
	}
	s.live, s.planned = live, true
	if saved > 0 {
		s.busyLap = s.at.laps
	}
	size := totalSize(c.kept)
	if size <= s.percent(startPercent) {
		s.owed = 0
		return
	}
	// The oldest segment's lap has to end before the room does.
	rest := live
	if len(c.kept) > 1 {
		rest -= int64(s.at.bytes - c.kept[0].endedAt.bytes)
	}
	rest = max(rest, minStep)
	room := max(s.limit()-size-rest, 1)
	s.owed += int64(float64(overwritten) * min(max(float64(rest)/float64(room), 1), maxPace))
	if s.behind(c) {
		s.owed = max(s.owed, catchUpSize)
	}
}

// nextStep returns how many bytes to sweep now, if any.
func (s *sweep) nextStep() int {
	if s.owed < minStep {
		return 0
	}
	return int(min(s.owed, maxStep))
}

// advance records a step. A group never spans laps, as it would only repeat itself.
func (s *sweep) advance(last ring.Point, wrapped bool, bytes int) {
	s.at.next = uint64(last) + 1
	s.at.bytes += uint64(bytes)
	s.owed -= max(int64(bytes), minStep)
	if wrapped || last == math.MaxUint64 {
		s.at.laps, s.at.next = s.at.laps+1, 0
		s.owed = min(s.owed, 0)
	}
}
