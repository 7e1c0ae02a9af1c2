package disk_test

import (
	"errors"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/node/internal/disk"
	"github.com/ringlet-dht/ringlet/node/internal/disk/memfs"
)

func TestSyncsKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := memfs.New()
		n := mustOpen(t, fs)
		check(t, n.commit(n.put(0, 1)))
		time.Sleep(time.Second)
		fs.SetSyncDelay(10 * time.Millisecond)
		var got []int
		note := func(i int) func() { return func() { got = append(got, i) } }
		expect := func(want ...int) {
			t.Helper()
			synctest.Wait()
			n.mu.Lock()
			defer n.mu.Unlock()
			if !slices.Equal(got, want) {
				t.Fatalf("ran %v, want %v", got, want)
			}
		}
		e := n.put(1, 10)
		n.Do(func() {
			n.log.Sync(note(0))
			n.log.Save(&e)
			n.log.Sync(func() { n.log.Sync(note(3)) })
		})
		expect(0)
		n.Do(func() {
			n.log.Sync(note(1)) // needs only the group in flight
			n.log.Save(&e)
			n.log.Sync(note(2))
		})
		time.Sleep(10 * time.Millisecond)
		expect(0, 1)
		time.Sleep(10 * time.Millisecond)
		expect(0, 1, 2, 3)
	})
}

func TestSavesReachTheDiskWithoutSync(t *testing.T) {
	for name, wait := range map[string]func(*node){
		"soon":     func(*node) { synctest.Wait() },
		"on Close": func(n *node) { _ = n.dir.Close() },
	} {
		bubble(t, name, func(t *testing.T) {
			fs := memfs.New()
			n := mustOpen(t, fs)
			e := n.put(1, 10)
			n.Do(func() { n.log.Save(&e) })
			wait(n)
			fs.PowerCut(seeded(0))
			if len(mustOpen(t, fs).keys) != 1 {
				t.Error("the entry was lost")
			}
		})
	}
}

func TestFailuresAreNeverAcknowledged(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(*memfs.FS)
		want  error
		after time.Duration
	}{
		"full":        {func(fs *memfs.FS) { fs.SetFull(true) }, syscall.ENOSPC, 0},
		"failed sync": {func(fs *memfs.FS) { fs.FailSyncs(true) }, syscall.EIO, 0},
		"stuck":       {func(fs *memfs.FS) { fs.SetSyncDelay(time.Hour) }, disk.ErrStuck, disk.StuckAfter},
	} {
		bubble(t, name, func(t *testing.T) {
			fs := memfs.New()
			n := mustOpen(t, fs)
			check(t, n.commit(n.put(1, 10)))
			c.fault(fs)
			start := time.Now()
			err := n.commit(n.put(2, 10))
			if took := time.Since(start); !errors.Is(err, c.want) || took < c.after || took > c.after*11/10 {
				t.Errorf("got %v after %v", err, took)
			}
			fs.SetSyncDelay(0)
			n.Do(func() { n.log.Sync(func() { t.Error("synced after the failure") }) })
			time.Sleep(time.Minute)
			if err := n.dir.Close(); !errors.Is(err, c.want) || n.acked != 1 || len(n.failed) > 0 {
				t.Errorf("Close gave %v, with version %d acknowledged and %d more failures", err, n.acked, len(n.failed))
			}
		})
	}
}

func TestSlowDiskIsNotStuckAndCloseIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := memfs.New()
		n := mustOpen(t, fs)
		fs.SetSyncDelay(disk.StuckAfter * 9 / 10)
		check(t, n.commit(n.put(1, 1<<20)))
		check(t, n.commit(n.put(2, 10)))
		time.Sleep(time.Minute)

		fs.SetSyncDelay(time.Hour)
		e, start := n.put(3, 10), time.Now()
		n.Do(func() { n.log.Save(&e) })
		if err := n.dir.Close(); !errors.Is(err, disk.ErrStuck) || time.Since(start) > disk.StuckAfter*11/10 {
			t.Errorf("Close gave %v after %v", err, time.Since(start))
		}
		fs.SetSyncDelay(0)
		mustOpen(t, fs)
	})
}

func TestIdleLogIsSmallAndQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := memfs.New()
		n := mustOpen(t, fs)
		check(t, n.commit(entry{kind: stateKind}))
		time.Sleep(time.Second)
		touched := faultAt(fs, 0, func() {})
		time.Sleep(100 * 365 * 24 * time.Hour) // any repeating timer would make this endless
		if size := fs.Size(dataPath); touched() || size > 5<<10 {
			t.Errorf("%d bytes, touched while idle: %v", size, touched())
		}
	})
}

func TestSteadyCommitsDoNotAllocate(t *testing.T) {
	n := mustOpen(t, memfs.New())
	e, synced := n.put(1, 100), make(chan struct{}, 1)
	nothing, done := func() {}, func() { synced <- struct{}{} }
	event := func() {
		for range 20 {
			n.log.Save(&e)
			n.log.Sync(nothing)
		}
		n.log.Sync(done)
	}
	if allocs := testing.AllocsPerRun(200, func() { n.Do(event); <-synced }); allocs > 0 {
		t.Errorf("%v allocations for each group", allocs)
	}
}

func TestMemoryIsReturnedAfterABurst(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	path := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		n, err := open(disk.OS(), path)
		check(t, err)
		defer n.dir.Abandon()
		n.value(4 << 20)
		before := heap()
		for key := range 3 {
			check(t, n.commit(n.put(key, 4<<20)))
		}
		time.Sleep(time.Second)
		if kept := heap() - before; kept > 1<<20 {
			t.Errorf("%d bytes are still held", kept)
		}
	})
}

func BenchmarkCommit(b *testing.B) {
	for name, callers := range map[string]int{"lone": 1, "200": 200} {
		b.Run(name, func(b *testing.B) {
			n, err := open(disk.OS(), b.TempDir())
			check(b, err)
			defer n.dir.Abandon()
			rng, entries := seeded(0), make([]entry, callers)
			for b.Loop() {
				for i := range entries {
					entries[i] = n.put(rng.IntN(1<<keyBits), 116)
				}
				check(b, n.commit(entries...))
			}
		})
	}
}
