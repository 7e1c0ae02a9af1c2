package node_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

// A placed key has holders, and the epoch in which its primary last changed its record.
type placed struct {
	holders []int
	epoch   string
}

func placement(t *testing.T, r *nodetest.Ring) (keys [storedKeys]placed) {
	t.Helper()
	r.Settle()
	statuses := map[int]dht.Status{}
	for _, i := range r.Running() {
		statuses[i] = status(t, r, i)
	}
	for i := range keys {
		keys[i].holders = r.Holders(stored(i))
		slices.Sort(keys[i].holders[1:])
		for _, arc := range statuses[keys[i].holders[0]].Arcs {
			if arc.Contains(ring.HashString(stored(i))) {
				keys[i].epoch = fmt.Sprint(arc.Epoch.Counter, arc.Epoch.Ballot.Number)
			}
		}
	}
	return keys
}

func TestJoinAndLeaveMoveOnlyTheArcsConcerned(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 5)
		c := r.Client()
		fill(t, c, "v")
		l := startLoad(t, c, r.Node(1).Client())
		before := placement(t, r)
		r.Add(1)
		with := placement(t, r)
		must(t, r.Node(5).Leave(t.Context()))
		after := placement(t, r)
		l.finish(c).wantNoErrors()
		wantFilled(t, c, "v")

		moved := 0
		for i := range storedKeys {
			concerned := slices.Contains(with[i].holders, 5)
			if concerned {
				moved++
			}
			others := slices.DeleteFunc(slices.Clone(with[i].holders), func(h int) bool { return h == 5 })
			switch {
			case !slices.Equal(before[i].holders, after[i].holders),
				slices.ContainsFunc(others, func(h int) bool { return !slices.Contains(before[i].holders, h) }),
				!concerned && before[i].epoch != with[i].epoch: // the leave merges arcs, under new epochs
				t.Errorf("%s went from %v to %v to %v", stored(i), before[i], with[i], after[i])
			}
		}
		if moved == 0 {
			t.Error("the newcomer got no keys")
		}
	})
}

func TestStoppedInTurnDownToOne(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 5)
		c := r.Client()
		fill(t, c, "v")
		l := startLoad(t, c, r.Node(4).Client())
		for i := range 4 {
			began := time.Now()
			if r.Stop(i); time.Since(began) > 5*node.DefaultLease {
				t.Fatalf("node %d waited %v, as if for one that had left before it", i, time.Since(began))
			}
		}
		l.finish(c).wantNoErrors()
		wantFilled(t, c, "v")
		wantCopies(t, r, storedKeys+l.present(c))
	})
}

func TestLastNodeRefusesToLeaveAndServesOn(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 1)
		fill(t, r.Client(), "v")
		wantError(t, r.Node(0).Leave(t.Context()), node.ErrLastNode)
		wantFilled(t, r.Node(0).Client(), "v")
		r.Add(1)
		must(t, r.Node(0).Leave(t.Context()))
		wantError(t, r.Node(0).Leave(t.Context()), dht.ErrClosed)
		must(t, r.Node(0).Close(t.Context()))
		wantFilled(t, r.Dial(dht.Config{}), "v")
	})
}

func TestAllLeavingAtOnceLosesNothing(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3)
		fill(t, r.Client(), "v")
		var all sync.WaitGroup
		for i := range 3 {
			all.Go(func() {
				if err := r.Node(i).Leave(t.Context()); err != nil {
					t.Logf("node %d stays: %v", i, err)
				}
			})
		}
		all.Wait()
		if len(r.Running()) == 0 {
			t.Fatal("every node left")
		}
		wantFilled(t, r.Client(), "v")
		wantCopies(t, r, len(r.Running())*storedKeys)
	})
}

func TestLeaveThatRunsOutOfTimeServesOn(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3)
		l := startLoad(t, r.Client(), r.Node(0).Client())
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		wantError(t, r.Node(0).Leave(ctx), context.DeadlineExceeded)
		r.Settle()
		l.finish(r.Node(0).Client()).wantNoErrors()
	})
}

func TestLeaveThatRunsOutOfTimeDoesNotSpoilClose(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 2, replicas(1))
		fill(t, r.Client(), "v")
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		left := make(chan error)
		go func() { left <- r.Node(0).Leave(ctx) }()
		closeErr := r.Node(0).Close(t.Context())
		wantError(t, <-left, context.DeadlineExceeded)
		must(t, closeErr)
		wantFilled(t, r.Client(), "v")
	})
}

