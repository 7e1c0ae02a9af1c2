package node_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func awaitReady(t *testing.T, n *node.Node, limit time.Duration) {
	t.Helper()
	for deadline := time.Now().Add(limit); n.Ready() != nil; time.Sleep(time.Millisecond + limit/2000) {
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", limit, n.Ready())
		}
	}
}

var starters = map[string]func(*testing.T, int, ...func(int, *node.Config)) *nodetest.Ring{"in memory": start, "on disk": startDurable}

// F13: each node is restarted as soon as the last one is ready, under load.
func TestF13RollingRestartThatWaitsOnlyForReady(t *testing.T) {
	t.Parallel()
	for name, start := range starters {
		for _, nodes := range []int{2, 4} {
			t.Run(fmt.Sprint(nodes, " ", name), func(t *testing.T) {
				virtual(t, func(t *testing.T) {
					r := start(t, nodes, fewPositions)
					c := r.Client()
					fill(t, c, "v")
					l := startLoad(t, c)
					for i := range nodes {
						r.Stop(i)
						wantError(t, r.Node(i).Ready(), node.ErrNotReady, "stopping")
						r.Restart(i)
						awaitReady(t, r.Node(i), 10*time.Second)
					}
					l.finish(c).wantNoErrors()
					wantFilled(t, c, "v")
				})
			})
		}
	}
}

// A clean stop looks after its own copies. Ready must hold for an operator who kills instead, on a
// ring with no copy to spare.
func TestReadyNodeHasItsCopies(t *testing.T) {
	t.Parallel()
	for name, start := range starters {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r := start(t, 4, fewPositions, replicas(2))
				r.Net().SetDelay(5 * time.Millisecond)
				fill(t, r.Client(), "v")
				for i := range 4 {
					r.Kill(i)
					r.Restart(i)
					awaitReady(t, r.Node(i), 20*time.Second)
				}
				wantFilled(t, r.Client(), "v")
			})
		})
	}
}

func TestReadinessOutlastsOtherNodes(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 5, fewPositions)
		fill(t, r.Client(), "v")
		time.Sleep(time.Second) // and nobody has asked yet
		r.Kill(0, 1)
		for end := time.Now().Add(6 * time.Second); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
			for _, i := range r.Running() {
				must(t, r.Node(i).Ready())
			}
		}
		r.Restart(0) // while the other stays down
		awaitReady(t, r.Node(0), 10*time.Second)
	})
}

func TestNodeThatIsCutOffIsNotReady(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3, fewPositions)
		must(t, r.Node(0).Ready())
		r.Partition(0)
		time.Sleep(2 * time.Second)
		wantError(t, r.Node(0).Ready(), node.ErrNotReady, "no lease")
		r.Heal()
		awaitReady(t, r.Node(0), 20*time.Second)
	})
}

func TestNodeThatReturnsBeforeItsRingIsNotReady(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 2, fewPositions)
		fill(t, r.Client(), "v")
		r.Stop(0)
		r.Stop(1)
		r.Restart(0)
		time.Sleep(20 * time.Second)
		wantError(t, r.Node(0).Ready(), node.ErrNotReady, "catching up")
		r.Restart(1)
		awaitReady(t, r.Node(0), 20*time.Second)
	})
}

func TestArcsThatAreLostDoNotKeepANewcomerUnready(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3, replicas(1), func(i int, cfg *node.Config) {
			cfg.Points = [][]ring.Point{{1 << 60}, {5 << 60}, {9 << 60}, {3 << 60, 7 << 60}}[i]
		})
		r.Kill(1)
		r.Add(1)
		time.Sleep(3 * time.Second)
		wantError(t, r.Node(3).Ready(), node.ErrNotReady, "catching up")
		awaitReady(t, r.Node(3), 30*time.Second)
	})
}
