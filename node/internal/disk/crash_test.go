package disk_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/node/internal/disk"
	"github.com/ringlet-dht/ringlet/node/internal/disk/memfs"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// faultAt has fault happen before the nth change to fs from now, and reports whether it has.
func faultAt(fs *memfs.FS, n int, fault func()) (happened func() bool) {
	var changes atomic.Int64
	fs.BeforeChange(func() {
		if changes.Add(1) == int64(n+1) {
			fault()
		}
	})
	return func() bool { return changes.Load() > int64(n) }
}

func randomEvent(rng *rand.Rand, n *node) []entry {
	entries := make([]entry, 1+rng.IntN(12))
	for i := range entries {
		switch key := rng.IntN(64) << (keyBits - 6); rng.IntN(200) {
		case 0:
			entries[i] = entry{kind: stateKind}
		case 1, 2, 3, 4:
			entries[i] = n.put(key, 0)
		default: // the higher keys change so rarely that only the sweep keeps them
			entries[i] = n.put(key>>rng.IntN(2)>>rng.IntN(8)&^63, 1+rng.IntN(1500))
		}
	}
	return entries
}

// After each fault, in the log or in the replay before it, what is replayed must be exactly the
// state after the last event that was acknowledged or after the one in flight.
func TestCrashesLoseNothingSynced(t *testing.T) {
	for seed := range 6 {
		bubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng, fs := seeded(seed), memfs.New()
			safe, swept := &model{keys: map[uint64]item{}}, 0
			var inFlight []entry
			for round := range 60 {
				fs.FailSyncs(false)
				fs.SetFull(false)
				cutter := seeded(rng.Int())
				cut := func() { fs.PowerCut(cutter) }
				faults := []func(){cut, cut, cut, fs.Kill, func() { fs.FailSyncs(true) }, func() { fs.SetFull(true) }}
				happened := faultAt(fs, rng.IntN([]int{12, 80}[rng.IntN(2)]), faults[rng.IntN(len(faults))])
				n, err := open(fs, dataPath, disk.SmallSegments)
				if err != nil {
					if !happened() {
						t.Fatalf("round %d: %v", round, err)
					}
					continue
				}
				if !n.equal(safe) {
					for i := range inFlight {
						safe.apply(&inFlight[i])
					}
				}
				if !n.equal(safe) {
					t.Fatalf("round %d: replayed up to version %d, want %d, or the keys differ", round, n.version, safe.version)
				}
				for {
					inFlight = randomEvent(rng, n)
					if n.commit(inFlight...) != nil {
						break
					}
					for i := range inFlight {
						safe.apply(&inFlight[i])
					}
					if rng.IntN(10) == 0 {
						time.Sleep(time.Second)
					}
					synctest.Wait()
				}
				n.dir.Abandon()
				swept += n.swept
			}
			if size := fs.Size(dataPath); swept == 0 || size > 300<<10 {
				t.Errorf("swept %d bytes and left %d", swept, size)
			}
		})
	}
}

// Some moments are too rare for chance: this tries each one of a stretch that starts, recycles and
// frees segments.
func TestPowerCutAtEveryMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for moment, done := 0, false; !done; moment++ {
			fs := memfs.New()
			n := mustOpen(t, fs, disk.SmallSegments)
			check(t, n.commit(n.put(900, 100), entry{kind: stateKind}))
			happened := faultAt(fs, moment, func() { fs.PowerCut(seeded(moment)) })
			for i := 0; i < 20 && n.commit(n.put(0, 9<<10)) == nil; i++ {
				synctest.Wait()
			}
			n.dir.Abandon()
			done = !happened()
			fs.BeforeChange(nil)
			again := mustOpen(t, fs)
			if again.version < n.acked || again.keys[900].size != 100 || again.state != 2 {
				t.Fatalf("moment %d: replayed %+v after version %d was synced", moment, again.model, n.acked)
			}
			again.dir.Abandon()
		}
	})
}

func TestWhatWasReplayedIsDurable(t *testing.T) {
	for seed := range 20 {
		bubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			fs := memfs.New()
			n := mustOpen(t, fs)
			check(t, n.commit(n.put(1, 10)))
			fs.FailSyncs(true)
			if n.commit(n.put(2, 3000)) == nil {
				t.Fatal("a failed sync was acknowledged")
			}
			n.dir.Abandon()
			fs.FailSyncs(false)
			cached := mustOpen(t, fs)
			fs.PowerCut(seeded(seed))
			if again := mustOpen(t, fs); len(cached.keys) != 2 || !again.equal(&cached.model) {
				t.Errorf("replayed %v and then %v", cached.keys, again.keys)
			}
		})
	}
}

func TestClearingIsAtomic(t *testing.T) {
	for name, clear := range map[string]func(*disk.Dir) error{
		"Reset":    (*disk.Dir).Reset,
		"SetAside": func(d *disk.Dir) error { _, err := d.SetAside(); return err },
	} {
		bubble(t, name, func(t *testing.T) {
			for try, done := 0, false; !done; try++ {
				rng, fs := seeded(try), memfs.New()
				n := mustOpen(t, fs)
				check(t, n.dir.SetIdentity(&wire.Peer{ID: 7}))
				check(t, n.commit(n.put(1, 10)))
				happened := faultAt(fs, try/16, func() { fs.PowerCut(rng) })
				cleared := clear(n.dir) == nil
				n.dir.Abandon()
				done = !happened()
				faultAt(fs, rng.IntN(20), func() { fs.PowerCut(rng) }) // while Open finishes the job
				if dir, err := disk.Open(fs, dataPath); err == nil {
					dir.Abandon()
				}
				fs.BeforeChange(nil)
				fs.PowerCut(rng)

				n = mustOpen(t, fs)
				found, err := n.dir.Identity(new(wire.Peer))
				check(t, err)
				if found != (len(n.keys) == 1) || found && cleared {
					t.Fatalf("try %d: identity %v, keys %v, cleared %v", try, found, n.keys, cleared)
				}
				check(t, n.dir.Close())
				if name == "SetAside" && !found {
					checkSetAside(t, fs)
				}
			}
		})
	}
}

// checkSetAside moves the files back and expects the old log.
func checkSetAside(t *testing.T, fs disk.FS) {
	t.Helper()
	tamper(t, fs, func(f disk.Folder) {
		for _, name := range []string{manifestName, identityName, segmentName(1)} {
			check(t, f.Rename("set-aside-1/"+name, name))
		}
	})
	if n := mustOpen(t, fs); len(n.keys) != 1 {
		t.Fatalf("what was set aside holds %v", n.keys)
	}
}

func TestSetIdentityIsAtomic(t *testing.T) {
	for try := range 200 {
		fs := memfs.New()
		faultAt(fs, try%20, func() { fs.PowerCut(seeded(try)) })
		var stored wire.NodeID
		if dir, err := disk.Open(fs, dataPath); err == nil {
			for dir.SetIdentity(&wire.Peer{ID: stored + 1}) == nil {
				stored++
			}
			dir.Abandon()
		}
		dir, err := disk.Open(fs, dataPath)
		check(t, err)
		var got wire.Peer
		_, err = dir.Identity(&got)
		if err != nil || !slices.Contains([]wire.NodeID{stored, stored + 1}, got.ID) {
			t.Fatalf("try %d: got %v, %v after storing %v", try, got.ID, err, stored)
		}
	}
}
