//go:build unix

package target

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/valkeytest"
	"github.com/ringlet-dht/ringlet/dht"
)

func connect(t *testing.T, cfg RedisConfig, want Info) Store {
	t.Helper()
	store, info, err := Redis(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	})
	if info != want {
		t.Errorf("described as %+v, want %+v", info, want)
	}
	return store
}

// putAndGet stores n keys at once, and reads each back.
func putAndGet(t *testing.T, store Store, n int) {
	var callers sync.WaitGroup
	for i := range n {
		callers.Go(func() {
			key := fmt.Sprint("key", i)
			if _, err := store.Put(t.Context(), key, []byte(key)); err != nil {
				t.Error(err)
			} else if item, err := store.Get(t.Context(), key); err != nil || string(item.Value) != key {
				t.Errorf("%s is %q (%v)", key, item.Value, err)
			}
		})
	}
	callers.Wait()
}

func calls(s *valkeytest.Server, command string) int {
	match := regexp.MustCompile("cmdstat_" + command + `:calls=(\d+)`).FindStringSubmatch(s.Do("INFO", "commandstats"))
	if match == nil {
		return 0
	}
	n, _ := strconv.Atoi(match[1])
	return n
}

func TestLoneServer(t *testing.T) {
	t.Parallel()
	s := valkeytest.Start(t, "--appendonly", "yes")
	cfg := RedisConfig{Addr: s.Addr, Timeout: 5 * time.Second}
	store := connect(t, cfg, Info{Name: "redis", Nodes: 1, Copies: 1, Confirmed: 1, OnDisk: true})
	putAndGet(t, store, 10)
	if _, err := store.Get(t.Context(), "missing"); !errors.Is(err, dht.ErrNotFound) {
		t.Errorf("a missing key: %v", err)
	}
	s.Do("CONFIG", "SET", "maxmemory", "1")
	if _, err := store.Put(t.Context(), "k", nil); !errors.Is(err, dht.ErrUnavailable) {
		t.Errorf("a refused write: %v", err)
	}
	cfg.Wait = 1
	if _, _, err := Redis(t.Context(), cfg); !errors.Is(err, dht.ErrInvalid) {
		t.Errorf("waiting for a replica that is not there: %v", err)
	}
}

func TestPassword(t *testing.T) {
	t.Parallel()
	s := valkeytest.Start(t, "--requirepass", "sesame")
	if _, _, err := Redis(t.Context(), RedisConfig{Addr: s.Addr, Timeout: 5 * time.Second}); !errors.Is(err, dht.ErrInvalid) {
		t.Errorf("without the password: %v", err)
	}
	cfg := RedisConfig{Addr: "redis://:sesame@" + s.Addr, Timeout: 5 * time.Second}
	putAndGet(t, connect(t, cfg, Info{Name: "redis", Nodes: 1, Copies: 1, Confirmed: 1}), 1)
}

func TestBrokenWriteIsUnknownAndNotRepeated(t *testing.T) {
	t.Parallel()
	s := valkeytest.Start(t)
	store := connect(t, RedisConfig{Addr: s.Addr, Timeout: time.Second}, Info{Name: "redis", Nodes: 1, Copies: 1, Confirmed: 1})
	s.Do("CLIENT", "PAUSE", "60000", "WRITE")
	if _, err := store.Put(t.Context(), "k", nil); !errors.Is(err, dht.ErrUnknownOutcome) {
		t.Errorf("a write with no reply: %v", err)
	}
}

func TestWait(t *testing.T) {
	t.Parallel()
	primary := valkeytest.Start(t)
	replica := valkeytest.Start(t, "--replicaof", "127.0.0.1", primary.Port)
	replica.Await("master_link_status:up", "INFO", "replication")
	cfg := RedisConfig{Addr: primary.Addr, Wait: 1, Timeout: 2 * time.Second}
	store := connect(t, cfg, Info{Name: "redis", Nodes: 2, Copies: 2, Confirmed: 2})

	putAndGet(t, store, 500)
	if sets, waits := calls(primary, "set"), calls(primary, "wait"); sets != 500 || waits == 0 || waits > 250 {
		t.Errorf("%d SETs and %d WAITs for 500 writes at once", sets, waits)
	}
	if err := replica.Process.Signal(syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	primary.Await("connected_slaves:0", "INFO", "replication")
	if _, err := store.Put(t.Context(), "k", nil); !errors.Is(err, dht.ErrUnknownOutcome) || calls(primary, "set") != 501 {
		t.Errorf("a write that no replica confirms: %v, after %d SETs", err, calls(primary, "set"))
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	var nodes [4]*valkeytest.Server
	for i := range nodes {
		nodes[i] = valkeytest.Start(t, "--cluster-enabled", "yes")
		nodes[i].Do("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1))
	}
	nodes[0].Do("CLUSTER", "ADDSLOTSRANGE", "0", "8191")
	nodes[1].Do("CLUSTER", "ADDSLOTSRANGE", "8192", "16383")
	for i, node := range nodes {
		for _, other := range nodes[:i] {
			node.Do("CLUSTER", "MEET", "127.0.0.1", other.Port, other.BusPort)
		}
	}
	for i, replica := range nodes[2:] {
		id := nodes[i].Do("CLUSTER", "MYID")
		replica.Await(id, "CLUSTER", "NODES")
		replica.Do("CLUSTER", "REPLICATE", id)
		replica.Await("master_link_status:up", "INFO", "replication")
	}
	for _, node := range nodes {
		node.Await("cluster_state:ok", "CLUSTER", "INFO")
	}
	for wait := range 2 {
		cfg := RedisConfig{Addr: nodes[0].Addr, Wait: wait, Timeout: 5 * time.Second}
		putAndGet(t, connect(t, cfg, Info{Name: "redis", Nodes: 4, Copies: 2, Confirmed: 1 + wait}), 100)
	}
	if calls(nodes[0], "wait") == 0 || calls(nodes[1], "wait") == 0 {
		t.Error("a primary saw no WAIT")
	}
}

func TestWaitAOF(t *testing.T) {
	t.Parallel()
	s := valkeytest.Start(t)
	cfg := RedisConfig{Addr: s.Addr, Synced: true, Timeout: 30 * time.Second}
	if _, _, err := Redis(t.Context(), cfg); !errors.Is(err, dht.ErrInvalid) {
		t.Errorf("without an append-only file: %v", err)
	}
	s = valkeytest.Start(t, "--appendonly", "yes", "--appendfsync", "always")
	cfg.Addr = s.Addr
	putAndGet(t, connect(t, cfg, Info{Name: "redis", Nodes: 1, Copies: 1, Confirmed: 1, OnDisk: true}), 20)
	if calls(s, "waitaof") == 0 {
		t.Error("the server saw no WAITAOF")
	}
}
