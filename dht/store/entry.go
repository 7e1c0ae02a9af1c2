package store

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// An Entry is a key and what is stored under it.
type Entry struct {
	// Point is where the key lies on the ring, normally ring.Hash(Key).
	Point ring.Point
	// Key and Value may be empty. The table does not tell nil from empty.
	Key, Value []byte
	// Version is stored and never compared.
	Version uint64
	// ExpiresAt is a Unix time in milliseconds, or zero for never. The table only stores it.
	ExpiresAt int64
}

// Sum returns a hash of the key, value, version and expiry. It is the same in every process.
func (e Entry) Sum() uint64 {
	var parts [32]byte
	binary.LittleEndian.PutUint64(parts[0:], xxh3.Hash(e.Key))
	binary.LittleEndian.PutUint64(parts[8:], xxh3.Hash(e.Value))
	binary.LittleEndian.PutUint64(parts[16:], e.Version)
	binary.LittleEndian.PutUint64(parts[24:], uint64(e.ExpiresAt))
	return xxh3.Hash(parts[:])
}

// Footprint returns about how many bytes the entry takes in a table.
func (e *Entry) Footprint() int64 { return int64(cellSize(recordSize(e)) + slotSize) }

// A Digest summarises a set of entries. Equal sets have equal digests, however they came about.
type Digest struct {
	// Sum is the total of the entries' sums, wrapping on overflow.
	Sum uint64
	// Count is the number of entries.
	Count uint64
	// Bytes is the total of the entries' footprints.
	Bytes uint64
}

func (d *Digest) add(other Digest) {
	d.Sum += other.Sum
	d.Count += other.Count
	d.Bytes += other.Bytes
}

// negated returns the digest that cancels d when added to it.
func (d Digest) negated() Digest { return Digest{Sum: -d.Sum, Count: -d.Count, Bytes: -d.Bytes} }
