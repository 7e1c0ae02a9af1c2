package transport

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Frame is one message as it arrived.
type Frame struct {
	Kind wire.Kind
	Call uint64 // what to pass to Link.Reply; 0 for a one-way message
	Body []byte // valid only during Handle
}

// A frame is the length of its body (4 bytes), its kind (1) and its call (8), all big-endian, and
// then the body. This layout and the start of a hello must stay the same in every version.
const (
	kindOffset = 4
	callOffset = 5
	headerSize = 13
)

// The transport's own kinds.
const (
	kindHello     = wire.TransportKinds + iota // hello
	kindPing                                   // padding
	kindPong                                   // empty
	kindRegrouped                              // empty: the sender's group is not that of its hello
	kindGoodbye                                // receipt
	kindSealed                                 // streamTally
	kindReply                                  // the reply's body
	kindRejected                               // text: the Handler's error
	kindOversize                               // text: the reply did not fit a frame
)

// text is an explanation for people.
type text string

func (t *text) Code(c *wire.Codec) { c.String((*string)(t), wire.MaxText) }

func textOf(err error) *text { return new(text(clip(err.Error(), wire.MaxText))) }

// A buffer holds whole frames on their way out.
type buffer struct {
	data  []byte
	codec wire.Codec
	batch bool // it has room for batchSize bytes, and is for gathering frames, not encoding them
}

func (b *buffer) bodySize() int { return len(b.data) - headerSize }

func (b *buffer) setCall(call uint64) { binary.BigEndian.PutUint64(b.data[callOffset:], call) }

// A bufferPool lends buffers to all the links of an endpoint, so that an idle link holds none.
// Batches have a pool of their own, or every caller's buffer would grow to the size of one.
type bufferPool struct{ frames, batches sync.Pool }

const (
	batchSize       = 64 << 10
	maxPooledBuffer = 256 << 10
)

// encode returns a buffer with one frame in it. A nil body is an empty one.
func (p *bufferPool) encode(kind wire.Kind, call uint64, body wire.Body) *buffer {
	b, _ := p.frames.Get().(*buffer)
	if b == nil {
		b = &buffer{data: make([]byte, 0, 512)}
	}
	b.data = appendFrame(b.data[:0], &b.codec, kind, call, body)
	return b
}

// appendFrame encodes a frame in the room of an empty slice, or elsewhere if that is too little.
func appendFrame(frame []byte, codec *wire.Codec, kind wire.Kind, call uint64, body wire.Body) []byte {
	frame = binary.BigEndian.AppendUint64(append(frame, 0, 0, 0, 0, byte(kind)), call)
	if body != nil {
		frame = codec.Append(frame, body)
	}
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-headerSize))
	return frame
}

// extend adds data to b, or to a batch that takes b's place. The sum must be within batchSize.
func (p *bufferPool) extend(b *buffer, data []byte) *buffer {
	if len(b.data)+len(data) > cap(b.data) {
		batch, _ := p.batches.Get().(*buffer)
		if batch == nil {
			batch = &buffer{data: make([]byte, 0, batchSize), batch: true}
		}
		batch.data = append(batch.data[:0], b.data...)
		p.put(b)
		b = batch
	}
	b.data = append(b.data, data...)
	return b
}

func (p *bufferPool) put(b *buffer) {
	switch {
	case b.batch:
		p.batches.Put(b)
	case cap(b.data) <= maxPooledBuffer:
		p.frames.Put(b)
	}
}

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

	size := max(len(r.buf), minReadBuffer)
	if r.end == size && (size < busyReadBuffer || r.start == 0) {
		size = min(2*size, max(need, busyReadBuffer))
	}
	r.resize(size)
	if need > busyReadBuffer {
		r.err = r.src.SetReadDeadline(time.Now().Add(largeBufferTTL))
	}

	n, err := r.src.Read(r.buf[r.end:])
	r.end += n
	if err != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		err = r.shrink()
	}
	if err != nil {
		r.err = err
	}
	return nil
}

// shrink gives up a large buffer, or tries again later if it is still in use.
func (r *frameReader) shrink() error {
	if r.end > busyReadBuffer {
		return r.src.SetReadDeadline(time.Now().Add(largeBufferTTL))
	}
	r.resize(min(len(r.buf), busyReadBuffer))
	return r.src.SetReadDeadline(time.Time{})
}

// resize moves the unread bytes to the front of a buffer of the given size.
func (r *frameReader) resize(size int) {
	unread := r.buf[r.start:r.end]
	if size != len(r.buf) {
		r.buf = make([]byte, size)
	} else if r.start == 0 {
		return
	}
	r.start, r.end = 0, copy(r.buf, unread)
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
