package store

import (
	"encoding/binary"
	"math/bits"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// A record is the cell that holds one entry:
//
//	point    8 bytes
//	version  8 bytes
//	used     2 bytes of the table's recency
//	uvarint  the key's length, doubled, plus one if there is an expiry
//	uvarint  the value's length
//	expiry   8 bytes, unless zero
//	key, value, padding
//	sum      the cell's last 8 bytes, if key and value exceed rehashMax
type record []byte

const (
	usedAt    = 16
	lengthsAt = 18
	// rehashMax is the most bytes that are hashed again when a sum is needed, to save storing it.
	rehashMax = 256
)

func keepsSum(e *Entry) bool { return len(e.Key)+len(e.Value) > rehashMax }

func uvarintSize(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

func recordSize(e *Entry) int {
	n := lengthsAt + uvarintSize(len(e.Key)<<1) + uvarintSize(len(e.Value)) + len(e.Key) + len(e.Value)
	if e.ExpiresAt != 0 {
		n += 8
	}
	if keepsSum(e) {
		n += 8
	}
	return n
}

func (r record) write(e *Entry, sum uint64) {
	keyWord := uint64(len(e.Key)) << 1
	if e.ExpiresAt != 0 {
		keyWord |= 1
	}
	binary.LittleEndian.PutUint64(r, uint64(e.Point))
	binary.LittleEndian.PutUint64(r[8:], e.Version)
	at := lengthsAt
	at += binary.PutUvarint(r[at:], keyWord)
	at += binary.PutUvarint(r[at:], uint64(len(e.Value)))
	if e.ExpiresAt != 0 {
		binary.LittleEndian.PutUint64(r[at:], uint64(e.ExpiresAt))
		at += 8
	}
	at += copy(r[at:], e.Key)
	copy(r[at:], e.Value)
	if keepsSum(e) {
		binary.LittleEndian.PutUint64(r[len(r)-8:], sum)
	}
}

func (r record) point() ring.Point { return ring.Point(binary.LittleEndian.Uint64(r)) }

// parts locates the fields of varying size. The slices have no spare capacity, so appending to
// one cannot reach a neighbour.
func (r record) parts() (key, value []byte, expiresAt int64) {
	keyWord, n := binary.Uvarint(r[lengthsAt:])
	valueLen, m := binary.Uvarint(r[lengthsAt+n:])
	at := lengthsAt + n + m
	if keyWord&1 != 0 {
		expiresAt = int64(binary.LittleEndian.Uint64(r[at:]))
		at += 8
	}
	keyEnd := at + int(keyWord>>1)
	valueEnd := keyEnd + int(valueLen)
	return r[at:keyEnd:keyEnd], r[keyEnd:valueEnd:valueEnd], expiresAt
}

func (r record) entry() Entry {
	key, value, expiresAt := r.parts()
	return Entry{r.point(), key, value, binary.LittleEndian.Uint64(r[8:]), expiresAt}
}

func (r record) sum() uint64 {
	e := r.entry()
	if keepsSum(&e) {
		return binary.LittleEndian.Uint64(r[len(r)-8:])
	}
	return e.Sum()
}

func (r record) digest() Digest { return Digest{r.sum(), 1, uint64(len(r) + slotSize)} }
