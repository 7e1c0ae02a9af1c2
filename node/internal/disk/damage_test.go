package disk_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/node/internal/disk"
	"github.com/ringlet-dht/ringlet/node/internal/disk/memfs"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	manifestName = "ringlet.manifest"
	identityName = "ringlet.identity"
)

func segmentName(n int) string { return fmt.Sprintf("log-%016x", n) }

// tamper gives change the files of a directory that is not open.
func tamper(t *testing.T, fs disk.FS, change func(disk.Folder)) {
	t.Helper()
	folder, err := fs.Lock(dataPath)
	check(t, err)
	change(folder)
	check(t, folder.Close())
}

// files is the contents of a directory.
type files map[string][]byte

func readFiles(t *testing.T, fs disk.FS) files {
	t.Helper()
	all := files{}
	tamper(t, fs, func(f disk.Folder) {
		names, err := f.List()
		check(t, err)
		for _, name := range names {
			file, err := f.Open(name)
			check(t, err)
			size, err := file.Size()
			check(t, err)
			all[name] = make([]byte, size)
			_, err = file.ReadAt(all[name], 0)
			check(t, err)
		}
	})
	return all
}

func (all files) mount(t *testing.T) *memfs.FS {
	t.Helper()
	fs := memfs.New()
	tamper(t, fs, func(f disk.Folder) {
		for name, data := range all {
			file, err := f.Create(name)
			check(t, err)
			_, err = file.WriteAt(data, 0)
			check(t, errors.Join(err, file.Sync()))
		}
		check(t, f.Sync("."))
	})
	return fs
}

func wantDamage(t *testing.T, fs disk.FS, what, blamed string) {
	t.Helper()
	n, err := open(fs, dataPath)
	if err == nil {
		n.dir.Abandon()
	}
	if !errors.Is(err, disk.ErrDamaged) || !strings.Contains(err.Error(), blamed) {
		t.Fatalf("%s: got %v, want damage to %s", what, err, blamed)
	}
}

// grow adds a segment, or the first, with a few groups.
func grow(t *testing.T, fs disk.FS) {
	t.Helper()
	n := mustOpen(t, fs, disk.SmallSegments)
	if len(n.keys) > 0 {
		check(t, n.commit(n.put(len(n.keys), 16<<10)))
	}
	for range 3 {
		check(t, n.commit(n.put(len(n.keys), 2000)))
	}
	check(t, n.dir.Close())
}

func TestDamageIsNotAShorterHistory(t *testing.T) {
	fs, other := memfs.New(), memfs.New()
	grow(t, fs)
	grow(t, fs)
	earlier := readFiles(t, fs)
	grow(t, fs)
	for range 3 {
		grow(t, other)
	}
	oldest, middle, newest := segmentName(1), segmentName(2), segmentName(3)
	for what, c := range map[string]struct {
		blamed string
		damage func(files)
	}{
		"flipped bit":      {middle, func(f files) { f[middle][9000] ^= 1 }},
		"zeroed block":     {oldest, func(f files) { clear(f[oldest][4096:8192]) }},
		"zeroed tail":      {newest, func(f files) { clear(f[newest][4096:]) }},
		"truncated middle": {middle, func(f files) { f[middle] = f[middle][:8192] }},
		"truncated newest": {newest, func(f files) { f[newest] = f[newest][:4096] }},
		"emptied newest":   {newest, func(f files) { f[newest] = nil }},
		"missing oldest":   {oldest, func(f files) { delete(f, oldest) }},
		"missing middle":   {middle, func(f files) { delete(f, middle) }},
		"missing newest":   {newest, func(f files) { delete(f, newest) }},
		"missing all":      {newest, func(f files) { delete(f, oldest); delete(f, middle); delete(f, newest) }},
		"missing manifest": {manifestName, func(f files) { delete(f, manifestName) }},
		"swapped":          {middle, func(f files) { f[oldest], f[middle] = f[middle], f[oldest] }},
		"another log's":    {middle, func(f files) { f[middle] = readFiles(t, other)[middle] }},
		"stale segment":    {middle, func(f files) { f[middle] = earlier[middle] }},
		"stale groups":     {newest, func(f files) { copy(f[newest][52:], f[middle][52:]) }},
		"stale manifest":   {manifestName, func(f files) { f[manifestName] = earlier[manifestName] }},
	} {
		all := readFiles(t, fs)
		c.damage(all)
		wantDamage(t, all.mount(t), what, c.blamed)
	}
	for seed := range 30 {
		copied := readFiles(t, fs).mount(t)
		if !copied.Corrupt(seeded(seed), dataPath) {
			t.Fatal("found nothing to corrupt")
		}
		wantDamage(t, copied, fmt.Sprint("seed ", seed), "log-")
	}
}

func TestEveryByteIsChecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := memfs.New()
		n := mustOpen(t, fs)
		for key := range 3 {
			check(t, n.commit(n.put(key, 20)))
		}
		time.Sleep(51 * time.Millisecond) // for the seal
		n.dir.Abandon()
		for _, name := range []string{manifestName, segmentName(1)} {
			all := readFiles(t, fs)
			for i := range bytes.TrimRight(all[name], "\x00") {
				all[name][i] ^= 2
				wantDamage(t, all.mount(t), fmt.Sprint("byte ", i), name)
				all[name][i] ^= 2
			}
		}
	})
}

func TestUnsealedGroups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, name := memfs.New(), segmentName(1)
		grow(t, fs)
		genuine := bytes.TrimRight(readFiles(t, fs)[name], "\x00")
		n := mustOpen(t, fs)
		check(t, n.commit(n.put(10, 100)))
		check(t, n.commit(entry{kind: keyKind, key: 11, value: genuine}))
		n.dir.Abandon()

		all := readFiles(t, fs)
		clear(all[name][len(genuine):][:50])
		wantDamage(t, all.mount(t), "a synced group with one after it", name)

		all = readFiles(t, fs)
		const headers = 30 // of the group, the entry and the value
		clear(all[name][bytes.LastIndex(all[name], genuine)-headers:][:headers])
		fs = all.mount(t)
		if n = mustOpen(t, fs); n.keys[10].size != 100 || len(n.keys) != 4 {
			t.Errorf("a torn group whose value imitates groups left %v", n.keys)
		}
		n.dir.Abandon()
		if bytes.Contains(readFiles(t, fs)[name][1:], genuine) {
			t.Error("the torn tail is still there")
		}
	})
}

func TestDamagedIdentity(t *testing.T) {
	fs := memfs.New()
	n := mustOpen(t, fs)
	check(t, n.dir.SetIdentity(&wire.Peer{ID: 7}))
	check(t, n.commit(n.put(1, 1)))
	check(t, n.dir.Close())
	for what, damage := range map[string]func(files){
		"flipped": func(f files) { f[identityName][12] ^= 1 },
		"empty":   func(f files) { f[identityName] = nil },
		"missing": func(f files) { delete(f, identityName) },
	} {
		all := readFiles(t, fs)
		damage(all)
		dir := mustOpen(t, all.mount(t)).dir
		if _, err := dir.Identity(new(wire.Peer)); !errors.Is(err, disk.ErrDamaged) {
			t.Errorf("%s: got %v", what, err)
		}
		_, err := dir.SetAside()
		check(t, err)
		if found, err := dir.Identity(new(wire.Peer)); found || err != nil {
			t.Errorf("%s: after SetAside got %v, %v", what, found, err)
		}
	}
}
