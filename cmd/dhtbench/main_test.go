package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/valkeytest"
)

func dhtbench(t *testing.T, line string, more ...string) (status int, stdout, stderr string) {
	var out, log strings.Builder
	status = run(t.Context(), append(strings.Fields(line), more...), &out, &log)
	return status, out.String(), log.String()
}

// expectJSON checks the fields that every result has, and the values of some.
func expectJSON(t *testing.T, stdout string, want map[string]any) {
	t.Helper()
	var got map[string]any
	if err := json.Unmarshal([]byte(stdout), &got); err != nil {
		t.Fatalf("%v in %q", err, stdout)
	}
	for _, name := range []string{"ops_per_sec", "p50_us", "p99_us", "p999_us", "longest_stall_ms"} {
		if n, _ := got[name].(float64); n <= 0 {
			t.Errorf("%s is %v", name, got[name])
		}
	}
	for name, value := range want {
		if got[name] != value {
			t.Errorf("%s is %v, want %v", name, got[name], value)
		}
	}
}

func TestBadFlags(t *testing.T) {
	for line, want := range map[string]string{
		"--frobnicate":                        "unknown flag",
		"--workload sort":                     "a, b or c",
		"--workload cache --verify":           "its own mix",
		"--workload incr --batch 10":          "plain gets and puts",
		"--batch 10001":                       "--batch",
		"--calls 10 --rate 10":                "--calls",
		"--http 127.0.0.1:1":                  "a URL such as",
		"--http http://a --redis b:1":         "not both",
		"--http http://a --embed :0":          "not both",
		"--keys 0":                            "--keys",
		"--callers=-1":                        "--callers",
		"--value-size 17MiB":                  "16MiB",
		"--value-size lots":                   "want a size",
		"--seed=":                             "must not be empty",
		"--duration 5":                        "--duration",
		"--timeout 0s":                        "--timeout",
		"--rate NaN":                          "--rate",
		"--zipf=-1":                           "--zipf",
		"--wait 2":                            "--wait is for --redis",
		"--seed a:1 --redis b:1":              "not both",
		"--seed nowhere":                      "nowhere",
		"--redis nowhere":                     "host:port",
		"--secret-file missing":               "--secret-file",
		"--plot run.png":                      ".svg",
		"--plot missing/run.svg":              "no directory missing",
		"--verify --value-size 4":             "at least 8",
		"--verify --keys 1000000":             "at most 200000 keys",
		"--verify --rate 10000 --duration 1h": "at most 2000000 calls",
	} {
		if status, stdout, stderr := dhtbench(t, line); status != exitWrongUse || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, %q; want %q", line, status, stderr, want)
		}
	}
}

func TestFlagsFromEnvironment(t *testing.T) {
	t.Setenv("DHT_VALUE_SIZE", "1GiB")
	if status, _, stderr := dhtbench(t, ""); status != exitWrongUse || !strings.Contains(stderr, "--value-size") {
		t.Errorf("status %d, %q", status, stderr)
	}
}

func TestRedis(t *testing.T) {
	server := valkeytest.Start(t)
	plot := filepath.Join(t.TempDir(), "run.svg")
	status, stdout, stderr := dhtbench(t, "--keys 100 --callers 8 --duration 300ms --rate 2000 --zipf 0.99 --verify --json",
		"--redis", server.Addr, "--plot", plot)
	if status != exitDone {
		t.Fatalf("status %d: %s", status, stderr)
	}
	expectJSON(t, stdout, map[string]any{"target": "redis", "copies": 1.0, "errors": 0.0, "unknown": 0.0, "linearizable": true})
	if svg, err := os.ReadFile(plot); err != nil || !strings.HasPrefix(string(svg), "<svg") {
		t.Errorf("no plot (%v)", err)
	}
}

// A flusher empties a server when the measuring starts.
type flusher struct{ server *valkeytest.Server }

func (f flusher) Write(line []byte) (int, error) {
	if string(line) == "measuring\n" {
		f.server.Do("FLUSHALL")
	}
	return len(line), nil
}

func TestLostWritesFailAndAreDrawn(t *testing.T) {
	server := valkeytest.Start(t)
	picture := filepath.Join(t.TempDir(), "history.html")
	args := append(strings.Fields("--workload b --keys 100 --duration 100ms --rate 500 --verify"), "--redis", server.Addr, "--picture", picture)
	var out strings.Builder
	status := run(t.Context(), args, &out, flusher{server})
	if _, err := os.Stat(picture); err != nil || status != exitWrongAnswer || !strings.Contains(out.String(), "not linearizable") {
		t.Errorf("status %d, picture: %v\n%s", status, err, &out)
	}
}
