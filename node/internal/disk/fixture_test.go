package disk_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/disk"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

var _ host.Disk = (*disk.Log)(nil)

const (
	dataPath  = "/data"
	keyBits   = 12 // a key is the top bits of its point
	keyKind   = wire.ReplicaKinds
	stateKind = wire.LeaseKinds
)

// An entry sets a key, or deletes it if the value is empty. One of stateKind has only a version.
type entry struct {
	kind    wire.Kind
	key     uint64
	version uint64
	value   []byte
}

func (e *entry) Kind() wire.Kind { return e.kind }

func (e *entry) Code(c *wire.Codec) {
	wire.Uint(c, &e.key)
	wire.Uint(c, &e.version)
	c.Bytes(&e.value, wire.MaxFrame)
}

// An item is what the model keeps of a value.
type item struct {
	version uint64
	size    int
}

// A model is a node's memory.
type model struct {
	keys    map[uint64]item
	state   uint64 // the version of the last change to what is not a key
	version uint64 // the highest seen
	live    int64
}

func (m *model) apply(e *entry) {
	const overhead = disk.EntryOverhead + 9
	m.version = max(m.version, e.version)
	if e.kind == stateKind {
		m.state = e.version
		return
	}
	if old, ok := m.keys[e.key]; ok {
		m.live -= int64(old.size + overhead)
		delete(m.keys, e.key)
	}
	if len(e.value) > 0 {
		m.live += int64(len(e.value) + overhead)
		m.keys[e.key] = item{e.version, len(e.value)}
	}
}

func (m *model) equal(o *model) bool { return m.state == o.state && maps.Equal(m.keys, o.keys) }

// A node is a disk.Owner.
type node struct {
	mu sync.Mutex
	model
	dir    *disk.Dir
	log    *disk.Log
	filler []byte
	failed chan error
	acked  uint64 // version
	swept  int    // bytes
}

// open replays a directory and starts its log.
func open(fs disk.FS, path string, options ...func(*disk.Dir)) (*node, error) {
	dir, err := disk.Open(fs, path)
	if err != nil {
		return nil, err
	}
	n := &node{model: model{keys: map[uint64]item{}}, dir: dir, failed: make(chan error, 2)}
	var codec wire.Codec
	e := &entry{}
	err = dir.Replay(func(kind wire.Kind, body []byte) error {
		e.kind = kind
		err := codec.Decode(body, e)
		n.apply(e)
		return err
	})
	if err != nil {
		dir.Abandon()
		return nil, err
	}
	for _, option := range options {
		option(dir)
	}
	n.log = dir.Start(n)
	return n, nil
}

func mustOpen(t testing.TB, fs disk.FS, options ...func(*disk.Dir)) *node {
	t.Helper()
	n, err := open(fs, dataPath, options...)
	check(t, err)
	t.Cleanup(n.dir.Abandon)
	return n
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// bubble runs a subtest on a fake clock.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func (n *node) Do(event func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	event()
}

func (n *node) SaveState()       { n.log.Save(&entry{kind: stateKind, version: n.state}) }
func (n *node) LiveBytes() int64 { return n.live }
func (n *node) Failed(err error) { n.failed <- err }

func (n *node) SaveKeys(after ring.Point, bytes int) (ring.Point, bool) {
	const shift = 64 - keyBits
	for key := uint64(after+1) >> shift; key < 1<<keyBits; key++ {
		if bytes <= 0 {
			return ring.Point(key<<shift - 1), false
		}
		if it, ok := n.keys[key]; ok {
			n.log.Save(&entry{keyKind, key, it.version, n.value(it.size)})
			bytes, n.swept = bytes-it.size, n.swept+it.size
		}
	}
	return math.MaxUint64, true
}

func (n *node) value(size int) []byte {
	for len(n.filler) < size {
		n.filler = append(append(n.filler, 'v'), n.filler...)
	}
	return n.filler[:size]
}

// put returns an entry for commit.
func (n *node) put(key, size int) entry {
	return entry{kind: keyKind, key: uint64(key), value: n.value(size)}
}

// commit numbers and saves entries in one event, and waits until they are synced or the log fails.
func (n *node) commit(entries ...entry) error {
	synced := make(chan struct{})
	n.Do(func() {
		for i := range entries {
			entries[i].version = n.version + 1
			n.apply(&entries[i])
			n.log.Save(&entries[i])
		}
		version := n.version
		n.log.Sync(func() {
			n.acked = version
			close(synced)
		})
	})
	select {
	case <-synced:
		return nil
	case err := <-n.failed:
		return err
	}
}
