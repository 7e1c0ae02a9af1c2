package load

import (
	"errors"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// maxLatency is the top of the histogram. Longer calls count as this long.
const maxLatency = time.Hour

// An Interval sums up the calls that returned during a part of a run.
type Interval struct {
	Length   time.Duration
	Answered int
	Failed   int
	// Longest is the longest single call, answered or not.
	Longest time.Duration
}

// Rate returns the answered calls per second.
func (i Interval) Rate() float64 { return float64(i.Answered) / max(i.Length, 1).Seconds() }

func (i *Interval) add(other Interval) {
	i.Length += other.Length
	i.Answered += other.Answered
	i.Failed += other.Failed
	i.Longest = max(i.Longest, other.Longest)
}

// A meter gathers what all callers saw.
type meter struct {
	step time.Duration // the length of the timeline's intervals

	mu        sync.Mutex
	latencies *hdrhistogram.Histogram // in nanoseconds
	// timeline has the run's intervals, and then one for the calls that return after its end.
	timeline               []Interval
	unknown, wrong         int
	firstError, firstWrong error
}

func newMeter(duration time.Duration) *meter {
	const shortestStep, maxSteps = 100 * time.Millisecond, 100_000
	steps := min(max(duration/shortestStep, 1), maxSteps)
	m := &meter{
		step:      (duration + steps - 1) / steps,
		latencies: hdrhistogram.New(1, int64(maxLatency), 3),
		timeline:  make([]Interval, steps+1),
	}
	for i := range steps {
		m.timeline[i].Length = m.step
	}
	return m
}

func (m *meter) index(at time.Duration) int { return min(int(at/m.step), len(m.timeline)-1) }

// recent sums up about a second, short of the latest interval, which callers have yet to hand in.
func (m *meter) recent(now time.Duration) Interval {
	m.mu.Lock()
	defer m.mu.Unlock()
	var sum Interval
	for i := m.index(now) - 2; i >= 0 && sum.Length < time.Second; i-- {
		sum.add(m.timeline[i])
	}
	return sum
}

func (m *meter) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.firstError == nil {
		m.firstError = err
	}
	switch {
	case unknown(err):
		m.unknown++
	case errors.Is(err, ErrWrong):
		if m.wrong++; m.firstWrong == nil {
			m.firstWrong = err
		}
	}
}

// A tally holds one caller's latest calls, all of one interval, until it hands them to the meter.
// A histogram for each of hundreds of callers would not fit in the processor's cache.
type tally struct {
	meter     *meter
	index     int
	until     time.Duration
	sum       Interval
	latencies [64]time.Duration
}

func (m *meter) newTally() *tally { return &tally{meter: m} }

// add notes a call that was due, made and returned at these times.
func (t *tally) add(due, called, returned time.Duration, err error) {
	if returned >= t.until || t.sum.Answered == len(t.latencies) {
		t.flush()
		t.index = t.meter.index(returned)
		t.until = time.Duration(t.index+1) * t.meter.step
	}
	t.sum.Longest = max(t.sum.Longest, returned-called)
	if err != nil {
		t.sum.Failed++
		t.meter.fail(err)
		return
	}
	t.latencies[t.sum.Answered] = returned - due
	t.sum.Answered++
}

func (t *tally) flush() {
	m := t.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, latency := range t.latencies[:t.sum.Answered] {
		_ = m.latencies.RecordValue(int64(min(latency, maxLatency))) // fails only out of range
	}
	m.timeline[t.index].add(t.sum)
	t.sum = Interval{}
}
