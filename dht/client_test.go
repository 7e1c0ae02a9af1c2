package dht_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func TestDialRefusesBadConfigs(t *testing.T) {
	for _, cfg := range []dht.Config{
		{Seeds: []string{"127.0.0.1"}},
		{Seeds: []string{"127.0.0.1:0"}},
		{Seeds: []string{"127.0.0.1:70000"}},
		{Seeds: []string{""}},
		{Seeds: []string{"127.0.0.1:1"}, Timeout: -1},
	} {
		wantError(t, errOf(dht.Dial(t.Context(), cfg)), dht.ErrInvalid)
	}
}

func TestDialNeedsOneLiveSeed(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 1)
		var dead []string
		for port := range 30 {
			dead = append(dead, fmt.Sprint("127.0.0.99:", 7400+port))
		}
		began := time.Now()
		put(t, r.Dial(dht.Config{Seeds: append(dead, r.Seeds()...)}), "k", "v")
		if took := time.Since(began); took > 500*time.Millisecond {
			t.Errorf("dead seeds cost %v", took)
		}

		began = time.Now()
		_, err := dht.Dial(t.Context(), dht.Config{Seeds: dead[:2], Timeout: time.Second, Network: r.Network(nodetest.Clients)})
		wantError(t, err, dht.ErrUnavailable, dead[0], dead[1])
		if took := time.Since(began); took < time.Second || took > 1100*time.Millisecond {
			t.Errorf("gave up after %v, want the timeout of 1s", took)
		}
	})
}

func TestSecrets(t *testing.T) {
	virtual(t, func(t *testing.T) {
		secret := dht.NewSecret()
		r := nodetest.Start(t, 2, nodetest.Configure(func(_ int, cfg *node.Config) { cfg.Secret = secret }))
		put(t, r.Dial(dht.Config{Secret: secret}), "k", "v")
		for _, wrong := range [][]byte{nil, dht.NewSecret()} {
			_, err := dht.Dial(t.Context(), dht.Config{Seeds: r.Seeds(), Secret: wrong, Network: r.Network(nodetest.Clients)})
			wantError(t, err, dht.ErrInvalid, "secret")
			_, err = node.Start(t.Context(), node.Config{Listen: "127.0.0.3:7400", Seeds: r.Seeds(), Secret: wrong, Memory: true, Network: r.Network(2)})
			if !errors.Is(err, node.ErrConfig) {
				t.Fatalf("a node with the wrong secret got %v", err)
			}
		}
		wantValue(t, r.Node(1).Client(), "k", "v")
	})
}

func TestEveryCallFailsOnceClosed(t *testing.T) {
	bothClients(t, func(t *testing.T, r *nodetest.Ring, c *dht.Client) {
		ctx := t.Context()
		put(t, c, "k", "v")
		wantError(t, c.Close(), nil)
		for _, err := range []error{
			errOf(c.Get(ctx, "k")), errOf(c.Put(ctx, "k", nil)), c.Delete(ctx, "k"),
			errOf(c.Status(ctx)), errOf(c.Ring(ctx)), errOf(c.Lookup(ctx, "k")), c.Wait(ctx, 3),
			c.Leave(ctx), errOf(c.PlanRecovery(ctx)), c.Recover(ctx, dht.Recovery{}),
		} {
			wantError(t, err, dht.ErrClosed)
		}
		wantError(t, r.Node(1).Client().Wait(ctx, 3), nil)
		wantValue(t, r.Node(1).Client(), "k", "v")
	})
}

// A write that races with Close is either acknowledged and there, or refused and not there.
func TestCloseRacingCalls(t *testing.T) {
	bothClients(t, func(t *testing.T, r *nodetest.Ring, c *dht.Client) {
		r.Net().SetDelay(time.Millisecond)
		other := r.Node(1).Client()
		var callers sync.WaitGroup
		for caller := range 16 {
			callers.Go(func() {
				time.Sleep(time.Duration(caller) * 300 * time.Microsecond)
				var version uint64
				var err error
				key := fmt.Sprint(caller)
				for next := version; err == nil; next, err = c.Put(t.Context(), key, nil) {
					version = next
				}
				if item, _ := other.Get(t.Context(), key); !errors.Is(err, dht.ErrClosed) || item.Version != version {
					t.Errorf("after version %d came %v, and the key has version %d", version, err, item.Version)
				}
			})
		}
		time.Sleep(50 * time.Millisecond)
		if c == r.Node(0).Client() {
			r.Stop(0)
		}
		wantError(t, c.Close(), nil)
		callers.Wait()
	})
}

func TestWriteToDeadPrimaryIsUnknownAndNotRepeated(t *testing.T) {
	bothClients(t, func(t *testing.T, r *nodetest.Ring, c *dht.Client) {
		key := keyWhere(t, r, servedBy(1))
		put(t, c, key, "old")
		r.Kill(1)
		wantError(t, errOf(c.Put(t.Context(), key, []byte("new"))), dht.ErrUnknownOutcome)
		wantValue(t, c, key, "old")
	})
}

