package node_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // the heap is small, and each collection scans thousands of goroutines
	goleak.VerifyTestMain(m)
}

// virtual runs a test beside the others, on a clock of its own.
func virtual(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

// start returns a ring whose packets take time, so that faults can fall inside an operation.
// With RINGLET_TEST_LOG set to a level, its nodes log to the test's output.
func start(t *testing.T, n int, changes ...func(i int, cfg *node.Config)) *nodetest.Ring {
	t.Helper()
	return startWith(t, n, nil, changes)
}

// startDurable is start for nodes with disks.
func startDurable(t *testing.T, n int, changes ...func(i int, cfg *node.Config)) *nodetest.Ring {
	t.Helper()
	return startWith(t, n, []nodetest.Option{nodetest.Disks()}, changes)
}

func startWith(t *testing.T, n int, opts []nodetest.Option, changes []func(int, *node.Config)) *nodetest.Ring {
	t.Helper()
	if level, err := zerolog.ParseLevel(os.Getenv("RINGLET_TEST_LOG")); err == nil && level != zerolog.NoLevel {
		began := time.Now()
		clock := zerolog.HookFunc(func(e *zerolog.Event, _ zerolog.Level, _ string) { e.Stringer("at", time.Since(began)) })
		log := zerolog.New(t.Output()).Level(level).Hook(clock)
		opts = append(opts, nodetest.Configure(func(i int, cfg *node.Config) { cfg.Log = log.With().Int("n", i).Logger() }))
	}
	for _, change := range changes {
		opts = append(opts, nodetest.Configure(change))
	}
	r := nodetest.Start(t, n, opts...)
	r.Net().SetDelay(250 * time.Microsecond)
	return r
}

func replicas(n int) func(int, *node.Config) {
	return func(_ int, cfg *node.Config) { cfg.Replicas = n }
}

// config is for a node that the test starts by itself, on the host of node i.
func config(r *nodetest.Ring, i int, seeds ...string) node.Config {
	return node.Config{Listen: addr(i), Seeds: seeds, Memory: true, Network: r.Network(i)}
}

func addr(i int) string { return fmt.Sprintf("127.0.0.%d:7400", i+1) }

func startNode(t *testing.T, cfg node.Config) *node.Node {
	t.Helper()
	n, err := node.Start(t.Context(), cfg)
	must(t, err)
	t.Cleanup(n.Kill)
	return n
}

// call makes one call to node i, as no client would.
func call(t *testing.T, r *nodetest.Ring, i int, req wire.Message) error {
	t.Helper()
	endpoint, err := transport.Open(transport.Config{Network: r.Network(nodetest.Clients)})
	must(t, err)
	defer endpoint.Kill()
	var result protocol.Result
	err = endpoint.Link(wire.Peer{Addr: addr(i)}).Call(t.Context(), req, &result)
	return cmp.Or(err, result.Err())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error, words ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %q", err, want)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("%q does not mention %q", err, word)
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

func put(t *testing.T, c *dht.Client, key, value string) {
	t.Helper()
	if _, err := c.Put(t.Context(), key, []byte(value)); err != nil {
		t.Fatalf("put %q: %v", key, err)
	}
}

func wantValue(t *testing.T, c *dht.Client, key, value string) {
	t.Helper()
	if item, err := c.Get(t.Context(), key); err != nil || string(item.Value) != value {
		t.Fatalf("get %q = %.40q, %v; want %.40q", key, item.Value, err, value)
	}
}

// storedKeys is how many keys fill writes.
const storedKeys = 64

func stored(i int) string { return fmt.Sprint("stored-", i) }

// fill writes keys all round the ring.
func fill(t *testing.T, c *dht.Client, value string) {
	t.Helper()
	eachStored(t, func(key string) error { return errOf(c.Put(t.Context(), key, []byte(value))) })
}

// wantFilled reads back what fill wrote.
func wantFilled(t *testing.T, c *dht.Client, value string) {
	t.Helper()
	eachStored(t, func(key string) error {
		item, err := c.Get(t.Context(), key)
		if err == nil && string(item.Value) != value {
			err = fmt.Errorf("got %.40q, want %.40q", item.Value, value)
		}
		return err
	})
}

// eachStored does something to all of fill's keys at once.
func eachStored(t *testing.T, do func(key string) error) {
	t.Helper()
	errs := make([]error, storedKeys)
	var all sync.WaitGroup
	for i := range errs {
		all.Go(func() { errs[i] = do(stored(i)) })
	}
	all.Wait()
	for i, err := range errs {
		if err != nil {
			t.Fatalf("%s: %v", stored(i), err)
		}
	}
}

// keysWhere returns n keys whose holders, the primary first, are as wanted.
func keysWhere(t *testing.T, r *nodetest.Ring, n int, wanted func(holders []int) bool) []string {
	t.Helper()
	var keys []string
	for i := 0; len(keys) < n; i++ {
		if i == 2000 {
			t.Fatal("too few keys have such holders")
		}
		if key := fmt.Sprint("chosen-", i); wanted(r.Holders(key)) {
			keys = append(keys, key)
		}
	}
	return keys
}

func keyServedBy(t *testing.T, r *nodetest.Ring, i int) string {
	t.Helper()
	return keysWhere(t, r, 1, func(holders []int) bool { return holders[0] == i })[0]
}

// wantCopies checks that the settled ring holds so many copies in all.
func wantCopies(t *testing.T, r *nodetest.Ring, want int) {
	t.Helper()
	r.Settle()
	var copies int
	for _, i := range r.Running() {
		copies += int(status(t, r, i).Keys)
	}
	if copies != want {
		t.Fatalf("the ring holds %d copies, want %d", copies, want)
	}
}

func status(t *testing.T, r *nodetest.Ring, i int) dht.Status {
	t.Helper()
	s, err := r.Node(i).Client().Status(t.Context())
	must(t, err)
	return s
}

// await polls until the condition holds, which must be within limit.
func await(t *testing.T, limit time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(limit / 200) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", limit, what)
		}
	}
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }
