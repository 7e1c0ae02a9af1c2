package replica

import (
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/host"
)

func TestCallersThatWereHeldUpStillCount(t *testing.T) {
	const period, step = time.Second, 25 * time.Millisecond
	r := &Replica{env: host.Env{Period: period, Counters: new(protocol.Counters)}}
	r.room.Bytes, r.room.free = 100, 50
	pass := func(d time.Duration, callsATick uint64) {
		for ; d > 0; d -= step {
			r.env.Counters.Reads, r.tickedAt = r.env.Counters.Reads+callsATick, r.tickedAt+step
			r.tickPace(step)
		}
	}
	want := func(when string, called, busy bool) {
		t.Helper()
		if r.pacing() != called || r.busyWithCallers() != busy || (r.sweepQuota() < sweptPerTick) != busy {
			t.Errorf("%s: called %v, busy %v, sweeping %d", when, r.pacing(), r.busyWithCallers(), r.sweepQuota())
		}
	}
	pass(period, 0)
	want("idle", false, false)
	pass(step, 1000)
	pass(period/2, 0)
	want("in a stall", true, true)
	if r.room.free = 10; r.sweepQuota() != sweptPerTick {
		t.Error("a node that is short of memory put off deleting")
	}
	pass(period, 10)
	want("under a light load", true, false)
	r.Hurry(true)
	want("during a repair", false, false)
	r.Hurry(false)
	pass(period, 0)
	want("idle again", false, false)
}
