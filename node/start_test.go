package node_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/transport/memnet"
)

func TestBadConfigsAreRefused(t *testing.T) {
	for _, c := range []struct {
		mentions string
		cfg      node.Config
	}{
		{"weight", node.Config{Weight: -1}},
		{"weight", node.Config{Weight: math.NaN()}},
		{"weight", node.Config{Weight: math.Inf(1)}},
		{"positions", node.Config{Positions: -1}},
		{"positions", node.Config{Positions: node.MaxPositions + 1}},
		{"not both", node.Config{Positions: 1, Points: []ring.Point{1}}},
		{"replicas", node.Config{Replicas: -1}},
		{"replicas", node.Config{Replicas: node.MaxReplicas + 1}},
		{"lease", node.Config{Lease: node.MinLease - 1}},
		{"lease", node.Config{Lease: node.MaxLease + 1}},
		{"timeout", node.Config{Timeout: -1}},
		{"none is named", node.Config{Expect: 3}},
		{"host:port", node.Config{Seeds: []string{"127.0.0.1"}}},
		{"secret", node.Config{Secret: []byte("short")}},
		{"secret", node.Config{Listen: ":7400"}},
		{"nonsense", node.Config{Listen: "nonsense"}},
		{"nonsense", node.Config{Advertise: "nonsense"}},
	} {
		c.cfg.Memory, c.cfg.Network = true, memnet.New().Host("127.0.0.1")
		wantError(t, errOf(node.Start(t.Context(), c.cfg)), node.ErrConfig, c.mentions)
	}
	wantError(t, errOf(node.Start(t.Context(), node.Config{})), node.ErrConfig, "Memory")
}

func TestJoinerAdoptsSettingsAndRefusesOthers(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 1, func(_ int, cfg *node.Config) { cfg.Replicas, cfg.Lease = 2, 2*time.Second })
		cfg := config(r, 1, addr(0))
		cfg.Replicas = 3
		wantError(t, errOf(node.Start(t.Context(), cfg)), node.ErrConfig, "2 replicas")
		cfg.Replicas, cfg.Lease = 0, time.Second
		wantError(t, errOf(node.Start(t.Context(), cfg)), node.ErrConfig, "2s")
		r.Settle()

		cfg.Lease, cfg.Weight = 0, 0.001
		s, err := startNode(t, cfg).Client().Status(t.Context())
		if err != nil || s.Replicas != 2 || s.Lease != 2*time.Second || len(s.Positions) != 1 {
			t.Fatalf("the joiner has %+v and %d positions, %v", s.Settings, len(s.Positions), err)
		}
	})
}

// F1: a seed's name does not resolve at first, and then nobody listens there. The node says so
// once, founds nothing, takes no client, and joins when the seed is up.
func TestF1WaitsForItsSeed(t *testing.T) {
	virtual(t, func(t *testing.T) {
		network := memnet.New()
		var log bytes.Buffer
		started := make(chan error, 1)
		var n *node.Node
		go func() {
			var err error
			n, err = node.Start(t.Context(), node.Config{
				Listen: addr(1), Seeds: []string{"seed:7400"}, Memory: true,
				Network: network.Host("127.0.0.2"), Log: zerolog.New(zerolog.SyncWriter(&log)),
			})
			started <- err
		}()
		for range 2 {
			_, err := dht.Dial(t.Context(), dht.Config{Seeds: []string{addr(1)}, Network: network.Host("127.0.0.9")})
			wantError(t, err, dht.ErrUnavailable, "waiting for its own seeds")
			network.SetName("seed", "127.0.0.1")
		}
		if len(started) > 0 {
			t.Fatalf("Start returned without a seed: %v", <-started)
		}
		seed := startNode(t, node.Config{Listen: addr(0), Memory: true, Network: network.Host("127.0.0.1")})
		up := time.Now()
		must(t, <-started)
		if took := time.Since(up); took > 2*time.Second {
			t.Errorf("it joined %v after the seed was up", took)
		}
		err := seed.Client().Wait(t.Context(), 2)
		n.Kill()
		must(t, err)
		if said := strings.Count(log.String(), "waiting for a seed"); said != 1 {
			t.Fatalf("it said %d times that it was waiting:\n%s", said, &log)
		}
	})
}

func TestStartGivesUpWithItsContextAndFreesThePort(t *testing.T) {
	virtual(t, func(t *testing.T) {
		cfg := node.Config{Seeds: []string{addr(1)}, Memory: true, Network: memnet.New().Host("127.0.0.1")}
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		wantError(t, errOf(node.Start(ctx, cfg)), context.DeadlineExceeded, addr(1))
		cfg.Seeds = nil
		startNode(t, cfg)
	})
}

