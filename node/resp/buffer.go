package resp

import (
	"math/bits"

	"github.com/ringlet-dht/ringlet/internal/fair"
)

// Buffers of idleBuffer bytes, times a power of two below bufferClasses, are pooled.
const (
	idleBuffer    = 512
	bufferClasses = 12
	busyBuffer    = 64 << 10 // the most that a buffer grows merely to save system calls
	pooledBuffer  = idleBuffer << (bufferClasses - 1)
)

// A buffer is bytes, and the loan that covers their capacity.
type buffer struct {
	server *Server
	bytes  []byte
	pooled *[]byte
	loan   loan
}

// bufferSize rounds a size up to one that a buffer can have.
func bufferSize(size int) int {
	if size > pooledBuffer {
		return size
	}
	return max(idleBuffer, 1<<bits.Len(uint(max(size, 1)-1)))
}

func bufferClass(size int) int { return bits.Len(uint(size/idleBuffer)) - 1 }

// tryResize changes the capacity to about size if the budget allows that now.
func (b *buffer) tryResize(size int) bool {
	size = bufferSize(size)
	l, ok := b.server.budget.try(size)
	if ok {
		b.move(size, l)
	}
	return ok
}

// resize changes the capacity to about size, or returns errBusy.
func (b *buffer) resize(size int) error {
	size = bufferSize(size)
	l, err := b.server.budget.await(b.server.ctx, size)
	if err == nil {
		b.move(size, l)
	}
	return err
}

func (b *buffer) move(size int, l loan) {
	next := buffer{server: b.server, loan: l}
	if size > pooledBuffer {
		next.bytes = fair.Grow(b.bytes, size)
	} else if next.pooled, _ = b.server.buffers[bufferClass(size)].Get().(*[]byte); next.pooled != nil {
		next.bytes = append(*next.pooled, b.bytes...)
	} else {
		next.bytes = fair.Grow(b.bytes, size)
		next.pooled = new(next.bytes[:0])
	}
	b.release()
	*b = next
}

func (b *buffer) room() int { return cap(b.bytes) - len(b.bytes) }

func (b *buffer) release() {
	if b.pooled != nil {
		b.server.buffers[bufferClass(cap(b.bytes))].Put(b.pooled)
	}
	b.loan.repay()
	b.bytes, b.pooled = nil, nil
}
