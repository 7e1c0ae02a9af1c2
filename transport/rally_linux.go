package transport

import (
	"sync/atomic"
	"time"
)

const (
	// rallyWait is the longest that a socket polls for a packet. Only a peer on the same machine, or
	// very near it, answers so soon.
	rallyWait  = 200 * time.Microsecond
	firstRally = 8    // quick exchanges in a row before the first poll
	lastRally  = 4096 // and the most, after polls that came to nothing
)

// A rally notices a lone caller that makes call after call to a peer which answers at once. Going to
// sleep and waking up take a quarter of such a round trip, so then a dialling socket polls instead.
// Any other pattern of packets ends that.
type rally struct {
	sent atomic.Uint32 // datagrams since the last that arrived

	// Only the socket's reader touches these.
	arrived time.Time
	length  int // exchanges in a row
	needed  int // beyond firstRally
}

// received notes a datagram's arrival.
func (r *rally) received(now time.Time) {
	polled, quick := r.length >= firstRally+r.needed, now.Sub(r.arrived) < rallyWait
	switch r.arrived = now; {
	case r.sent.Swap(0) == 1 && quick:
		if r.length++; polled {
			r.needed /= 2
		}
	case polled:
		r.length, r.needed = 0, min(2*r.needed+firstRally, lastRally)
	default:
		r.length = 0
	}
}

// worthPolling reports whether the next datagram is due any moment.
func (r *rally) worthPolling(now time.Time) bool {
	return r.length >= firstRally+r.needed && now.Sub(r.arrived) < rallyWait
}
