package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// ErrMalformed is wrapped by every error of Decode.
var ErrMalformed = errors.New("malformed message")

// A Codec encodes or decodes one Body at a time. The zero value is ready to use. It must not be
// copied after its first use, or used by two goroutines at once.
type Codec struct {
	buf      buffer
	enc      *msgpack.Encoder
	dec      *msgpack.Decoder
	decoding bool
	cramped  bool // byte strings that outgrow the buffer are counted in omitted, not copied
	omitted  int
	err      error // the first failure; later fields are skipped
}

// Append encodes body after dst. Limits are the decoder's to enforce, so it cannot fail.
func (c *Codec) Append(dst []byte, body Body) []byte {
	if c.enc == nil {
		c.enc = msgpack.NewEncoder(&c.buf)
	}
	c.buf, c.decoding, c.err = buffer{data: dst}, false, nil
	body.Code(c)
	dst, c.buf.data = c.buf.data, nil
	return dst
}

// AppendWithin is Append if the result is no larger than dst's capacity. Otherwise it returns nil,
// and has copied no large byte string. Either way it returns the size of the result.
func (c *Codec) AppendWithin(dst []byte, body Body) (result []byte, size int) {
	c.cramped, c.omitted = true, 0
	result = c.Append(dst, body)
	c.cramped = false
	if size = len(result) + c.omitted; size > cap(dst) {
		return nil, size
	}
	return result, size
}

// Size returns the length of body's encoding, without copying its byte strings.
func Size(body Body) int {
	_, size := new(Codec).AppendWithin(nil, body)
	return size
}

// Decode fills body from the whole of src. Byte slices in body then point into src.
func (c *Codec) Decode(src []byte, body Body) error {
	rest, err := c.DecodePrefix(src, body)
	if err == nil && len(rest) > 0 {
		return fmt.Errorf("%w: %d bytes too many", ErrMalformed, len(rest))
	}
	return err
}

// DecodePrefix fills body from the start of src and returns what follows it.
func (c *Codec) DecodePrefix(src []byte, body Body) (rest []byte, err error) {
	if c.dec == nil {
		c.dec = msgpack.NewDecoder(&c.buf)
	}
	c.buf, c.decoding, c.err = buffer{data: src}, true, nil
	body.Code(c)
	rest, c.buf.data = src[c.buf.read:], nil
	if c.err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, c.err)
	}
	return rest, nil
}

// Decoding reports whether fields are being filled in.
func (c *Codec) Decoding() bool { return c.decoding }

// Require makes decoding fail unless ok. It is for fields that only some values make sense in.
func (c *Codec) Require(ok bool, problem string) {
	if !ok && c.decoding && c.err == nil {
		c.err = errors.New(problem)
	}
}

// Uint codes an unsigned integer.
func Uint[T ~uint8 | ~uint16 | ~uint32 | ~uint64](c *Codec, v *T) {
	if !c.decoding {
		c.buf.data = appendUint(c.buf.data, uint64(*v))
	} else if c.err == nil {
		n := c.decodeUint()
		*v = T(n)
		c.Require(uint64(*v) == n, "number out of range")
	}
}

// Int codes a signed integer.
func Int[T ~int | ~int64](c *Codec, v *T) {
	switch {
	case !c.decoding && *v >= 0:
		c.buf.data = appendUint(c.buf.data, uint64(*v))
	case !c.decoding:
		c.err = c.enc.EncodeInt(int64(*v))
	case c.skip(0):
		*v = 0
	case c.err == nil:
		var n int64
		n, c.err = c.dec.DecodeInt64()
		*v = T(n)
		c.Require(int64(*v) == n, "number out of range")
	}
}

// Float codes a floating-point number.
func (c *Codec) Float(v *float64) {
	if !c.decoding {
		c.err = c.enc.EncodeFloat64(*v)
	} else if c.err == nil {
		*v, c.err = c.dec.DecodeFloat64()
	}
}

// Bool codes a boolean.
func (c *Codec) Bool(v *bool) {
	switch {
	case !c.decoding && *v:
		c.buf.data = append(c.buf.data, msgpcode.True)
	case !c.decoding:
		c.buf.data = append(c.buf.data, msgpcode.False)
	case c.skip(msgpcode.False):
		*v = false
	case c.err == nil:
		*v, c.err = c.dec.DecodeBool()
	}
}

// skip passes over the next byte if it is b, which spares the commonest values a call.
func (c *Codec) skip(b byte) bool {
	if c.err != nil || c.buf.read == len(c.buf.data) || c.buf.data[c.buf.read] != b {
		return false
	}
	c.buf.read++
	return true
}

// Bytes codes up to limit bytes. Decoding does not copy them.
func (c *Codec) Bytes(v *[]byte, limit int) {
	if c.decoding {
		*v = c.take(limit)
		return
	}
	if len(*v) <= math.MaxUint8 {
		c.buf.data = append(c.buf.data, msgpcode.Bin8, byte(len(*v)))
	} else {
		c.err = c.enc.EncodeBytesLen(len(*v))
	}
	if c.cramped && len(*v) > cap(c.buf.data)-len(c.buf.data) {
		c.omitted += len(*v)
		return
	}
	c.buf.data = append(c.buf.data, *v...)
}

