package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func withDoors(_ int, cfg *node.Config) { cfg.Redis, cfg.HTTP = "127.0.0.1:0", "127.0.0.1:0" }

// doorFlag returns the flag that names the running nodes' doors of one kind.
func doorFlag(ring *nodetest.Ring, via string) string {
	var addrs []string
	for _, i := range ring.Running() {
		doors := ring.Node(i).Doors()
		addrs = append(addrs, map[string]string{"redis": doors.Redis, "http": "http://" + doors.HTTP}[via])
	}
	return "--" + via + "=" + strings.Join(addrs, ",")
}

func TestEveryWorkloadThroughEveryInterface(t *testing.T) {
	secret, file := dht.NewSecret(), filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(file, secret, 0o600); err != nil {
		t.Fatal(err)
	}
	ring := nodetest.Start(t, 1, nodetest.UDP(), nodetest.Configure(withDoors),
		nodetest.Configure(func(_ int, cfg *node.Config) { cfg.Secret, cfg.Lease = secret, 20*time.Second }))
	const line = "--json --keys 20 --callers 4 --calls 40 --duration 1m --workload "
	for target, lacks := range map[string]string{
		"--seed=" + ring.Seeds()[0]: "",
		doorFlag(ring, "redis"):     "lock, watch, a --batch 5",
		doorFlag(ring, "http"):      "lock, expire, append, a --batch 5",
	} {
		for workload := range strings.SplitSeq("a,a --batch 5,incr,cas,del,expire,append,scan,lock,watch", ",") {
			status, stdout, stderr := dhtbench(t, line+workload, target, "--secret-file", file)
			want := exitDone
			if workload != "a" && strings.Contains(lacks, workload) {
				want = exitWrongUse
			}
			if status != want {
				t.Errorf("%s %s: status %d, want %d: %s", target, workload, status, want, stderr)
			} else if want == exitDone {
				expectJSON(t, stdout, map[string]any{"target": "ringlet", "ops": 40.0, "errors": 0.0, "unknown": 0.0})
			}
		}
		if status, _, stderr := dhtbench(t, line+"a", target); status != exitWrongUse {
			t.Errorf("%s without the secret: status %d: %s", target, status, stderr)
		}
	}
}

func TestEmbeddedNodeJoinsAndLeaves(t *testing.T) {
	ring := nodetest.Start(t, 2, nodetest.UDP())
	status, stdout, stderr := dhtbench(t, "--json --keys 20 --calls 100 --duration 1m --embed 127.0.0.1:0 --seed", ring.Seeds()[0])
	if status != exitDone {
		t.Fatalf("status %d: %s", status, stderr)
	}
	expectJSON(t, stdout, map[string]any{"via": "embedded", "nodes": 3.0, "copies": 3.0})
	ring.Settle()
}

// A cue is a log that tells when the measuring starts.
type cue struct {
	strings.Builder
	measuring chan struct{}
}

func (c *cue) WriteString(line string) (int, error) {
	if line == "measuring\n" {
		close(c.measuring)
	}
	return c.Builder.WriteString(line)
}

// A node that is cut off refuses calls or leaves them in doubt, and one that is killed breaks its
// connections. Neither may spoil a history of conditions, lifetimes and counters.
func TestFaultsThroughTheDoors(t *testing.T) {
	for _, via := range []string{"redis", "http"} {
		t.Run(via, func(t *testing.T) {
			t.Parallel()
			ring := nodetest.Start(t, 4, nodetest.Configure(withDoors),
				nodetest.Configure(func(_ int, cfg *node.Config) { cfg.Timeout = 500 * time.Millisecond }))
			args := append(strings.Fields("--verify --json --keys 48 --callers 12 --rate 400 --duration 10m --timeout 30s"),
				doorFlag(ring, via), "--picture", filepath.Join(t.TempDir(), "history.html"))
			var out strings.Builder
			log, status := &cue{measuring: make(chan struct{})}, 0
			ctx, stop := context.WithCancel(t.Context())
			var bench sync.WaitGroup
			defer bench.Wait()
			defer stop()
			bench.Go(func() {
				defer stop()
				status = run(ctx, args, &out, log)
			})
			select {
			case <-log.measuring:
			case <-ctx.Done():
				t.Fatalf("status %d: %s", status, log)
			}

			ring.Partition(0)
			patient, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			if err := ring.Node(1).Client().Wait(patient, 3); err != nil {
				t.Fatal(err)
			}
			ring.Heal()
			ring.Settle()
			ring.Kill(1)
			ring.Settle()
			stop()
			bench.Wait()

			var got struct {
				Linearizable         bool
				Ops, Errors, Unknown int
			}
			if err := json.Unmarshal([]byte(out.String()), &got); err != nil || status != exitDone || !got.Linearizable {
				t.Fatalf("status %d (%v):\n%s%s", status, err, log, &out)
			}
			if got.Ops == 0 || got.Errors+got.Unknown == 0 {
				t.Errorf("the faults met no calls: %+v", got)
			}
		})
	}
}
