package node_test

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/internal/disk"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

// readFiles returns the files of a directory that no node has open. A subfolder reads as empty.
func readFiles(t *testing.T, fs disk.FS, path string) map[string]string {
	t.Helper()
	folder, err := fs.Lock(path)
	must(t, err)
	names, err := folder.List()
	must(t, err)
	files := map[string]string{}
	for _, name := range names {
		if files[name] = ""; strings.HasPrefix(name, "set-aside-") {
			continue
		}
		f, err := folder.Open(name)
		must(t, err)
		size, err := f.Size()
		must(t, err)
		data := make([]byte, size)
		if size > 0 {
			must(t, errOf(f.ReadAt(data, 0)))
		}
		must(t, f.Close())
		files[name] = string(data)
	}
	must(t, folder.Close())
	return files
}

func writeFiles(t *testing.T, fs disk.FS, path string, files map[string]string) {
	t.Helper()
	folder, err := fs.Lock(path)
	must(t, err)
	for name, data := range files {
		f, err := folder.Create(name)
		must(t, err)
		must(t, errOf(f.WriteAt([]byte(data), 0)))
		must(t, f.Sync())
		must(t, f.Close())
	}
	must(t, folder.Sync("."))
	must(t, folder.Close())
}

// wantRefused checks that a node does not start, says why, and leaves its files as they were.
func wantRefused(t *testing.T, cfg node.Config, words ...string) {
	t.Helper()
	before := readFiles(t, cfg.Files, cfg.DataDir)
	n, err := node.Start(t.Context(), cfg)
	if err == nil {
		n.Kill()
	}
	wantError(t, err, node.ErrConfig, append(words, cfg.DataDir)...)
	same := func(a, b string) bool { return a == b }
	if !errors.Is(err, disk.ErrDamaged) { // a log that replays gives up the room that it had reserved
		same = func(a, b string) bool { return strings.TrimRight(a, "\x00") == strings.TrimRight(b, "\x00") }
	}
	if !maps.EqualFunc(before, readFiles(t, cfg.Files, cfg.DataDir), same) {
		t.Fatal("the files have changed")
	}
}

func damage(t *testing.T, r *nodetest.Ring, i, seed int) {
	t.Helper()
	if !r.Disk(i).Corrupt(seeded(seed), nodetest.DataDir) {
		t.Fatal("there is no log to damage")
	}
}

func TestDamagedNodeSetsFilesAsideAndRefills(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 3, fewPositions, longLeases)
		fill(t, r.Client(), "v")
		spoilIdentity := func(i int) {
			writeFiles(t, r.Disk(i), nodetest.DataDir, map[string]string{"ringlet.identity": "ringlet\n"})
		}
		for i, spoil := range []func(int){
			func(i int) { r.Stop(i); damage(t, r, i, i) },
			func(i int) { r.PowerCut(i); damage(t, r, i, i) },
			func(i int) { r.PowerCut(i); spoilIdentity(i) },
		} {
			old := r.Node(i).ID()
			spoil(i)
			r.Restart(i)
			if r.Node(i).ID() == old {
				t.Fatalf("node %d kept its identity", i)
			}
			if i == 0 { // its place is kept for a minute, which is cheaper to sleep through than to poll
				time.Sleep(55 * time.Second)
			}
			wantCopies(t, r, 3*storedKeys)
		}
		wantFilled(t, r.Dial(dht.Config{}), "v")
		r.Kill(0)
		names := slices.Sorted(maps.Keys(readFiles(t, r.Disk(0), nodetest.DataDir)))
		if !slices.Contains(names, "set-aside-1") {
			t.Fatalf("nothing is set aside among %v", names)
		}
	})
}

func TestDamagedNodeKeepsTheSettingsThatItsDirectoryHad(t *testing.T) {
	virtual(t, func(t *testing.T) {
		given := []ring.Point{1 << 60, 9 << 60}
		r := startDurable(t, 3, func(i int, cfg *node.Config) {
			if cfg.Zone, cfg.Weight, cfg.Positions = "east", 2, 3; i == 1 {
				cfg.Positions, cfg.Points = 0, given
			}
		})
		fill(t, r.Client(), "v")
		for i, positions := range []int{3, len(given)} {
			r.PowerCut(i)
			damage(t, r, i, i)
			cfg := r.Config(i)
			cfg.Zone, cfg.Weight, cfg.Positions, cfg.Points = "", 0, 0, nil
			n := startNode(t, cfg)
			must(t, n.Client().Wait(t.Context(), 3))
			s, err := n.Client().Status(t.Context())
			must(t, err)
			if s.ID == r.Node(i).ID() || s.Zone != "east" || s.Weight != 2 || len(s.Positions) != positions || s.Fixed != (i == 1) {
				t.Fatalf("%v came back as %v: zone %q, weight %v, %d positions, fixed %v", r.Node(i).ID(), s.ID, s.Zone, s.Weight, len(s.Positions), s.Fixed)
			}
		}
	})
}

