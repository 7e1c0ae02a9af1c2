package node

import (
	"testing"
	"time"
)

func TestLargeWritesInFlightFollowTheDistanceToBackups(t *testing.T) {
	var g bulkGate
	g.passed = true
	drained := g.shut(1<<20, 0)
	if drained == nil {
		t.Fatal("a megabyte in flight to near backups did not stop the reader")
	}
	g.heard(20 * time.Millisecond)
	g.heard(50 * time.Microsecond) // a near backup does not hide a far one
	g.reopen(0)
	select {
	case <-drained:
	default:
		t.Fatal("a megabyte in flight is too little for a round trip of 20 ms")
	}
	for range 100 {
		g.heard(50 * time.Microsecond)
	}
	if g.hasRoom(128 << 10) {
		t.Error("a far backup that has gone still counts")
	}
}

func TestLaterWritesDoNotHoldUpAReaderOfLargeOnes(t *testing.T) {
	var g bulkGate
	shut := func(ordered int64) <-chan struct{} {
		g.passed = true
		return g.shut(ordered, 0)
	}
	first, second := shut(1<<20), shut(9<<20)
	g.reopen(1 << 20)
	select {
	case <-first:
	default:
		t.Error("a reader waits although its writes have ended")
	}
	select {
	case <-second:
		t.Error("a reader goes on with 8 MiB in flight")
	default:
	}
}
