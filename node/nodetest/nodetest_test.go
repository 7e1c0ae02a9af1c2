package nodetest_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestNodesKeepTheirNumbers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := nodetest.Start(t, 3)
		old := r.Node(1)
		r.Stop(1)
		r.Add(1)
		if running := r.Running(); !slices.Equal(running, []int{0, 2, 3}) {
			t.Fatalf("nodes %v run", running)
		}
		r.Restart(1)
		if n := r.Node(1); n.Addr() != old.Addr() || n.ID() == old.ID() || len(r.Seeds()) != 4 {
			t.Fatalf("%v at %s came back as %v at %s", old.ID(), old.Addr(), n.ID(), n.Addr())
		}
	})
}

func TestDisksOutlastTheirNodes(t *testing.T) {
	for name, opts := range map[string][]nodetest.Option{"in memory": {nodetest.Disks()}, "UDP": {nodetest.Disks(), nodetest.UDP()}} {
		t.Run(name, func(t *testing.T) {
			r := nodetest.Start(t, 1, opts...)
			old := r.Node(0)
			if _, err := old.Client().Put(t.Context(), "k", []byte("v")); err != nil {
				t.Fatal(err)
			}
			r.PowerCut(0)
			r.Restart(0)
			n := r.Node(0)
			if item, err := n.Client().Get(t.Context(), "k"); err != nil || string(item.Value) != "v" {
				t.Errorf("got %q, %v", item.Value, err)
			}
			if n.Addr() != old.Addr() || n.ID() != old.ID() {
				t.Errorf("%v at %s came back as %v at %s", old.ID(), old.Addr(), n.ID(), n.Addr())
			}
		})
	}
}

func TestFaultsTouchOnlyWhomTheyName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := nodetest.Start(t, 3)
		client := r.Dial(dht.Config{Seeds: r.Seeds()[:1]})
		wantReach := func(c *dht.Client, want int) {
			t.Helper()
			time.Sleep(3 * time.Second) // so that a fault has been noticed, or its end
			if survey, err := c.Ring(t.Context()); err != nil || len(survey.Nodes) != want {
				t.Fatalf("a survey reached %d nodes, %v; want %d", len(survey.Nodes), err, want)
			}
		}
		r.Cut(nodetest.Clients, 2)
		wantReach(client, 2)
		wantReach(r.Node(0).Client(), 3)
		r.Heal()
		r.Partition(2)
		wantReach(r.Node(0).Client(), 2)
		wantReach(r.Node(2).Client(), 1)
		r.Heal()
		r.Pause(1)
		wantReach(client, 2)
		r.Resume(1)
		wantReach(client, 3)
	})
}

func TestUDPRingTakesAnOrdinaryClient(t *testing.T) {
	r := nodetest.Start(t, 2, nodetest.UDP())
	c, err := dht.Dial(t.Context(), dht.Config{Seeds: r.Seeds(), Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Put(t.Context(), "k", nil); err != nil {
		t.Error(err)
	}
	if err := c.Close(); err != nil {
		t.Error(err)
	}
}
