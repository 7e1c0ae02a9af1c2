package disk_test

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/node/internal/disk"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func wantRefusal(t *testing.T, path string, want error, mentions ...string) {
	t.Helper()
	_, err := disk.Open(disk.OS(), path)
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
	for _, text := range append(mentions, path) {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q does not mention %q", err, text)
		}
	}
}

func wantMode(t *testing.T, path string, want os.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	if got := info.Mode().Perm(); got != want && runtime.GOOS != "windows" {
		t.Errorf("%s has mode %v, want %v", path, got, want)
	}
}

func TestRealDirectory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "b")
	n, err := open(disk.OS(), path)
	check(t, err)
	wantRefusal(t, path, disk.ErrLocked)
	check(t, n.dir.SetIdentity(&wire.Peer{ID: 7}))
	check(t, n.commit(n.put(1, wire.MaxFrame-16)))
	check(t, n.commit(n.put(2, 10)))
	n.dir.Abandon()
	for _, name := range []string{manifestName, identityName, segmentName(1)} {
		wantMode(t, filepath.Join(path, name), 0o600)
	}
	wantMode(t, path, 0o700)

	check(t, os.Chmod(path, 0o755))
	again, err := open(disk.OS(), path)
	check(t, err)
	wantMode(t, path, 0o700)
	var self wire.Peer
	if found, err := again.dir.Identity(&self); !found || self.ID != 7 || !again.equal(&n.model) {
		t.Errorf("came back as %v, %v with %v", self, err, again.keys)
	}
	for _, want := range []string{"set-aside-1", "set-aside-2"} {
		where, err := again.dir.SetAside()
		if err != nil || where != filepath.Join(path, want) {
			t.Fatalf("set aside in %s, %v", where, err)
		}
	}
	check(t, again.dir.Close())
	check(t, again.dir.Close())
	if err := again.dir.SetIdentity(&self); !errors.Is(err, os.ErrClosed) {
		t.Errorf("SetIdentity after Close: %v", err)
	}

	aside, err := open(disk.OS(), filepath.Join(path, "set-aside-1"))
	check(t, err)
	if !aside.equal(&n.model) {
		t.Errorf("what was set aside holds %v", aside.keys)
	}
	check(t, aside.dir.Close())
}

func TestForeignDirectoryIsLeftAlone(t *testing.T) {
	path := t.TempDir()
	check(t, os.Chmod(path, 0o755))
	check(t, os.Mkdir(filepath.Join(path, "lost+found"), 0o700))
	check(t, os.Mkdir(filepath.Join(path, "set-aside-1"), 0o700))
	check(t, os.WriteFile(filepath.Join(path, "notes.txt"), nil, 0o600))
	wantRefusal(t, path, disk.ErrForeign, "notes.txt")
	wantMode(t, path, 0o755)

	check(t, os.Remove(filepath.Join(path, "notes.txt")))
	dir, err := disk.Open(disk.OS(), path)
	check(t, err)
	check(t, dir.Close())
}

func TestNewerFormat(t *testing.T) {
	path := t.TempDir()
	data := append(binary.LittleEndian.AppendUint32([]byte("ringlet\n"), 9), "anything"...)
	data = binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
	check(t, os.WriteFile(filepath.Join(path, manifestName), data, 0o600))
	wantRefusal(t, path, disk.ErrNewerFormat, "format 9", "format 1")
}
