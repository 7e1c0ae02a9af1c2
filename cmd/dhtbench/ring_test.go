package main

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func TestRing(t *testing.T) {
	ring := nodetest.Start(t, 2, nodetest.UDP())
	const line = "--keys 100 --callers 8 --duration 300ms --rate 2000 --seed"
	status, stdout, stderr := dhtbench(t, line, ring.Seeds()[0])
	if status != exitDone || !strings.Contains(stdout, "2 nodes, 2 copies in memory") || !strings.Contains(stdout, "0 unknown, 0 errors") {
		t.Errorf("status %d:\n%s%s", status, stderr, stdout)
	}

	ring.Add(2)
	ring.Settle()
	status, stdout, stderr = dhtbench(t, line, strings.Join(ring.Seeds(), ","),
		"--verify", "--json", "--picture", filepath.Join(t.TempDir(), "history.html"))
	if status != exitDone {
		t.Fatalf("status %d: %s", status, stderr)
	}
	expectJSON(t, stdout, map[string]any{
		"target": "ringlet", "nodes": 4.0, "copies": 3.0, "on_disk": false, "errors": 0.0, "unknown": 0.0, "linearizable": true,
	})
}

func TestRingThatIsGone(t *testing.T) {
	ring := nodetest.Start(t, 1, nodetest.UDP())
	seed := ring.Seeds()[0]
	ring.Kill(0)
	if status, _, stderr := dhtbench(t, "--timeout 200ms --seed", seed); status != exitUnavailable || !strings.Contains(stderr, seed) {
		t.Errorf("status %d: %s", status, stderr)
	}
}

func TestRingWithSecret(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(file, []byte(rand.Text()+rand.Text()+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	secret, err := dht.ReadSecret(file)
	if err != nil {
		t.Fatal(err)
	}
	ring := nodetest.Start(t, 1, nodetest.UDP(), nodetest.Configure(func(_ int, cfg *node.Config) { cfg.Secret = secret }))
	const line = "--keys 10 --duration 100ms --rate 100 --seed"
	if status, _, stderr := dhtbench(t, line, ring.Seeds()[0], "--secret-file", file); status != exitDone {
		t.Errorf("with the secret, status %d: %s", status, stderr)
	}
	if status, _, stderr := dhtbench(t, line, ring.Seeds()[0]); status != exitWrongUse || !strings.Contains(stderr, "secret") {
		t.Errorf("without it, status %d: %s", status, stderr)
	}
}
