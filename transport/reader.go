package transport

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/ringlet-dht/ringlet/internal/fair"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A source is the receiving half of a stream.
type source interface {
	io.Reader
	SetReadDeadline(time.Time) error
}

// A frameReader cuts a stream into frames. Its buffer grows only when arriving bytes fill it.
type frameReader struct {
	src        source
	limit      int // on a body
	buf        []byte
	start, end int   // of the bytes not yet returned
	err        error // from src, to report once those bytes are used up

	budget  *budget      // nil if the buffer counts against none
	charged atomic.Int64 // the part of the buffer that does
	skip    int          // bytes still to come of a frame for which there was no room
	flow    flow
}

const (
	minReadBuffer  = 1 << 10
	busyReadBuffer = 128 << 10   // only a frame that needs it makes the buffer larger than this
	largeBufferTTL = time.Second // and then only until so long after the last such frame
)

// next returns a frame if a whole one is buffered. Its body is valid until the next fill.
func (r *frameReader) next() (f Frame, ok bool) {
	data := r.buf[r.start:r.end]
	if len(data) < headerSize {
		return Frame{}, false
	}
	size := binary.BigEndian.Uint32(data)
	if size > uint32(r.limit) || int(size) > len(data)-headerSize {
		return Frame{}, false
	}
	end := headerSize + int(size)
	r.start += end
	return Frame{
		Kind: wire.Kind(data[kindOffset]),
		Call: binary.BigEndian.Uint64(data[callOffset:]),
		Body: data[headerSize:end:end],
	}, true
}

// fill waits for more bytes, once next has no frame left. It returns io.EOF only if the stream
// ended between frames.
func (r *frameReader) fill() error {
	need := headerSize
	if r.end-r.start >= headerSize {
		size := binary.BigEndian.Uint32(r.buf[r.start:])
		if size > uint32(r.limit) {
			return malformed("a frame of %d bytes is over the limit of %d", size, r.limit)
		}
		need += int(size)
	}
	if r.err == io.EOF && r.start < r.end {
		return malformed("the stream ended inside a frame")
	}
	if r.err != nil {
		return r.err
	}

	if r.start > 0 {
		r.flow.moved.Add(leastProgress)
	}
	size, ok := r.nextSize(need)
	if !ok {
		r.refuse(need)
		return nil
	}
	r.resize(size)
	if need > busyReadBuffer {
		r.err = r.src.SetReadDeadline(time.Now().Add(largeBufferTTL))
	}

	n, err := r.receive(r.buf[r.end:])
	r.end += n
	if err != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		err = r.shrink()
	}
	if err != nil {
		r.err = err
	}
	return nil
}

// caughtUp reports whether the last fill took all that had arrived.
func (r *frameReader) caughtUp() bool { return r.end < len(r.buf) }

// nextSize returns the size of buffer for the next read, or false if the budget has no room for
// more of the frame at its start, which needs so many bytes.
func (r *frameReader) nextSize(need int) (size int, ok bool) {
	size = max(len(r.buf), minReadBuffer)
	switch {
	case size > busyReadBuffer && r.start > 0:
		if r.end-r.start < busyReadBuffer && !r.mayHold(size) { // others get their turn
			return busyReadBuffer, true
		}
	case r.end == size && (size < busyReadBuffer || r.start == 0):
		if grown := min(2*size, max(need, busyReadBuffer)); r.mayHold(grown) {
			return grown, true
		}
		return size, r.start > 0
	}
	return size, true
}

func (r *frameReader) mayHold(size int) bool {
	return r.budget == nil || r.budget.admits(int64(size), MaxReceiving)
}

// receive reads from the stream, and leaves out the rest of a refused frame.
func (r *frameReader) receive(room []byte) (int, error) {
	inside := r.end > 0 || r.skip > 0
	if inside {
		r.flow.pending.Store(true)
	}
	n, err := r.src.Read(room)
	if inside {
		r.flow.pending.Store(false)
		r.flow.moved.Add(uint32(n))
	}
	if skipped := min(r.skip, n); skipped > 0 {
		r.skip -= skipped
		n = copy(room, room[skipped:n])
	}
	return n, err
}

// refuse turns the frame that fills the buffer, and needs more, into an empty one of kindBusy.
// Its sender thus hears at once, and the frames behind it are not held up.
func (r *frameReader) refuse(need int) {
	r.skip, r.end = need-r.end, headerSize
	binary.BigEndian.PutUint32(r.buf, 0)
	r.buf[kindOffset] = byte(kindBusy)
	r.resize(freeBytes)
}

// interrupt makes the reader shrink its buffer. Any goroutine may call it.
func (r *frameReader) interrupt() {
	if r.charged.Load() > 0 {
		_ = r.src.SetReadDeadline(time.Now()) // the reader meets any error itself
	}
}

// shrink gives up the room that the buffer does not need, and tries again later if it is still large.
func (r *frameReader) shrink() error {
	if r.end > busyReadBuffer {
		return r.src.SetReadDeadline(time.Now().Add(largeBufferTTL))
	}
	r.resize(min(len(r.buf), max(2*r.end, freeBytes), busyReadBuffer))
	return r.src.SetReadDeadline(time.Time{})
}

// charge makes a buffer of that size the reader's part of the budget.
func (r *frameReader) charge(size int) {
	if r.budget != nil {
		owed := int64(max(size-freeBytes, 0))
		r.budget.used.Add(owed - r.charged.Swap(owed))
	}
}

// resize moves the unread bytes to the front of a buffer of the given size.
func (r *frameReader) resize(size int) {
	unread := r.buf[r.start:r.end]
	if size != len(r.buf) {
		r.charge(size)
		r.buf = fair.Grow(unread, size)[:size]
	} else if r.start > 0 {
		copy(r.buf, unread)
	}
	r.start, r.end = 0, len(unread)
}

// read waits for one frame.
func (r *frameReader) read() (Frame, error) {
	for {
		if f, ok := r.next(); ok {
			return f, nil
		}
		if err := r.fill(); err != nil {
			return Frame{}, err
		}
	}
}