// The node that a client asks first, when it has no route, has nothing to do with the key.
func TestWriteWithoutRouteSurvivesDeadContact(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 5)
		key := keyWhere(t, r, func(holders []int) bool { return !slices.Contains(holders, 0) })
		c := r.Dial(dht.Config{Seeds: r.Seeds()[:1]})
		wantError(t, errOf(c.Status(t.Context())), nil)
		r.Kill(0)
		put(t, c, key, "v")
		if loc, err := c.Lookup(t.Context(), key); err != nil || loc.Primary != r.Node(r.Holders(key)[0]).Addr() {
			t.Fatalf("lookup = %+v, %v", loc, err)
		}
	})
}

func TestIdleClientFindsTheFewNodesLeft(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 8, nodetest.Configure(func(_ int, cfg *node.Config) { cfg.Positions = 2 }))
		c := r.Dial(dht.Config{Timeout: 2 * time.Second})
		for i := range 40 {
			put(t, c, fmt.Sprint(i), "v")
		}
		r.Stop(r.Running()[:7]...)
		for i := range 40 {
			put(t, c, fmt.Sprint(i), "w")
		}
		wantValue(t, r.Node(7).Client(), "0", "w")
	})
}

func TestClientNeverStraysToAnotherRing(t *testing.T) {
	t.Run("that took over its seed's address", func(t *testing.T) {
		virtual(t, func(t *testing.T) {
			r := nodetest.Start(t, 1)
			c := r.Client()
			put(t, c, "k", "v")
			r.Kill(0)
			r.Restart(0)
			wantError(t, errOf(c.Get(t.Context(), "k")), dht.ErrUnavailable, "dial again")
			wantError(t, errOf(c.Put(t.Context(), "k", nil)), dht.ErrUnavailable, "dial again")
			wantError(t, errOf(c.Ring(t.Context())), dht.ErrUnavailable, "different rings")
			wantError(t, errOf(r.Dial(dht.Config{}).Get(t.Context(), "k")), dht.ErrNotFound)
		})
	})
	t.Run("that was among its seeds", func(t *testing.T) {
		virtual(t, func(t *testing.T) {
			r := nodetest.Start(t, 1)
			r.Net().SetDelay(30 * time.Millisecond) // so that both seeds are dialled
			stranger, err := node.Start(t.Context(), node.Config{Listen: "127.0.0.2:7400", Memory: true, Network: r.Network(1)})
			if err != nil {
				t.Fatal(err)
			}
			defer stranger.Kill()
			c := r.Dial(dht.Config{Seeds: append(r.Seeds(), stranger.Addr())})
			put(t, c, "k", "v")
			r.Kill(0)
			wantError(t, errOf(c.Get(t.Context(), "k")), dht.ErrUnavailable)
			wantError(t, errOf(c.Lookup(t.Context(), "k")), dht.ErrUnavailable)
		})
	})
}

func TestCallsEndWithTheirTimeoutOrContext(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 1)
		c := r.Dial(dht.Config{Timeout: 2 * time.Second})
		put(t, c, "k", "v")
		r.Pause(0)
		for _, limit := range []time.Duration{100 * time.Millisecond, time.Minute} {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			began := time.Now()
			wantError(t, errOf(c.Get(ctx, "k")), dht.ErrUnavailable)
			cancel()
			if late := time.Since(began) - min(limit, 2*time.Second); late < 0 || late > 200*time.Millisecond {
				t.Errorf("with a context of %v, the call took %v", limit, time.Since(began))
			}
		}
		r.Resume(0)
		wantValue(t, c, "k", "v")
	})
}

func TestRingDescribesEveryNode(t *testing.T) {
	bothClients(t, func(t *testing.T, r *nodetest.Ring, c *dht.Client) {
		put(t, c, "k", "v")
		survey, err := c.Ring(t.Context())
		if err != nil || !survey.Settled || len(survey.Nodes) != 3 {
			t.Fatalf("got %+v, %v", survey, err)
		}
		var primary, copies float64
		for i, n := range survey.Nodes {
			primary, copies = primary+n.PrimaryShare, copies+n.CopyShare
			if n.ID != r.Node(i).ID() || n.Keys != 1 || len(n.Positions) != node.PositionsPerWeight {
				t.Errorf("node %d is %+v", i, n)
			}
		}
		if min(primary, copies) < 0.999 || max(primary, copies) > 1.001 {
			t.Errorf("the shares add up to %v and %v", primary, copies)
		}
	})
}

func TestLeaveStopsTheClientsOwnNode(t *testing.T) {
	bothClients(t, func(t *testing.T, r *nodetest.Ring, c *dht.Client) {
		key := keyWhere(t, r, servedBy(0))
		put(t, c, key, "v")
		wantError(t, c.Leave(t.Context()), nil)
		<-r.Node(0).Done()
		r.Stop(1)
		last := r.Dial(dht.Config{})
		wantError(t, last.Leave(t.Context()), dht.ErrInvalid, "no other node")
		wantValue(t, last, key, "v")
	})
}
