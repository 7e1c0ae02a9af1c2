package transport

import (
	"testing"
	"time"
)

func TestOnlyALoneQuickCallerIsPolledFor(t *testing.T) {
	const quick, slow = rallyWait / 2, 2 * rallyWait
	for name, c := range map[string]struct {
		exchange    func(i int) (sent uint32, took time.Duration)
		least, most int // polls in 10,000 exchanges
	}{
		"lone and quick":     {func(int) (uint32, time.Duration) { return 1, quick }, 9_990, 10_000},
		"far or occasional":  {func(int) (uint32, time.Duration) { return 1, slow }, 0, 0},
		"many callers":       {func(i int) (uint32, time.Duration) { return uint32(i % 3), quick }, 0, 0},
		"a rare slow answer": {func(i int) (uint32, time.Duration) { return 1, quick + slow*time.Duration(i%500/499) }, 9_000, 10_000},
	} {
		var r rally
		now, polls := time.Now(), 0
		for i := range 10_000 {
			if r.worthPolling(now) {
				polls++
			}
			if r.worthPolling(now.Add(rallyWait)) {
				t.Fatalf("%s: a poll has no end", name)
			}
			sent, took := c.exchange(i)
			r.sent.Add(sent)
			now = now.Add(took)
			r.received(now)
		}
		if polls < c.least || polls > c.most {
			t.Errorf("%s: %d polls, want %d to %d", name, polls, c.least, c.most)
		}
	}
}

// On a machine with no processor to spare, polling keeps the peer from answering.
func TestPollsThatDelayTheAnswerBecomeRare(t *testing.T) {
	var r rally
	now, polls := time.Now(), 0
	for range 100_000 {
		if r.worthPolling(now) {
			now, polls = now.Add(rallyWait), polls+1
		}
		r.sent.Add(1)
		now = now.Add(rallyWait / 2)
		r.received(now)
	}
	if polls == 0 || polls > 50 {
		t.Errorf("%d polls in 100,000 exchanges", polls)
	}
}
