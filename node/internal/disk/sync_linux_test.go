package disk

import (
	"os"
	"path/filepath"
	"testing"
	"unsafe"
)

func TestSyncerSyncsAndReportsFailure(t *testing.T) {
	if got := [2]uintptr{unsafe.Sizeof(aioRequest{}), unsafe.Sizeof(aioResult{})}; got != [2]uintptr{64, 32} {
		t.Fatalf("the kernel's structures have sizes 64 and 32, not %v", got)
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err != nil {
		t.Fatal(err)
	}
	pipe, other, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range []*os.File{file, pipe, other} {
		t.Cleanup(func() { _ = f.Close() })
	}
	s := newSyncer()
	for _, state := range []string{"open", "closed"} {
		for range 3 { // more than the one request that it has room for
			if _, err := file.WriteString("data"); err != nil {
				t.Fatal(err)
			}
			if err := s.sync(file); err != nil {
				t.Errorf("%s: %v", state, err)
			}
		}
		if s.sync(pipe) == nil {
			t.Errorf("%s: a pipe cannot be synced, yet there was no error", state)
		}
		s.close()
	}
}