func TestDamagedLastCopyStopsAndSaysSo(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		nodes, replicas int
		down            []int
	}{
		"alone":           {1, 3, []int{0}},
		"others are down": {3, 3, []int{0, 1, 2}},
		"one other is up": {3, 3, []int{0, 1}},
		"one replica":     {3, 1, []int{0}},
	} {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				r := startDurable(t, c.nodes, fewPositions, replicas(c.replicas))
				fill(t, r.Client(), "v")
				r.PowerCut(c.down...)
				damage(t, r, 0, c.nodes)
				wantRefused(t, r.Config(0), "damaged", "last copy", "recover")
				if len(c.down) > 1 { // as the message says, it starts once the others are up
					r.Restart(c.down[1:]...)
					r.Restart(0)
					wantFilled(t, r.Node(0).Client(), "v")
					wantCopies(t, r, 3*storedKeys)
				}
			})
		})
	}
}

func TestCopiedDirectoryIsRefused(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 3, fewPositions)
		fill(t, r.Client(), "v")
		r.Stop(1)
		writeFiles(t, r.Disk(3), nodetest.DataDir, readFiles(t, r.Disk(1), nodetest.DataDir))
		for range 2 { // the second time, the original is not where the copy remembers it
			r.Restart(1)
			r.Settle()
			wantRefused(t, r.Config(3), "a copy", r.Node(1).Addr())
			wantRefused(t, noSeeds(r.Config(3)), "a copy", r.Node(1).Addr())
			wantFilled(t, r.Node(1).Client(), "v")
			wantCopies(t, r, 3*storedKeys)
			r.Stop(1)
			r.Readdress(1)
		}
	})
}

func TestCopiedDirectoryDoesNotStartWhenTimeRunsOutInTheCheck(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 2, fewPositions)
		r.Stop(1)
		writeFiles(t, r.Disk(2), nodetest.DataDir, readFiles(t, r.Disk(1), nodetest.DataDir))
		r.Restart(1)
		r.Net().SetDelay(50 * time.Millisecond)
		ctx, cancel := context.WithTimeout(t.Context(), 40*time.Millisecond)
		defer cancel()
		n, err := node.Start(ctx, r.Config(2))
		if err == nil {
			n.Kill()
		}
		wantError(t, err, context.DeadlineExceeded)
	})
}

func TestDirectoryOfAnotherRingIsRefusedUnlessUnused(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 1, fewPositions)
		put(t, r.Client(), "k", "v")

		used := startNode(t, noSeeds(r.Config(1)))
		put(t, used.Client(), "own", "v")
		must(t, used.Close(t.Context()))
		wantRefused(t, r.Config(1), "on another", "empty data directory")

		must(t, startNode(t, noSeeds(r.Config(2))).Close(t.Context()))
		wantValue(t, startNode(t, r.Config(2)).Client(), "k", "v")
	})
}

func TestUnusableDirectoriesAreRefusedByName(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 1, fewPositions)
		put(t, r.Client(), "k", "v")
		second := r.Config(0)
		second.Listen = "127.0.0.1:7401"
		wantError(t, errOf(node.Start(t.Context(), second)), node.ErrConfig, nodetest.DataDir, "in use by another node")
		put(t, r.Client(), "k", "still served")
		r.Stop(0)

		heavier := r.Config(0)
		heavier.Weight = 2
		wantRefused(t, heavier, "cannot change")

		files := readFiles(t, r.Disk(0), nodetest.DataDir)
		for _, name := range []string{"ringlet.identity", "ringlet.manifest"} {
			data := []byte(files[name][:len(files[name])-4])
			binary.LittleEndian.PutUint32(data[len("ringlet\n"):], disk.Format+1)
			files[name] = string(binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))))
		}
		writeFiles(t, r.Disk(0), nodetest.DataDir, files)
		wantRefused(t, r.Config(0), "newer release", "format 2")

		writeFiles(t, r.Disk(1), nodetest.DataDir, map[string]string{"thesis.txt": "mine"})
		wantRefused(t, r.Config(1), "thesis.txt")
	})
}