// String codes a string of up to limit bytes.
func (c *Codec) String(v *string, limit int) {
	if c.decoding {
		*v = string(c.take(limit))
		return
	}
	c.err = c.enc.EncodeString(*v)
}

// List codes up to limit items, each with code. Decoding makes a new slice, nil if it is empty.
func List[T any](c *Codec, v *[]T, limit int, code func(*T, *Codec)) {
	if !c.decoding {
		c.err = c.enc.EncodeArrayLen(len(*v))
		for i := range *v {
			code(&(*v)[i], c)
		}
		return
	}
	const trusted = 32 // beyond this, the slice grows only as items really arrive
	*v = nil
	n := c.length((*msgpack.Decoder).DecodeArrayLen, limit)
	if n > 0 {
		*v = make([]T, 0, min(n, trusted))
	}
	for i := 0; i < n && c.err == nil; i++ {
		var item T
		*v = append(*v, item)
		code(&(*v)[i], c)
	}
}

// Unsigned integers and short byte strings make up nearly all of the busiest messages, so their
// usual forms are coded here, byte for byte as msgpack would. It is left the rest, and all errors.

func appendUint(dst []byte, n uint64) []byte {
	switch {
	case n <= uint64(msgpcode.PosFixedNumHigh):
		return append(dst, byte(n))
	case n <= math.MaxUint8:
		return append(dst, msgpcode.Uint8, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, msgpcode.Uint16), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(dst, msgpcode.Uint32), uint32(n))
	default:
		return binary.BigEndian.AppendUint64(append(dst, msgpcode.Uint64), n)
	}
}

func (c *Codec) decodeUint() (n uint64) {
	size := 0
	switch rest := c.buf.data[c.buf.read:]; {
	case len(rest) >= 1 && rest[0] <= msgpcode.PosFixedNumHigh:
		n, size = uint64(rest[0]), 1
	case len(rest) >= 3 && rest[0] == msgpcode.Uint16:
		n, size = uint64(binary.BigEndian.Uint16(rest[1:])), 3
	case len(rest) >= 5 && rest[0] == msgpcode.Uint32:
		n, size = uint64(binary.BigEndian.Uint32(rest[1:])), 5
	case len(rest) >= 9 && rest[0] == msgpcode.Uint64:
		n, size = binary.BigEndian.Uint64(rest[1:]), 9
	default:
		n, c.err = c.dec.DecodeUint64()
	}
	c.buf.read += size
	return n
}

func (c *Codec) take(limit int) []byte {
	if short, ok := LeadingBytes(c.buf.data[c.buf.read:]); ok && c.err == nil && len(short) <= limit {
		c.buf.read += 2 + len(short)
		return short
	}
	start := c.buf.read
	n := c.length((*msgpack.Decoder).DecodeBytesLen, limit)
	if c.err == nil {
		start = c.buf.read
		c.buf.read += n
	}
	return c.buf.data[start : start+n : start+n]
}

// LeadingBytes returns the byte string with which src starts, if it has fewer than 256 bytes.
func LeadingBytes(src []byte) (leading []byte, ok bool) {
	if len(src) < 2 || src[0] != msgpcode.Bin8 || 2+int(src[1]) > len(src) {
		return nil, false
	}
	end := 2 + int(src[1])
	return src[2:end:end], true
}

// length decodes the length of something whose items take at least a byte each. It is zero
// after a failure.
func (c *Codec) length(decode func(*msgpack.Decoder) (int, error), limit int) int {
	if c.err != nil {
		return 0
	}
	n, err := decode(c.dec)
	switch {
	case err != nil:
		c.err = err
	case n > limit:
		c.err = fmt.Errorf("length %d is over the limit of %d", n, limit)
	case n > len(c.buf.data)-c.buf.read:
		c.err = io.ErrUnexpectedEOF
	default:
		return max(n, 0) // msgpack's nil has length -1
	}
	return 0
}

// buffer has the byte-wise methods that keep msgpack from adding buffers of its own.
type buffer struct {
	data []byte
	read int
}

func (b *buffer) Write(p []byte) (int, error) {
	b.data = append(b.data, p...)
	return len(p), nil
}

func (b *buffer) WriteByte(c byte) error {
	b.data = append(b.data, c)
	return nil
}

func (b *buffer) Read(p []byte) (int, error) {
	if b.read == len(b.data) {
		return 0, io.ErrUnexpectedEOF
	}
	n := copy(p, b.data[b.read:])
	b.read += n
	return n, nil
}

func (b *buffer) ReadByte() (byte, error) {
	if b.read == len(b.data) {
		return 0, io.ErrUnexpectedEOF
	}
	b.read++
	return b.data[b.read-1], nil
}

func (b *buffer) UnreadByte() error {
	b.read--
	return nil
}
