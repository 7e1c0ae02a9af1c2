package store

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"sync"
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

func TestGetCopies(t *testing.T) {
	table, key := New(), []byte("k")
	table.Put(Entry{Key: key, Value: []byte("old")})
	got, _ := table.Get(0, key)
	table.Put(Entry{Key: key, Value: []byte("new")})
	if string(got.Value) != "old" {
		t.Errorf("a later Put changed the copy to %q", got.Value)
	}
}

func TestConcurrentUse(t *testing.T) {
	t.Parallel()
	const stable, writers, perWriter = 100, 3, 1000
	table := filled(stable, 10)
	var writing, reading sync.WaitGroup
	for w := range writers {
		writing.Go(func() {
			key, first := make([]byte, 16), stable+w*perWriter
			for range 3 {
				for i := first; i < first+perWriter; i++ {
					size := rand.IntN([]int{200, 200, 200, 2 * maxShared}[i%4])
					e := numbered(i, key, bytes.Repeat([]byte{byte(i)}, size))
					table.Put(e)
					if got, found := table.Get(e.Point, key); !found || !equal(got, e) {
						t.Errorf("entry %d came back wrong", i)
					}
				}
				table.Delete(numbered(first, key, nil).Point, key)
				table.DeleteFunc(ring.Arc{}, func(e Entry) bool { return e.Version-uint64(first) < perWriter })
			}
		})
	}
	done := make(chan struct{})
	reading.Go(func() {
		for {
			from, seen := ring.Point(rand.Uint64()), 0
			table.Walk(ring.Arc{From: from, To: from}, func(e Entry) bool {
				if e.Version < stable {
					seen++
				}
				return true
			})
			if seen != stable {
				t.Errorf("a walk saw %d of the %d entries that never changed", seen, stable)
			}
			table.Digest(ring.Arc{From: from})
			table.Bytes()
			select {
			case <-done:
				return
			default:
			}
		}
	})
	writing.Wait()
	close(done)
	reading.Wait()
	if got, want := table.Digest(ring.Arc{}), filled(stable, 10).Digest(ring.Arc{}); got != want {
		t.Errorf("the digest is %v, want %v", got, want)
	}
}
