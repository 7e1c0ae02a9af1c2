package httpapi

import (
	"sync/atomic"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
)

const (
	// maxHeadSize fits a request line whose key is the longest, with every byte percent-encoded.
	maxHeadSize = 3*dht.MaxKeySize + 64<<10
	// smallSize is how much of a head or body is outside the budgets, so that large requests
	// cannot starve small ones. The limit on connections bounds it instead.
	smallSize = 16 << 10
	// spareConnections are taken beyond the limit, to answer probes and tell others why not.
	spareConnections = 256

	headTimeout = 10 * time.Second
	// idleTimeout is longer than that of common clients, so that they are the ones to hang up.
	idleTimeout = 2 * time.Minute
	// Each stride of a body, in either direction, has strideTimeout to pass.
	stride        = 64 << 10
	strideTimeout = 30 * time.Second
)

// limits bound what all callers together can take. Tests make them smaller.
type limits struct {
	connections, watches, listings, lookups int64
	headBytes, bodyBytes                    int64
}

func defaultLimits() limits {
	return limits{connections: 8192, watches: 4096, listings: 64, lookups: 64, headBytes: 64 << 20, bodyBytes: 256 << 20}
}

// A budget is an amount that callers share. It refuses rather than make anyone wait.
type budget struct {
	limit int64
	free  int64 // how much of each share is not counted
	used  atomic.Int64
}

func (b *budget) take(n int64) bool {
	for {
		used := b.used.Load()
		if used+n > b.limit {
			return false
		}
		if b.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

func (b *budget) give(n int64) { b.used.Add(-n) }

// A share is one caller's part of a budget. It is not safe for concurrent use.
type share struct {
	of   *budget
	size int64
}

// grow makes the share larger by n, if the budget has that much left.
func (s *share) grow(n int) bool {
	counted := min(int64(n), s.size+int64(n)-s.of.free)
	if counted > 0 && !s.of.take(counted) {
		return false
	}
	s.size += int64(n)
	return true
}

// release empties the share.
func (s *share) release() {
	if s.size > s.of.free {
		s.of.give(s.size - s.of.free)
	}
	s.size = 0
}