func TestAllClosedAtOnceStopWithinFiveSeconds(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 5)
		fill(t, r.Client(), "v")
		began := time.Now()
		r.Stop(r.Running()...)
		if took := time.Since(began); took > 5*time.Second || len(r.Running()) > 0 {
			t.Fatalf("after %v, nodes %v still run", took, r.Running())
		}
	})
}

func TestKillInterruptsClose(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3)
		r.Partition(0)
		closed := make(chan error)
		go func() { closed <- r.Node(0).Close(t.Context()) }()
		time.Sleep(100 * time.Millisecond)
		began := time.Now()
		r.Kill(0)
		if err := <-closed; time.Since(began) > 0 {
			t.Fatalf("Close returned %v, %v after the kill", err, time.Since(began))
		}
	})
}

func TestTwoToTwentyAndBack(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 2, func(_ int, cfg *node.Config) { cfg.Positions = 4 })
		c := r.Client()
		fill(t, c, "v")
		l := startLoad(t, c, r.Node(1).Client())
		r.Add(18)
		r.Settle()
		wantFilled(t, c, "v")
		r.Stop(r.Running()[2:]...)
		l.finish(c).wantNoErrors()
		wantFilled(t, c, "v")
		wantCopies(t, r, 2*(storedKeys+l.present(c)))
	})
}

// F13: each node is replaced in turn, the next as soon as the last one's Start has returned.
func TestF13RollingRestart(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{2, 4} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r := start(t, nodes)
				c := r.Client()
				fill(t, c, "v")
				l := startLoad(t, c)
				for i := range nodes {
					r.Stop(i)
					r.Restart(i)
				}
				l.finish(c).wantNoErrors()
				wantFilled(t, c, "v")
			})
		})
	}
}

// F14: keys are written without a pause while their only copies move to newcomers and on again.
func TestF14WritesDuringMoveAreKept(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 1, replicas(1))
		r.Net().SetDelay(5 * time.Millisecond)
		c := r.Client()
		moving, moved := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		defer writers.Wait()
		defer moved()
		var written [8]int
		for w := range written {
			writers.Go(func() {
				for ; moving.Err() == nil; written[w]++ {
					if _, err := c.Put(t.Context(), fmt.Sprint(w, "-", written[w]), nil, dht.IfAbsent()); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		r.Add(2)
		r.Settle()
		r.Stop(0)
		moved()
		writers.Wait()
		total := 0
		for w, n := range written {
			for i := range n {
				wantValue(t, c, fmt.Sprint(w, "-", i), "")
			}
			total += n
		}
		wantCopies(t, r, total)
	})
}

// F21: the arc across zero, and a point on which two nodes stand, have copies on distinct nodes,
// and every node names the same ones.
func TestF21WrappingArcAndSharedPoint(t *testing.T) {
	virtual(t, func(t *testing.T) {
		const quarter = 1 << 62
		points := [][]ring.Point{{quarter, quarter + 1, 3 * quarter}, {quarter, 2 * quarter}, {2 * quarter}, {quarter + 2}}
		r := start(t, 4, func(i int, cfg *node.Config) { cfg.Points = points[i] })
		fill(t, r.Client(), "v")
		wantCopies(t, r, 3*storedKeys)
		var positions []ring.Position
		for i := range points {
			for _, p := range points[i] {
				positions = append(positions, ring.Position{Point: p, Node: uint64(r.Node(i).ID())})
			}
		}
		for k := range 16 {
			var want []string
			for _, p := range ring.New(positions).Wanted(ring.HashString(stored(k)), 3) {
				want = append(want, addr(slices.IndexFunc(r.Running(), func(i int) bool { return uint64(r.Node(i).ID()) == p.Node })))
			}
			for i := range points {
				loc, err := r.Node(i).Client().Lookup(t.Context(), stored(k))
				must(t, err)
				if loc.Primary != want[0] || !slices.Equal(slices.Sorted(slices.Values(loc.Holders)), slices.Sorted(slices.Values(want))) {
					t.Fatalf("node %d puts point %s on %v, want %v", i, loc.Point, loc.Holders, want)
				}
			}
		}
	})
}
