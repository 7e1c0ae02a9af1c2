package transport

import (
	"errors"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// The watchdog counts ticks, not time, and leaves out those that come late. So a process that was
// stopped or starved does not blame its peers.
const (
	tickInterval = 50 * time.Millisecond
	lateTick     = 3 * tickInterval

	pingTicks     = 2  // of quiet before a ping
	repingTicks   = 4  // between pings: QUIC's own repeats become too rare to notice a recovery
	silentTicks   = 6  // from a ping, or the start of a dial, to silence
	spareTicks    = 12 // of quiet before a spare link is dialled
	handoverTicks = 2  // for which a silent link may still recover once its spare is up
	doubtTicks    = 40 // of probing after somebody last asked

	// QUIC repeats a first packet after 200 and 600 ms, and ever more rarely from then on. So a
	// dial that has had no answer for this long gives way to a new one.
	knockTicks = 20
)

// A watchdog looks after the links that have calls outstanding, are dialling, or are in doubt.
// While there are none it does not tick.
type watchdog struct {
	wake chan struct{}

	mu    sync.Mutex
	links []*Link
}

// probe is the part of a link that only the watchdog's goroutine touches.
type probe struct {
	quiet      int // ticks since the peer last answered
	knocked    int // ticks for which a dial has had no answer
	doubt      int // ticks of probing left
	spare      *Link
	spareUp    int // ticks for which the spare has been up
	idleSweeps int
}

// watch makes the watchdog look at the link on its next tick.
func (l *Link) watch() {
	if l.watched.Load() || l.watched.Swap(true) {
		return
	}
	w := &l.endpoint.watchdog
	w.mu.Lock()
	w.links = append(w.links, l)
	w.mu.Unlock()
	poke(w.wake)
}

// doubt makes the watchdog find out whether the peer answers.
func (l *Link) doubt() {
	if l.state() != failed {
		l.asked.Store(true)
		l.watch()
	}
}

// hear records that the peer answered, which shows that packets pass in both directions.
func (l *Link) hear() {
	l.heard.Store(true)
	l.silent.Store(false)
}

func (e *Endpoint) runWatchdog() {
	w := &e.watchdog
	sweeps := time.NewTicker(sweepInterval)
	defer sweeps.Stop()
	var patrols <-chan time.Time // an endpoint that only dials serves nothing
	if e.listener != nil {
		ticker := time.NewTicker(patrolInterval)
		defer ticker.Stop()
		patrols = ticker.C
	}
	ticks := time.NewTimer(tickInterval)
	ticks.Stop()
	defer ticks.Stop()

	var due []*Link
	var armed time.Time
	wake := w.wake // nil while a tick is on its way
	for {
		select {
		case <-wake:
			wake, armed = nil, time.Now()
			ticks.Reset(tickInterval)
		case <-ticks.C:
			wake, due = w.wake, w.tick(due, time.Since(armed) < lateTick)
		case <-patrols:
			e.patrol()
		case <-sweeps.C:
			e.sweep()
		case <-e.ctx.Done():
			return
		}
	}
}

// tick looks at every watched link. It takes and returns an empty list, to save making one.
func (w *watchdog) tick(empty []*Link, punctual bool) []*Link {
	w.mu.Lock()
	due := w.links
	w.links = empty
	select {
	case <-w.wake: // it was for one of these links
	default:
	}
	w.mu.Unlock()
	for _, l := range due {
		l.watched.Store(false)
		if l.tick(punctual) {
			l.watch()
		}
	}
	clear(due)
	return due[:0]
}

// tick reports whether the link needs another.
func (l *Link) tick(punctual bool) bool {
	busy := l.remindCallers() > 0
	switch l.state() {
	case dialling:
		if punctual {
			l.checkDial()
		}
		return true
	case up:
		return l.checkPeer(busy || l.writing.Load() > 0, punctual)
	default:
		return busy
	}
}

func (l *Link) checkDial() {
	p := &l.probe
	if p.quiet++; p.quiet >= silentTicks {
		l.fallSilent()
	}
	if l.knocking.Load() {
		if *l.lastAddr.Load() != l.target.Addr {
			l.trySpare()
		}
		if p.knocked++; p.knocked >= knockTicks {
			l.fail(errNoAnswer)
			l.passOn()
		}
	}
}

func (l *Link) checkPeer(busy, punctual bool) bool {
	p := &l.probe
	if l.heard.Swap(false) {
		l.silent.Store(false)
		*p = probe{idleSweeps: p.idleSweeps}
		return busy || l.asked.Load()
	}
	if l.asked.Swap(false) {
		p.doubt = doubtTicks
	}
	if !busy && p.doubt == 0 {
		return false
	}
	if !punctual {
		return true
	}
	p.doubt = max(p.doubt-1, 0)
	p.quiet++
	if p.quiet%repingTicks == pingTicks && l.queues[sessionStream].size.Load() < maxSessionQueue {
		l.tell(kindPing, padding{})
	}
	if p.quiet >= pingTicks+silentTicks {
		l.fallSilent()
	}
	if p.quiet >= spareTicks {
		l.trySpare()
	}
	return true
}

func (l *Link) fallSilent() {
	l.silent.Store(true)
	l.room.notify()
}

// passOn lets the spare of a failed dial take its place.
func (l *Link) passOn() {
	e := l.endpoint
	e.mu.Lock()
	defer e.mu.Unlock()
	if spare := l.probe.spare; spare != nil && e.current(l.target) == l {
		e.setCurrent(l.target, spare)
	}
}

// trySpare dials the peer of a silent link again and again, and replaces the link if that works
// while it stays silent. A connection whose congestion window filled up during a partition sends
// nothing but QUIC's repeats, which end up a minute apart. A peer that was only paused answers on
// the old link first, and so loses nothing.
func (l *Link) trySpare() {
	e, p := l.endpoint, &l.probe
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current(l.target) != l {
		return
	}
	if p.spare != nil {
		if r, refused := errors.AsType[*refusal](p.spare.Err()); refused && r.code != codeCrowded && p.spare.target == l.target {
			l.fail(r)
			return
		}
	}
	switch {
	case p.spare == nil || !p.spare.worthKeeping():
		p.spare, p.spareUp = e.startDial(wire.Peer{ID: l.target.ID, Addr: *l.lastAddr.Load()}, false), 0
	case p.spare.state() == up:
		if p.spareUp++; p.spareUp > handoverTicks {
			e.setCurrent(l.target, p.spare)
			l.fail(errReplaced)
		}
	}
}

// padding makes a ping's packet longer than the 42 bytes that a restarted peer needs to answer
// with a stateless reset.
type padding struct{}

func (padding) Code(c *wire.Codec) {
	zeros := make([]byte, 32)
	c.Bytes(&zeros, len(zeros))
}
