package dht

import (
	"testing"
	"time"
)

func TestOnlyABusyNodeIsGivenLongPauses(t *testing.T) {
	s := &search{round: 30} // as late in a failover
	if pause := s.pause(); pause != maxBackoff {
		t.Errorf("a search for a primary pauses for %v", pause)
	}
	s.overloaded = true
	if pause := s.pause(); pause > leastBusyBackoff {
		t.Errorf("the first refusal brings a pause of %v", pause)
	}
	tries := 0
	for spent := time.Duration(0); spent < DefaultTimeout; spent += s.pause() {
		tries++
	}
	if tries < 10 || tries > 20 {
		t.Errorf("a busy node is asked %d times within the timeout", tries)
	}
}
