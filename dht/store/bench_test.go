package store

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// BenchmarkTable picks 16-byte keys at random, with 100-byte values. Times include hashing the key.
func BenchmarkTable(b *testing.B) {
	for _, n := range []int{100_000, 3_000_000} {
		b.Run(fmt.Sprint("keys=", n), func(b *testing.B) {
			table, key, value := filled(n, 100), make([]byte, 16), noise(100)
			b.Run("Get", func(b *testing.B) {
				for b.Loop() {
					e, _ := table.Get(numbered(rand.IntN(n), key, nil).Point, key)
					copy(value, e.Value)
				}
			})
			b.Run("Put", func(b *testing.B) {
				for b.Loop() {
					table.Put(numbered(rand.IntN(n), key, value))
				}
				b.ReportMetric(float64(table.Bytes())/float64(n), "B/entry")
			})
			b.Run("DeleteAndPut", func(b *testing.B) {
				for b.Loop() {
					e := numbered(rand.IntN(n), key, value)
					table.Delete(e.Point, key)
					table.Put(e)
				}
			})
			b.Run("Digest", func(b *testing.B) {
				for b.Loop() {
					table.Digest(ring.Arc{From: ring.Point(rand.Uint64()), To: ring.Point(rand.Uint64())})
				}
			})
		})
	}
}
