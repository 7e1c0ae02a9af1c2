package nodetest

import (
	"math/rand/v2"
	"time"

	"github.com/ringlet-dht/ringlet/node/internal/disk/memfs"
)

// DataDir is where each node keeps its files, on its own disk.
const DataDir = "/data"

// syncTime leaves room for a power cut between a write and its sync.
const syncTime = 200 * time.Microsecond

// Disks gives each node a data directory on a disk of its own, in memory, which outlasts the node.
func Disks() Option { return func(r *Ring) { r.disks = map[int]*memfs.FS{} } }

// Disk returns a node's disk, for its faults: SetSyncDelay, SetFull, FailSyncs and Corrupt.
func (r *Ring) Disk(i int) *memfs.FS {
	r.t.Helper()
	if r.disks == nil {
		r.t.Fatalf("nodetest: nodes have no disks without the option Disks")
	}
	if r.disks[i] == nil {
		r.disks[i] = memfs.New()
		r.disks[i].SetSyncDelay(syncTime)
	}
	return r.disks[i]
}

// PowerCut crashes nodes, all at once, and discards or tears what their disks had not synced.
func (r *Ring) PowerCut(nodes ...int) {
	r.t.Helper()
	rng := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	for _, i := range nodes { // first, since Kill would let a sync finish
		r.Disk(i).PowerCut(rng)
	}
	r.Kill(nodes...)
}
