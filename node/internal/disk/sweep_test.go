package disk_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/node/internal/disk/memfs"
)

const (
	sweptKeys = 3000
	sweptSize = 4000 // so the live data is about that of 100,000 small keys
	batch     = 6
)

// fill sets every key, in a small part of the ring, as on a node among many.
func fill(t *testing.T, n *node, size int) {
	t.Helper()
	entries := make([]entry, batch)
	for key := 0; key < sweptKeys; key += batch {
		for i := range entries {
			entries[i] = n.put(key+i, size)
		}
		check(t, n.commit(entries...))
	}
}

func TestSizeUnderOverwrites(t *testing.T) {
	for name, restartEvery := range map[string]int{"in one run": 1 << 30, "in runs shorter than a lap": 250} {
		bubble(t, name, func(t *testing.T) {
			rng, fs := seeded(1), memfs.New()
			n := mustOpen(t, fs)
			fill(t, n, sweptSize)
			if n.swept > 0 {
				t.Errorf("swept %d bytes while the data only grew", n.swept)
			}
			const groups = 3 * sweptKeys / batch
			entries, swept, peak := make([]entry, batch), 0, int64(0)
			for group := 1; group <= groups; group++ {
				for i := range entries {
					entries[i] = n.put(rng.IntN(sweptKeys/2), sweptSize)
				}
				check(t, n.commit(entries...))
				peak = max(peak, fs.Size(dataPath))
				if group%restartEvery == 0 || group == groups {
					n.dir.Abandon()
					fs.PowerCut(rng)
					old := n
					if n, swept = mustOpen(t, fs), swept+old.swept; !n.equal(&old.model) {
						t.Fatalf("group %d: the replay differs", group)
					}
				}
			}
			size, pace := float64(peak)/float64(n.live), float64(swept)/(groups*batch*sweptSize)
			if t.Logf("peak %.2f times the live data, swept %.2f for each byte", size, pace); size > 2.5 || pace > 1.5 {
				t.Error("that is too much")
			}
		})
	}
}

func TestIdleLogShrinksAfterDeletes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := memfs.New()
		n := mustOpen(t, fs)
		fill(t, n, sweptSize)
		var deletes []entry
		for key := 100; key < sweptKeys; key++ {
			deletes = append(deletes, n.put(key, 0))
		}
		check(t, n.commit(deletes...))
		time.Sleep(time.Second)
		if size := fs.Size(dataPath); size > 8<<20 {
			t.Errorf("%d bytes are left", size)
		}
		fs.PowerCut(seeded(0))
		if !mustOpen(t, fs).equal(&n.model) {
			t.Error("the replay differs")
		}
	})
}

func TestIdleSweepEndsThoughLiveBytesIsWrong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := mustOpen(t, memfs.New())
		fill(t, n, sweptSize/2)
		n.Do(func() { n.live = 0 })
		check(t, n.commit(n.put(0, 0)))
		synctest.Wait()
		if n.swept > 3*sweptKeys*sweptSize/2 {
			t.Errorf("swept %d bytes", n.swept)
		}
	})
}
