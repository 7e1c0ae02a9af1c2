package store

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// numbered returns entry number i, writing its key into the 16 bytes of key.
func numbered(i int, key, value []byte) Entry {
	binary.BigEndian.PutUint64(key[8:], uint64(i))
	return Entry{Point: ring.Hash(key), Key: key, Value: value, Version: uint64(i)}
}

func filled(n, valueSize int) *Table {
	table, key, value := New(), make([]byte, 16), noise(valueSize)
	for i := range n {
		table.Put(numbered(i, key, value))
	}
	return table
}

func TestSum(t *testing.T) {
	e := Entry{Point: 1, Key: []byte("ab"), Value: []byte("c"), Version: 2, ExpiresAt: 3}
	// Nodes compare sums with each other, so changing this one changes the protocol.
	if got, want := e.Sum(), uint64(0x7adfc5d6f2406cdb); got != want {
		t.Errorf("Sum() = %#x, want %#x", got, want)
	}
	for _, other := range []Entry{
		{Key: []byte("a"), Value: []byte("bc"), Version: 2, ExpiresAt: 3},
		{Key: e.Value, Value: e.Key, Version: 2, ExpiresAt: 3},
		{Key: e.Key, Value: e.Value, Version: 3, ExpiresAt: 3},
		{Key: e.Key, Value: e.Value, Version: 2},
	} {
		if other.Sum() == e.Sum() {
			t.Errorf("%v has the sum of %v", other, e)
		}
	}
}

func TestExtremeSizes(t *testing.T) {
	table, data := New(), bytes.Repeat(noise(1<<10), 16<<10)
	for _, keySize := range []int{0, 63, 64, 64 << 10} {
		for _, valueSize := range []int{0, 127, 128, maxShared, 16 << 20, 1} {
			want := Entry{Key: data[1:][:keySize], Value: data[:valueSize], ExpiresAt: -1}
			table.Put(want)
			if got, found := table.Get(0, want.Key); !found || !equal(got, want) {
				t.Errorf("a key of %d bytes with a value of %d came back wrong", keySize, valueSize)
			}
		}
	}
}
