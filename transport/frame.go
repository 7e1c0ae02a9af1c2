package transport

import (
	"encoding/binary"
	"slices"
	"sync"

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
	kindProgress                               // progress
	kindReply                                  // the reply's body
	kindRejected                               // text: the Handler's error
	kindOversize                               // text: the reply did not fit a frame
	kindBusy                                   // empty: there was no room for the request, and it was not handled
	kindDropped                                // empty: there was no room for the reply
)

// text is an explanation for people.
type text string

func (t *text) Code(c *wire.Codec) { c.String((*string)(t), wire.MaxText) }

func textOf(err error) *text { return new(text(wire.Clip(err.Error(), wire.MaxText))) }

// A buffer holds whole frames on their way out.
type buffer struct {
	data  []byte
	codec wire.Codec
	batch bool // it has room for batchSize bytes, and is for gathering frames, not encoding them
}

func (b *buffer) bodySize() int { return len(b.data) - headerSize }

func (b *buffer) setCall(call uint64) { binary.BigEndian.PutUint64(b.data[callOffset:], call) }

// A bufferPool lends buffers to all the links of an endpoint, so that an idle link holds none.
// Each size has a pool of its own, or every buffer would grow to the largest.
type bufferPool struct{ frames, batches, large sync.Pool }

const batchSize = 64 << 10

// encode returns a buffer with one frame in it. A nil body is an empty one.
func (p *bufferPool) encode(kind wire.Kind, call uint64, body wire.Body) *buffer {
	b, _ := p.frames.Get().(*buffer)
	if b == nil {
		b = &buffer{data: make([]byte, 0, 512)}
	}
	b.data = appendHeader(b.data[:0], kind, call)
	if body != nil {
		frame, size := b.codec.AppendWithin(b.data, body)
		if frame == nil {
			b = p.enlarge(b, size)
			frame = b.codec.Append(b.data, body)
		}
		b.data = frame
	}
	setLength(b.data)
	return b
}

// enlarge returns b, or a buffer that takes its place, with room for so many bytes.
func (p *bufferPool) enlarge(b *buffer, size int) *buffer {
	if size > LargeFrame {
		if large, _ := p.large.Get().(*buffer); large != nil && size <= cap(large.data) && cap(large.data) <= 2*size {
			large.data = append(large.data[:0], b.data...)
			p.put(b)
			return large
		}
	}
	b.data = slices.Grow(b.data, size-len(b.data))
	return b
}

// appendHeader starts a frame. Once the body follows, setLength ends it.
func appendHeader(dst []byte, kind wire.Kind, call uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, 0, 0, 0, 0, byte(kind)), call)
}

func setLength(frame []byte) { binary.BigEndian.PutUint32(frame, uint32(len(frame)-headerSize)) }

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
	case cap(b.data) > LargeFrame:
		p.large.Put(b)
	default:
		p.frames.Put(b)
	}
}
