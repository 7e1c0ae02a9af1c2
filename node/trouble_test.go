package node_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func troublesOf(t *testing.T, r *nodetest.Ring, i int) []protocol.Trouble {
	t.Helper()
	d, err := dht.Diagnose(t.Context(), dht.Config{Seeds: []string{addr(i)}, Network: r.Network(nodetest.Clients)})
	must(t, err)
	return d.Troubles
}

// awaitTrouble waits until node i has a trouble of that kind, with all the words in its message.
func awaitTrouble(t *testing.T, r *nodetest.Ring, i int, kind protocol.TroubleKind, words ...string) {
	t.Helper()
	for range 30 {
		if slices.ContainsFunc(troublesOf(t, r, i), func(got protocol.Trouble) bool {
			return got.Kind == kind && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(got.Message, word) })
		}) {
			return
		}
		time.Sleep(time.Second / 2)
	}
	t.Fatalf("got %q, want %q with %q", troublesOf(t, r, i), kind, words)
}

func TestTroublesWithSeeds(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 1)
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- errOf(node.Start(ctx, config(r, 1, addr(5)))) }()
		awaitTrouble(t, r, 1, protocol.WaitingForSeeds, addr(5))
		awaitTrouble(t, r, 1, protocol.SeedUnreachable, addr(5), "UDP")
		cancel()
		wantError(t, <-ended, context.Canceled)

		// Two of its seeds' addresses pass to other rings after it has joined.
		startNode(t, config(r, 2, addr(0), addr(3), addr(4)))
		startNode(t, config(r, 3))
		locked := config(r, 4)
		locked.Secret = dht.NewSecret()
		startNode(t, locked)
		awaitTrouble(t, r, 2, protocol.OtherRing, "connect to "+addr(3), "check the address")
		awaitTrouble(t, r, 2, protocol.WrongSecret, "connect to "+addr(4), "same secret")
		awaitTrouble(t, r, 3, protocol.OtherRing, "refused a connection from 127.0.0.3")
	})
}

func TestNodeThatHasLeftIsNoTroubleToOneThatRemembersIt(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 3, fewPositions, longLeases)
		r.PowerCut(1)
		cfg := r.Config(1)
		cfg.Seeds = []string{"seed:7400"}
		r.Net().SetName("seed", hostIP(0), hostIP(7))
		n := startNode(t, cfg)
		must(t, n.Client().Wait(t.Context(), 3))
		must(t, r.Node(2).Leave(t.Context()))
		time.Sleep(12 * time.Second) // it has tried both addresses by now
		if got := troublesOf(t, r, 1); len(got) != 1 || !strings.Contains(got[0].Message, addr(7)) {
			t.Fatalf("got %q, want only the silence of a seed", got)
		}
	})
}

func TestTroublesOfACutOffNode(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3)
		if got := troublesOf(t, r, 0); len(got) > 0 {
			t.Fatalf("a sound node has %q", got)
		}
		r.Pause(1)
		r.Pause(2)
		awaitTrouble(t, r, 0, protocol.NoLease, addr(1), addr(2))
		awaitTrouble(t, r, 0, protocol.ArcsUnavailable, "100.0% of the ring, wait for "+addr(1)+", "+addr(2), "dhtnode recover")
		r.Resume(1)
		r.Resume(2)
		r.Settle()
		if got := troublesOf(t, r, 0); slices.ContainsFunc(got, func(t protocol.Trouble) bool { return t.Kind != protocol.SeedUnreachable }) {
			t.Fatalf("a mended node has %q", got)
		}
	})
}

func TestTroubleOfAFullNode(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 1, func(_ int, cfg *node.Config) { cfg.MaxMemory = node.MinMemory })
		var err error
		for i := 0; err == nil; i++ {
			_, err = r.Node(0).Client().Put(t.Context(), fmt.Sprint(i), make([]byte, 1000))
		}
		if !errors.Is(err, dht.ErrFull) {
			t.Fatal(err)
		}
		awaitTrouble(t, r, 0, protocol.MemoryNearlyFull, "--max-memory")
	})
}

func TestLastingTroublesAreLoggedOnce(t *testing.T) {
	virtual(t, func(t *testing.T) {
		said := new(transcript)
		r := start(t, 3, func(i int, cfg *node.Config) {
			if i == 0 {
				cfg.Log = zerolog.New(said)
			}
		})
		r.Pause(1)
		r.Pause(2)
		time.Sleep(17 * time.Second)
		r.Resume(1)
		r.Resume(2)
		const over = `"trouble":"no lease","message":"a trouble is over"`
		await(t, 30*time.Second, "the trouble to end", func() bool { return strings.Contains(said.String(), over) })
		for _, line := range []string{`"trouble":"no lease","detail":"`, `"trouble":"arcs unavailable","detail":"`, over} {
			if strings.Count(said.String(), line) != 1 {
				t.Errorf("want %s once in:\n%s", line, said)
			}
		}
	})
}
