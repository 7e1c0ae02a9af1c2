// Package sim runs the shipped cores of whole nodes together, from a seed, under faults.
//
// Time, the network and the disks are simulated, so a seed replays a run exactly. After every event
// the world checks custody's invariants and the lease's (check.go). Callers' histories are checked
// for linearizability (callers.go). Then the faults stop, and the ring must settle (run.go).
package sim

import (
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// period is the lease period of every simulated ring.
const period = time.Second

// A world is one simulated ring and all around it.
type world struct {
	rand        *rand.Rand
	settings    protocol.Settings
	routingIdle time.Duration // zero is the default
	largeValue  int           // likewise
	trace       io.Writer     // nil unless the run is narrated

	now    time.Duration // true time, which no node sees
	agenda agenda
	steps  int
	codec  wire.Codec
	// fault is the first violation. It ends the run.
	fault error

	machines []*machine
	byID     map[wire.NodeID]*machine
	network  network
	checker  checker
	callers  callers
}

func newWorld(seed uint64, replicas int, trace io.Writer) *world {
	w := &world{
		rand:     rand.New(rand.NewPCG(seed, 0)),
		settings: protocol.Settings{RingID: 1, Replicas: replicas, Lease: period},
		trace:    trace,
		byID:     map[wire.NodeID]*machine{},
	}
	w.network = network{world: w, links: map[[2]int]*link{}, delay: time.Millisecond}
	w.checker = checker{world: w, judged: map[wire.NodeID]uint64{}}
	w.callers = newCallers(w)
	return w
}

type event struct {
	at  time.Duration
	seq int // breaks ties in the order of scheduling
	do  func()
}

type agenda struct {
	events []*event
	seq    int
}

func (a *agenda) Len() int      { return len(a.events) }
func (a *agenda) Swap(i, j int) { a.events[i], a.events[j] = a.events[j], a.events[i] }
func (a *agenda) Push(e any)    { a.events = append(a.events, e.(*event)) }

func (a *agenda) Less(i, j int) bool {
	x, y := a.events[i], a.events[j]
	return x.at < y.at || x.at == y.at && x.seq < y.seq
}

func (a *agenda) Pop() any {
	last := a.events[len(a.events)-1]
	a.events = a.events[:len(a.events)-1]
	return last
}

func (w *world) after(d time.Duration, do func()) {
	w.agenda.seq++
	heap.Push(&w.agenda, &event{w.now + max(d, 0), w.agenda.seq, do})
}

// runFor lets time pass, unless something is violated first.
func (w *world) runFor(d time.Duration) {
	w.runUntil(d, func() bool { return false })
}

// runUntil lets up to limit pass, and stops early, with true, after the event that makes done hold.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	end := w.now + limit
	for w.fault == nil && w.agenda.Len() > 0 && w.agenda.events[0].at <= end {
		e := heap.Pop(&w.agenda).(*event)
		w.now = e.at
		if e.do(); done() {
			return true
		}
	}
	w.now = end
	return false
}

func (w *world) violate(format string, args ...any) {
	if w.fault == nil {
		w.fault = fmt.Errorf("at %v: "+format, append([]any{w.now}, args...)...)
		w.say("VIOLATION %v", w.fault)
	}
}

func (w *world) say(format string, args ...any) {
	if w.trace != nil {
		_, _ = fmt.Fprintf(w.trace, "%9.4f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...)) // a trace is best effort
	}
}

// logger returns a logger that writes a node's lines into the trace.
func (w *world) logger(name string) zerolog.Logger {
	if w.trace == nil {
		return zerolog.Nop()
	}
	return zerolog.New(zerolog.ConsoleWriter{
		Out: w.trace, NoColor: true,
		FormatTimestamp: func(any) string { return fmt.Sprintf("%9.4f %s", w.now.Seconds(), name) },
	})
}

func (w *world) chance(p float64) bool { return p > 0 && w.rand.Float64() < p }

// between returns a duration from lo to hi.
func (w *world) between(lo, hi time.Duration) time.Duration {
	return lo + time.Duration(w.rand.Int64N(int64(hi-lo)+1))
}

func pick[T any](w *world, from ...T) T { return from[w.rand.IntN(len(from))] }
