package core

import (
	"time"

	"github.com/ringlet-dht/ringlet/node/internal/host"
)

// A patience is the clock by which a node judges the silence of others. It falls behind whenever
// the node's own ticks come late: a node that is starved or paused has probably not read the
// answers yet, and on a crowded machine its peers are starved too. Without that, the probes and
// repairs that overload sets off would add to the overload. Leases never use this clock.
type patience struct {
	real   host.Clock
	period time.Duration
	due    time.Duration // of the next tick, by the real clock
	lag    time.Duration
	last   time.Duration
}

// lateness returns how overdue the tick is, beyond what a busy but healthy node sees.
func (p *patience) lateness(now time.Duration) time.Duration { return max(now-p.due-p.period/50, 0) }

// Now implements host.Clock.
func (p *patience) Now() host.Time {
	now := p.real.Now()
	p.last = max(p.last, now.Mono-p.lateness(now.Mono)-p.lag)
	return host.Time{Mono: p.last, Wall: now.Wall}
}

// ticked stops the clock for the time that was lost and then, since an answer is delayed at both
// ends, for twice as long again.
func (p *patience) ticked(now time.Duration) {
	late := p.lateness(now)
	p.Now()
	p.lag = min(p.lag+3*late, now-p.last+p.period/2)
}
