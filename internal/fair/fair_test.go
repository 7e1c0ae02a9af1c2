package fair

import (
	"bytes"
	"io"
	"runtime"
	"sync/atomic"
	"testing"
)

// pieces gives so many bytes at each read, and never blocks.
type pieces int

func (n pieces) Read(p []byte) (int, error) { return min(int(n), len(p)), nil }

func TestOthersRunDuringALongRead(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	body := make([]byte, 1<<20)
	for _, r := range []io.Reader{pieces(len(body)), pieces(fullRecord)} {
		var ran atomic.Bool
		go ran.Store(true)
		for rest := body; len(rest) > 0; {
			n, _ := Read(r, rest)
			rest = rest[n:]
		}
		if !ran.Load() {
			t.Errorf("nothing else ran while a megabyte came in pieces of %v", r)
		}
	}
}

func TestGrowKeepsTheBytes(t *testing.T) {
	old := []byte("kept")
	for _, capacity := range []int{len(old), stride + 1} {
		if b := Grow(old, capacity); !bytes.Equal(b, old) || cap(b) != capacity || &b[0] == &old[0] {
			t.Errorf("got %q with capacity %d, want a copy with %d", b, cap(b), capacity)
		}
	}
}
