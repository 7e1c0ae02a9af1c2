package node

import "time"

// All writes to a backup share one ordered stream, so a small one waits for the large ones ahead of
// it. A reader that has brought large writes therefore takes no more until few bytes are in flight.
// Small requests have a reader of their own, and the large ones wait in their clients.
const (
	bulkInFlight = 512 << 10
	// maxBulkWait keeps the reader going while writes wait for a failed backup.
	maxBulkWait = 50 * time.Millisecond
)

// A bulkGate is guarded by the engine's lock.
type bulkGate struct {
	passed  bool          // the current event has brought a large request
	drained chan struct{} // nil unless a reader waits
}

// shut ends an event. It returns what the event's reader must wait for, if anything.
func (g *bulkGate) shut(inFlight int) <-chan struct{} {
	passed := g.passed
	if g.passed = false; !passed || inFlight <= bulkInFlight {
		return nil
	}
	if g.drained == nil {
		g.drained = make(chan struct{})
	}
	return g.drained
}

// reopen lets the readers go on if there is room.
func (g *bulkGate) reopen(inFlight int) {
	if g.drained != nil && inFlight <= bulkInFlight {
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
