package node

import "time"

// All writes to a backup share one ordered stream, so a small one waits for the large ones ahead of
// it. A reader that has brought large writes therefore takes no more until few bytes are in flight:
// just enough to keep the backups busy. Small requests have a reader of their own, and the large
// ones wait in their clients.
const (
	leastInFlight  = 96 << 10
	bytesPerSecond = 200 << 20 // more, for the time that an acknowledgement takes at best
	syncTime       = 2 * time.Millisecond
	// maxBulkWait keeps the reader going while writes wait for a failed backup.
	maxBulkWait = 50 * time.Millisecond
)

// A bulkGate is guarded by the engine's lock.
type bulkGate struct {
	passed  bool          // the current event has brought a large request
	drained chan struct{} // nil unless a reader waits
	delay   time.Duration // of the farthest backup of late
}

func (g *bulkGate) hasRoom(inFlight int) bool {
	return inFlight <= leastInFlight+int(g.delay.Seconds()*bytesPerSecond)
}

// heard notes the round trip to a node that has sent something while a reader waits.
func (g *bulkGate) heard(roundTrip time.Duration, durable bool) {
	if durable {
		roundTrip += syncTime
	}
	g.delay = max(min(roundTrip, maxBulkWait), g.delay-g.delay/8)
}

// shut ends an event. It returns what the event's reader must wait for, if anything.
func (g *bulkGate) shut(inFlight int) <-chan struct{} {
	passed := g.passed
	if g.passed = false; !passed || g.hasRoom(inFlight) {
		return nil
	}
	if g.drained == nil {
		g.drained = make(chan struct{})
	}
	return g.drained
}

// reopen lets the readers go on if there is room.
func (g *bulkGate) reopen(inFlight int) {
	if g.drained != nil && g.hasRoom(inFlight) {
		close(g.drained)
		g.drained = nil
	}
}

func awaitDrained(drained <-chan struct{}) {
	if drained == nil {
		return
	}
	patience := time.NewTimer(maxBulkWait)
	defer patience.Stop()
	select {
	case <-drained:
	case <-patience.C:
	}
}
