package node

import (
	"testing"
	"time"
)

func TestLargeWritesInFlightFollowTheDistanceToBackups(t *testing.T) {
	var g bulkGate
	g.passed = true
	drained := g.shut(1 << 20)
	if drained == nil {
		t.Fatal("a megabyte in flight to near backups did not stop the reader")
	}
	g.heard(20*time.Millisecond, false)
	g.heard(50*time.Microsecond, false) // a near backup does not hide a far one
	g.reopen(1 << 20)
	select {
	case <-drained:
	default:
		t.Fatal("a megabyte in flight is too little for a round trip of 20 ms")
	}
	for range 100 {
		g.heard(50*time.Microsecond, false)
	}
	if g.hasRoom(128 << 10) {
		t.Error("a far backup that has gone still counts")
	}
}
