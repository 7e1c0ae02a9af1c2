package node_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

// longLease makes a minute cheap to wait out.
const longLease = 3 * time.Second

func longLeases(_ int, cfg *node.Config) { cfg.Lease = longLease }

// copiesOn returns how many copies each of some nodes holds.
func copiesOn(t *testing.T, r *nodetest.Ring, nodes []int) (each []uint64, sum uint64) {
	t.Helper()
	for _, i := range nodes {
		keys := status(t, r, i).Keys
		each, sum = append(each, keys), sum+keys
	}
	return each, sum
}

func TestCopiesAreMadeAMinuteAfterCleanStopAndAtOnceAfterCrash(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 4, fewPositions, longLeases)
		fill(t, r.Client(), "v")
		others := []int{0, 1, 2}
		before, _ := copiesOn(t, r, others)
		wantNoCopiesFor := func(d time.Duration) {
			t.Helper()
			for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(d / 20) {
				if now, _ := copiesOn(t, r, others); fmt.Sprint(now) != fmt.Sprint(before) {
					t.Fatalf("with %v to go, the others hold %v copies, not %v", time.Until(end), now, before)
				}
			}
		}
		allMade := func() bool {
			_, sum := copiesOn(t, r, others)
			return sum == 3*storedKeys
		}
		if allMade() {
			t.Fatal("the node to stop holds nothing")
		}

		r.Stop(3)
		wantNoCopiesFor(5 * time.Second)
		r.Restart(3)
		wantNoCopiesFor(time.Second)
		wantCopies(t, r, 3*storedKeys)

		r.Stop(3)
		wantNoCopiesFor(55 * time.Second)
		await(t, 8*time.Second, "copies after a minute", allMade)

		r.Restart(3)
		wantCopies(t, r, 3*storedKeys)
		r.PowerCut(3)
		await(t, 3*longLease, "copies after a crash", allMade)
	})
}
