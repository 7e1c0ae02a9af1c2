package store

import (
	"sync"
	"unsafe"
)

// A pagePool recycles emptied pages. Simply dropping them would let the process double in size
// before the collector ran, and keeping them for good would never let it shrink; a sync.Pool
// keeps them for two collections.
type pagePool struct {
	bySize map[int]*sync.Pool // of pointers to a first byte: pooling a slice would allocate
}

// get returns a page of the given size, not zeroed.
func (p *pagePool) get(size int) []byte {
	if pool := p.bySize[size]; pool != nil {
		if first, ok := pool.Get().(*byte); ok {
			return unsafe.Slice(first, size)
		}
	}
	return make([]byte, size)
}

func (p *pagePool) put(data []byte) {
	if p.bySize == nil {
		p.bySize = make(map[int]*sync.Pool)
	}
	pool := p.bySize[len(data)]
	if pool == nil {
		pool = new(sync.Pool)
		p.bySize[len(data)] = pool
	}
	pool.Put(&data[0])
}
