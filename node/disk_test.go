package node_test

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/internal/disk"
	"github.com/ringlet-dht/ringlet/node/internal/disk/memfs"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

var diskFaults = map[string]struct {
	set   func(fs *memfs.FS, on bool)
	cause error
}{
	"full":        {(*memfs.FS).SetFull, syscall.ENOSPC},
	"failed sync": {(*memfs.FS).FailSyncs, syscall.EIO},
	"stuck": {func(fs *memfs.FS, on bool) {
		fs.SetSyncDelay(map[bool]time.Duration{true: time.Hour}[on])
	}, disk.ErrStuck},
}

func awaitDone(t *testing.T, n *node.Node) {
	t.Helper()
	select {
	case <-n.Done():
	case <-time.After(disk.StuckAfter + 2*time.Second):
		t.Fatal("the node did not stop")
	}
}

func TestSlowDiskCostsNoLeaseAndNoVerdict(t *testing.T) {
	virtual(t, func(t *testing.T) {
		const syncTime = 1500 * time.Millisecond
		r := startDurable(t, 3, fewPositions)
		c := r.Dial(dht.Config{Timeout: time.Minute})
		var before [3]dht.Status
		for i := range before {
			before[i] = status(t, r, i)
		}
		r.Disk(1).SetSyncDelay(syncTime)
		defer r.Disk(1).SetSyncDelay(0)
		written := make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < 6 && err == nil; i++ {
				began := time.Now()
				if _, err = c.Put(t.Context(), stored(i), nil); err == nil && time.Since(began) < syncTime {
					err = fmt.Errorf("a write was acknowledged in %v, before its sync", time.Since(began))
				}
			}
			written <- err
		}()
		await(t, time.Minute, "the writes", func() bool {
			for i := range before {
				if s := status(t, r, i); !s.Standing.Held || s.Incarnation != before[i].Incarnation {
					t.Fatalf("node %d is in incarnation %d, with lease %+v", i, s.Incarnation, s.Standing)
				}
			}
			return len(written) > 0
		})
		must(t, <-written)
	})
}

func TestDiskThatSticksWhileAPositionMovesStillStopsItsNode(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 1, fewPositions)
		r.Disk(0).SetSyncDelay(time.Hour)
		defer r.Disk(0).SetSyncDelay(0)
		moved := make(chan error, 1)
		go func() { moved <- call(t, r, 0, &protocol.Shift{From: 0, To: 1}) }()
		time.Sleep(time.Second)
		if len(moved) > 0 {
			t.Fatalf("the move did not wait for the disk: %v", <-moved)
		}
		wantError(t, errOf(r.Node(0).Client().Put(t.Context(), "k", nil)), dht.ErrUnknownOutcome)
		awaitDone(t, r.Node(0))
		wantError(t, r.Node(0).Err(), disk.ErrStuck)
	})
}

func TestFailedDiskStopsItsNodeAndRingCarriesOn(t *testing.T) {
	t.Parallel()
	for name, fault := range diskFaults {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r := startDurable(t, 3, fewPositions)
				c := r.Dial(dht.Config{Timeout: time.Minute})
				fill(t, c, "old")
				l := startLoad(t, c)
				fault.set(r.Disk(1), true)
				defer fault.set(r.Disk(1), false)
				awaitDone(t, r.Node(1))
				wantError(t, r.Node(1).Err(), fault.cause, nodetest.DataDir)
				wantFilled(t, c, "old")
				fill(t, c, "new")

				r.PowerCut(1)
				fault.set(r.Disk(1), false)
				r.Restart(1)
				l.finish(c)
				wantFilled(t, r.Node(1).Client(), "new")
				wantCopies(t, r, 3*(storedKeys+l.present(c)))
			})
		})
	}
}

func TestFailedDiskNeverAcknowledges(t *testing.T) {
	t.Parallel()
	for name, fault := range diskFaults {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r := startDurable(t, 1, fewPositions)
				c := r.Client()
				put(t, c, "k", "kept")
				fault.set(r.Disk(0), true)
				defer fault.set(r.Disk(0), false)
				wantError(t, errOf(c.Put(t.Context(), "other", nil)), dht.ErrUnknownOutcome)
				awaitDone(t, r.Node(0))
				wantError(t, r.Node(0).Close(t.Context()), fault.cause)

				r.PowerCut(0)
				fault.set(r.Disk(0), false)
				r.Restart(0)
				wantValue(t, c, "k", "kept")
			})
		})
	}
}

func TestStoppingWhileTheDiskFails(t *testing.T) {
	t.Parallel()
	for name, fault := range diskFaults {
		for _, how := range []string{"Close", "Leave"} {
			t.Run(how+", "+name, func(t *testing.T) {
				virtual(t, func(t *testing.T) {
					r := startDurable(t, 3, fewPositions)
					c, n := r.Node(0).Client(), r.Node(1)
					fill(t, c, "v")
					stop := map[string]func() error{
						"Close": func() error { return n.Close(t.Context()) },
						"Leave": func() error { return n.Leave(t.Context()) },
					}[how]
					defer fault.set(r.Disk(1), false)
					failing := r.Disk(1)
					time.AfterFunc(time.Millisecond, func() { fault.set(failing, true) })
					err := stop()
					awaitDone(t, n)
					if err == nil || !errors.Is(errors.Join(err, n.Err()), fault.cause) {
						t.Fatalf("%s returned %v, and Err %v", how, err, n.Err())
					}
					wantFilled(t, c, "v")

					r.PowerCut(1)
					fault.set(r.Disk(1), false)
					r.Restart(1)
					if r.Node(1).ID() != n.ID() {
						t.Fatal("the node lost its files")
					}
					wantCopies(t, r, 3*storedKeys)
				})
			})
		}
	}
}

func TestLeaveEmptiesTheDirectory(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 3, fewPositions)
		fill(t, r.Client(), "v")
		must(t, r.Node(1).Leave(t.Context()))
		must(t, r.Dial(dht.Config{Seeds: []string{addr(2)}}).Leave(t.Context()))
		awaitDone(t, r.Node(2))
		for _, i := range []int{1, 2} {
			wantEmpty(t, r, i)
		}
		wantError(t, r.Node(0).Leave(t.Context()), node.ErrLastNode)
		r.PowerCut(0)
		r.Restart(0)
		r.Restart(1)
		wantFilled(t, r.Node(1).Client(), "v")
	})
}

func wantEmpty(t *testing.T, r *nodetest.Ring, i int) {
	t.Helper()
	for name := range readFiles(t, r.Disk(i), nodetest.DataDir) {
		if name != "ringlet.manifest" {
			t.Errorf("node %d has left, but still has %s", i, name)
		}
	}
}

// Whichever of Leave and Close comes first decides what becomes of the files.
func TestLeaveAndCloseTogether(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 4, fewPositions)
		fill(t, r.Client(), "v")
		first := make(chan error)

		n := r.Node(3)
		go func() { first <- n.Close(t.Context()) }()
		time.Sleep(time.Microsecond)
		wantError(t, n.Leave(t.Context()), dht.ErrClosed)
		must(t, <-first)
		r.Restart(3)
		if r.Node(3).ID() != n.ID() {
			t.Fatal("the closed node lost its files")
		}
		r.Settle()

		n = r.Node(3)
		go func() { first <- n.Leave(t.Context()) }()
		time.Sleep(time.Microsecond)
		must(t, n.Close(t.Context()))
		must(t, <-first)
		wantEmpty(t, r, 3)
		if _, copies := copiesOn(t, r, r.Running()); copies != 3*storedKeys {
			t.Fatalf("the others hold %d copies", copies)
		}
	})
}
