package node

import "time"

// All writes to a backup share one ordered stream, so a small one waits for the large ones ahead of
// it, unless those are staged. A reader that has brought large writes therefore takes no more until few
// bytes are in flight up to the last of them: just enough to keep the backups busy. Later writes do not
// count, or they could hold it up for good. Small requests have a reader of their own, and the large
// ones wait in their clients.
const (
	leastInFlight  = 32 << 10
	bytesPerSecond = 200 << 20 // more, for the time that an acknowledgement takes at best
	syncTime       = 2 * time.Millisecond
	// maxBulkWait keeps the reader going while writes wait for a failed backup.
	maxBulkWait = 50 * time.Millisecond
)

// A bulkGate is guarded by the engine's lock. It goes by running totals of the bytes of writes:
// those ordered, and those ended.
type bulkGate struct {
	durable   bool
	passed    bool          // the current event has brought a large write
	roundTrip time.Duration // to the farthest backup of late
	waiting   []bulkReader  // in the order of their writes
}

type bulkReader struct {
	ordered int64 // at the end of its event
	drained chan struct{}
}

func (g *bulkGate) hasRoom(inFlight int64) bool {
	delay := g.roundTrip
	if g.durable {
		delay += syncTime
	}
	return inFlight <= leastInFlight+int64(delay.Seconds()*bytesPerSecond)
}

// heard notes the round trip to a node that has sent something while a reader waits.
func (g *bulkGate) heard(roundTrip time.Duration) {
	g.roundTrip = max(min(roundTrip, maxBulkWait), g.roundTrip-g.roundTrip/8)
}

// shut ends an event. It returns what the event's reader must wait for, if anything.
func (g *bulkGate) shut(ordered, ended int64) <-chan struct{} {
	passed := g.passed
	if g.passed = false; !passed || g.hasRoom(ordered-ended) {
		return nil
	}
	if n := len(g.waiting); n == 0 || g.waiting[n-1].ordered < ordered {
		g.waiting = append(g.waiting, bulkReader{ordered, make(chan struct{})})
	}
	return g.waiting[len(g.waiting)-1].drained
}

// reopen lets the readers go on for which there is room.
func (g *bulkGate) reopen(ended int64) {
	for len(g.waiting) > 0 && g.hasRoom(g.waiting[0].ordered-ended) {
		close(g.waiting[0].drained)
		g.waiting = g.waiting[1:]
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
