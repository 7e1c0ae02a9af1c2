package sim

import (
	"bytes"
	"testing"
	"time"
)

func TestSeeds(t *testing.T) {
	const seeds = 200
	var total Report
	for seed := range uint64(seeds) {
		report, err := Run(seed, nil)
		if err != nil {
			t.Fatalf("%v\nNarrate it with: scripts/simulate --replay %d", err, seed)
		}
		total.Answered += report.Answered
		total.Verdicts += report.Verdicts
	}
	if total.Answered < 50*seeds || total.Verdicts < seeds/2 {
		t.Errorf("the runs did too little to prove anything: %+v", total)
	}
}

func TestSeedReplaysExactly(t *testing.T) {
	for seed := range uint64(10) {
		var first, second bytes.Buffer
		_, _ = Run(seed, &first) // TestSeeds judges the outcome
		_, _ = Run(seed, &second)
		if first.Len() == 0 || !bytes.Equal(first.Bytes(), second.Bytes()) {
			t.Errorf("seed %d ran differently the second time", seed)
		}
	}
}

func TestChurnAndIdleCostOnSmallRings(t *testing.T) {
	report, err := Churn(15, 0.4, 8*time.Second)
	if err != nil || report.Departures == 0 || report.Answered < 1000 {
		t.Errorf("churn: %+v, %v", report, err)
	}
	// Each node asks eight jurors four times a second and answers as many, and little else.
	if cost, err := IdleCost(10); err != nil || cost.Arcs != 48 || cost.Messages < 64 || cost.Messages > 80 {
		t.Errorf("idle: %+v, %v", cost, err)
	}
}
