// Package fair lets many goroutines receive megabytes at once without starving the others.
//
// Go runs each busy goroutine for 10 ms or more in turn, and one that the network has woken goes
// last. So fifty uploads on one processor would delay every ping by half a second, and cost the
// node its lease.
package fair

import (
	"io"
	"runtime"
	"sync"
)

const (
	// stride is how many bytes take a fraction of a millisecond, even in memory that is new.
	stride = 128 << 10
	// fullRecord is the most that one read gives under TLS.
	fullRecord = 16 << 10
)

// Read reads a stride at most, and lets others run if there may well be more.
func Read(r io.Reader, p []byte) (int, error) {
	n, err := r.Read(p[:min(len(p), stride)])
	if n >= fullRecord && n < len(p) {
		runtime.Gosched()
	}
	return n, err
}

// growing keeps all but one of the long copies out of the scheduler's queue.
var growing sync.Mutex

// Grow returns a copy of b that has exactly the given capacity.
func Grow(b []byte, capacity int) []byte {
	if capacity > stride {
		growing.Lock()
		defer growing.Unlock()
		runtime.Gosched()
	}
	return append(make([]byte, 0, capacity), b...)
}
