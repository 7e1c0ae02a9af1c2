package transport

import "sync/atomic"

// A budget bounds one kind of memory across all the links of an endpoint. The more a link holds,
// the sooner it is refused, so that a few greedy ones never shut out the rest.
type budget struct {
	used  atomic.Int64
	short atomic.Bool // somebody was refused since the last patrol
}

// admits reports whether a link may come to hold so many bytes, if links with a lot of them may
// take limit together. Modest links have a reserve beyond that, and the smallest always pass.
func (b *budget) admits(holding, limit int64) bool {
	if holding <= freeBytes {
		return true
	}
	if holding <= modestBytes {
		limit += modestReserve
	}
	if b.used.Load() < limit {
		return true
	}
	b.short.Store(true)
	return false
}

// A flow is the progress of one stream, as the patrol sees it.
type flow struct {
	moved   atomic.Uint32 // bytes; a whole frame read, or a buffer written, counts as leastProgress
	pending atomic.Bool   // a reader is inside a frame and waits for the network

	// Only the patrol touches these.
	seen  uint32
	stuck int
}

// stuckFor returns for how many patrols in a row the stream had work and did none.
func (f *flow) stuckFor(hasWork bool) int {
	if moved := f.moved.Load(); moved-f.seen >= leastProgress || !hasWork {
		f.seen, f.stuck = moved, 0
	} else {
		f.stuck++
	}
	return f.stuck
}

// patrol closes the links that hold memory and make no progress. Like the watchdog it counts its
// own rounds, so a pause of this process is held against nobody.
func (e *Endpoint) patrol() {
	short := e.receiving.short.Swap(false)
	short = e.replying.short.Swap(false) || short
	if short {
		e.warnings.Warn().Int64("receiving_bytes", e.receiving.used.Load()).Int64("replying_bytes", e.replying.used.Load()).
			Msg("refusing calls: the bytes in flight are at their limit")
	}
	reclaim := e.receiving.used.Load() > MaxReceiving/4
	e.mu.RLock()
	defer e.mu.RUnlock()
	for l := range e.links {
		if l.state() != up {
			continue
		}
		stuck, cause := l.patrol(reclaim)
		if short && stuck >= shortPatience || l.client() && stuck >= clientPatience {
			e.warnings.Warn().Stringer("peer", l.Peer()).Err(cause).Msg("closing a link that makes no progress")
			l.fail(cause)
		}
	}
}

// patrol returns how long the link's worst stream has been stuck, and in what. With reclaim, its
// readers give up the room that they do not need just now.
func (l *Link) patrol(reclaim bool) (stuck int, cause error) {
	for i := range l.readers {
		r := l.readers[i].Load()
		if r == nil {
			continue
		}
		if n := r.flow.stuckFor(r.flow.pending.Load()); n > stuck {
			stuck, cause = n, errHalfFrame
		}
		if reclaim {
			r.interrupt()
		}
	}
	for _, q := range []*queue{&l.queues[smallReplies], &l.queues[largeReplies]} {
		if n := q.flow.stuckFor(q.size.Load() > 0); n > stuck {
			stuck, cause = n, errUnread
		}
	}
	return stuck, cause
}

// InFlight returns the bytes that the endpoint holds for requests that are arriving, and for
// replies that wait to leave.
func (e *Endpoint) InFlight() (receiving, replying int64) {
	return e.receiving.used.Load(), e.replying.used.Load()
}
