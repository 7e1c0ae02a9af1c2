// Package memfs is a disk.FS in memory whose power can be cut and whose disk can fail. It works
// under testing/synctest.
//
// It is as unkind as the real thing may be. A power cut keeps any subset of the sectors and of the
// changes to names that were not synced. Data whose sync failed can still be read, but no later
// sync writes it. Each locked path is a directory of its own, with no relation to any other.
package memfs

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/ringlet-dht/ringlet/node/internal/disk"
)

// An FS is one machine's file system. It is safe for concurrent use.
type FS struct {
	mu        sync.Mutex
	trees     map[string]*tree
	full      bool
	failSyncs bool
	delay     time.Duration
	interrupt chan struct{} // closed to end the delays in progress; nil if there have been none
	hook      func()
}

// New returns an empty file system.
func New() *FS { return &FS{trees: map[string]*tree{}} }

// Lock implements disk.FS.
func (m *FS) Lock(dir string) (disk.Folder, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.tree(dir)
	if t.holder != nil {
		return nil, disk.ErrLocked
	}
	t.holder = &folder{fs: m, tree: t}
	return t.holder, nil
}

func (m *FS) tree(dir string) *tree {
	dir = path.Clean(dir)
	if m.trees[dir] == nil {
		m.trees[dir] = &tree{names: map[string]*inode{}, durable: map[string]*inode{}}
	}
	return m.trees[dir]
}

// PowerCut discards or tears all that is not synced. Open files and locks die: whoever has them
// gets only errors.
func (m *FS) PowerCut(rng *rand.Rand) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, dir := range slices.Sorted(maps.Keys(m.trees)) {
		m.trees[dir].powerCut(rng)
	}
	m.endDelays()
}

// Kill is what the death of a process does: open files and locks die, and nothing is lost yet.
func (m *FS) Kill() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.trees {
		t.holder = nil
	}
	m.endDelays()
}

// SetFull makes every write and every new file fail with ENOSPC, or work again.
func (m *FS) SetFull(full bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.full = full
}

// FailSyncs makes every sync fail with EIO, or work again.
func (m *FS) FailSyncs(fail bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failSyncs = fail
}

// SetSyncDelay makes every later sync take d, and ends the delay of those in progress.
func (m *FS) SetSyncDelay(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.delay = d
	m.endDelays()
}

// BeforeChange has hook called ahead of every write, sync or change of a name, so that a test can
// choose the moment of a fault. The hook may call the methods of m. Nil removes it.
func (m *FS) BeforeChange(hook func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook = hook
}

// Size returns the length of all the files in dir and its subfolders.
func (m *FS) Size(dir string) (bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, n := range m.tree(dir).names {
		bytes += int64(len(n.data))
	}
	return bytes
}

// Corrupt damages the sealed part of the log in dir, so that Replay must fail: it flips a bit,
// zeroes a block, or truncates or deletes a segment. It reports false if there is no intact log.
func (m *FS) Corrupt(rng *rand.Rand, dir string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.tree(dir)
	// A view with a lock of its own, since dir may be in use and must not change meanwhile.
	view := &folder{fs: New(), tree: &tree{names: t.names}}
	view.tree.holder = view
	extents, err := disk.Sealed(view)
	if err != nil || len(extents) == 0 {
		return false
	}
	extent := extents[rng.IntN(len(extents))]
	n := t.names[extent.Name]
	at := rng.IntN(min(int(extent.Length), len(n.data), len(n.durable)))
	switch kind := rng.IntN(4); {
	case kind == 0:
		delete(t.names, extent.Name)
		delete(t.durable, extent.Name)
	case kind == 1:
		n.data, n.durable = n.data[:at], n.durable[:at]
	case kind == 2 && n.data[at] != 0:
		clear(sector(n.data, at/sectorSize))
		clear(sector(n.durable, at/sectorSize))
	default:
		n.data[at] ^= 1 << rng.IntN(8)
		n.durable[at] = n.data[at]
	}
	return true
}

func (m *FS) endDelays() {
	if m.interrupt != nil {
		close(m.interrupt)
		m.interrupt = nil
	}
}

// awaitSync lets the delay of a sync pass.
func (m *FS) awaitSync() {
	m.mu.Lock()
	if m.delay > 0 && m.interrupt == nil {
		m.interrupt = make(chan struct{})
	}
	delay, interrupt := m.delay, m.interrupt
	m.mu.Unlock()
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-interrupt:
		}
	}
}

// look runs op under the lock if the folder is still held.
func (f *folder) look(name string, op func() error) error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	err := fs.ErrClosed
	if f.tree.holder == f {
		err = op()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// change is look for an op that alters something.
func (f *folder) change(name string, op func() error) error {
	f.fs.mu.Lock()
	hook := f.fs.hook
	f.fs.mu.Unlock()
	if hook != nil {
		hook()
	}
	return f.look(name, op)
}

// grow is change for an op that needs room.
func (f *folder) grow(name string, op func()) error {
	return f.change(name, func() error {
		if f.fs.full {
			return syscall.ENOSPC
		}
		op()
		return nil
	})
}