func TestStartFailsIfTheNodeIsToldToLeaveMeanwhile(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 1, fewPositions)
		cfg, started := r.Config(1), make(chan error, 1)
		r.Pause(0)
		go func() { started <- errOf(node.Start(t.Context(), cfg)) }()
		awaitTrouble(t, r, 1, protocol.WaitingForSeeds)
		r.Disk(1).BeforeChange(func() { r.Cut(0, 1) }) // as it saves its identity, just before it joins
		r.Resume(0)
		await(t, 5*time.Second, "the node to leave", func() bool { return call(t, r, 1, &protocol.Leave{}) == nil })
		if err := <-started; err == nil || !mentions(err, "told to leave") {
			t.Fatalf("Start returned %v", err)
		}
	})
}

// F2: nodes that all have the same seed list, themselves included, make exactly one ring.
func TestF2SameSeedListMakesOneRing(t *testing.T) {
	t.Parallel()
	for _, stagger := range []time.Duration{0, time.Millisecond, 700 * time.Millisecond} {
		t.Run(fmt.Sprint(stagger, " apart"), func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				network, seeds := memnet.New(), []string{addr(0), addr(1), addr(2), addr(3)}
				network.SetDelay(time.Millisecond)
				ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
				defer cancel()
				var all sync.WaitGroup
				for i, listen := range seeds {
					all.Go(func() {
						time.Sleep(time.Duration(i) * stagger)
						n, err := node.Start(ctx, node.Config{Listen: listen, Seeds: seeds, Memory: true, Network: network.Host(strings.TrimSuffix(listen, ":7400"))})
						if err == nil {
							t.Cleanup(n.Kill)
							err = n.Client().Wait(ctx, len(seeds))
						}
						if err != nil {
							t.Errorf("node %d: %v", i, err)
						}
					})
				}
				all.Wait()
			})
		})
	}
}

// F4: a founder and each joiner can write and read as soon as Start returns.
func TestF4UsableOnTheLineAfterStart(t *testing.T) {
	virtual(t, func(t *testing.T) {
		network := memnet.New()
		network.SetDelay(time.Millisecond)
		var seeds []string
		for i := range 4 {
			n := startNode(t, node.Config{Listen: addr(i), Seeds: seeds, Memory: true, Network: network.Host(fmt.Sprint("127.0.0.", i+1))})
			fill(t, n.Client(), n.Addr())
			wantFilled(t, n.Client(), n.Addr())
			seeds = []string{n.Addr()}
		}
	})
}

// F5: on the virtual clock, a join with 128 positions takes far fewer round trips than that.
func TestF5ManyPositionsOverASlowLink(t *testing.T) {
	virtual(t, func(t *testing.T) {
		const roundTrip = 100 * time.Millisecond
		r := start(t, 2, fewPositions)
		r.Net().SetDelay(roundTrip / 2)
		cfg := config(r, 2, addr(0))
		cfg.Positions = 128
		began := time.Now()
		startNode(t, cfg)
		if trips := time.Since(began) / roundTrip; trips > 40 {
			t.Fatalf("the join took %d round trips", trips)
		}
	})
}

// F6: a second node on a port in use fails without waiting, says why, and harms nothing.
func TestF6PortIsTaken(t *testing.T) {
	first := startNode(t, node.Config{Listen: "127.0.0.1:0", Memory: true})
	_, err := node.Start(t.Context(), node.Config{Listen: first.Addr(), Memory: true})
	if wantError(t, err, node.ErrConfig, first.Addr()); !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatalf("%v does not name the cause", err)
	}
	put(t, first.Client(), "k", "v")
}

// F6: likewise a second node on a data directory in use.
func TestF6DataDirectoryIsTaken(t *testing.T) {
	cfg := node.Config{Listen: "127.0.0.1:0", DataDir: t.TempDir()}
	first := startNode(t, cfg)
	wantError(t, errOf(node.Start(t.Context(), cfg)), node.ErrConfig, cfg.DataDir, "in use")
	put(t, first.Client(), "k", "v")
}

// F10: the address of a dead node, which was the others' seed, goes to a node of another ring.
func TestF10AddressPassesToAnotherRing(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3)
		c := r.Client()
		fill(t, c, "ours")
		r.Kill(0)
		stranger := startNode(t, config(r, 0)).Client()
		fill(t, stranger, "theirs")
		time.Sleep(12 * time.Second) // each node tries its seed twice
		wantFilled(t, c, "ours")
		wantFilled(t, stranger, "theirs")
		wantCopies(t, r, 2*storedKeys)
		must(t, stranger.Wait(t.Context(), 1))
	})
}

// F10: the address of a dead node goes at once to an empty newcomer, which nobody takes for it.
func TestF10AddressPassesToNewcomer(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3)
		c := r.Client()
		fill(t, c, "v")
		l := startLoad(t, c, r.Node(1).Client())
		r.Kill(0)
		r.Restart(0)
		wantFilled(t, c, "v")
		wantFilled(t, r.Node(0).Client(), "v")
		wantCopies(t, r, 3*(storedKeys+l.finish(c).present(c)))
	})
}
