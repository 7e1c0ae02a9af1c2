package store

import (
	"testing"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

func TestMemoryStaysFlat(t *testing.T) {
	t.Parallel()
	const n = 10_000
	table, key, values := filled(n, 100), make([]byte, 16), noise(5000)
	start := table.Bytes()
	if perEntry := start / n; perEntry > 165 {
		t.Errorf("an entry takes %d bytes", perEntry)
	}
	// Each round replaces half of the keys and overwrites the rest, with values of a new size.
	first := 0
	for _, size := range []int{10, 700, 0, 250, 100} {
		for i := first; i < first+n/2; i++ {
			table.Delete(numbered(i, key, nil).Point, key)
		}
		first += n / 2
		for i := first; i < first+n; i++ {
			table.Put(numbered(i, key, values[:size]))
		}
		// Allow for the rounding of sizes, and for one page that has only just been started.
		if got, limit := table.Bytes(), (start+n*int64(size-100))*11/10+pageSize; got > limit {
			t.Errorf("with values of %d bytes the table holds %d, want at most %d", size, got, limit)
		}
	}
	if got := table.Bytes(); got > start*11/10 {
		t.Errorf("back at the first size the table holds %d bytes, up from %d", got, start)
	}
	table.DeleteFunc(ring.Arc{}, func(Entry) bool { return true })
	if got := table.Bytes(); got > start/10 {
		t.Errorf("emptied, the table holds %d of %d bytes", got, start)
	}
}

func TestClusteredPointsStayCheap(t *testing.T) {
	const n = 4000
	for name, place := range map[string]func(i ring.Point) ring.Point{
		"equal":       func(ring.Point) ring.Point { return 7 },
		"consecutive": func(i ring.Point) ring.Point { return i },
		"clumps":      func(i ring.Point) ring.Point { return i / (leafMax + 1) << 60 },
	} {
		table, key, value := New(), make([]byte, 16), noise(100)
		for i := range n {
			e := numbered(i, key, value)
			e.Point = place(ring.Point(i))
			table.Put(e)
		}
		if perEntry := table.Bytes() / n; perEntry > 200 {
			t.Errorf("%s points take %d bytes each", name, perEntry)
		}
	}
}

func TestLargeValuesNeverMove(t *testing.T) {
	table, key, value := New(), make([]byte, 16), noise(maxShared)
	address := func() (first *byte) {
		e, _ := table.Get(numbered(1, key, nil).Point, key)
		first = &e.Value[0]
		return first
	}
	table.Put(numbered(0, key, value))
	table.Put(numbered(1, key, value))
	before := address()
	for i := range 2 * leafMax {
		table.Put(numbered(2+i, key, nil))
	}
	table.DeleteFunc(ring.Arc{}, func(e Entry) bool { return e.Version != 1 })
	if address() != before {
		t.Error("the value moved")
	}
}

func TestNoAllocations(t *testing.T) {
	table, key, value := filled(1000, 100), make([]byte, 16), noise(200)
	if allocs := testing.AllocsPerRun(100, func() {
		table.Put(numbered(1, key, value))
		e := numbered(1, key, value[:100])
		table.Put(e)
		table.Delete(e.Point, key)
		table.Put(e)
		table.Get(e.Point, key)
	}); allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
	if got := New().Bytes(); got > 320 {
		t.Errorf("an empty table holds %d bytes", got)
	}
}

func TestSizeClasses(t *testing.T) {
	sizes := map[int]int{}
	for n := 1; n <= maxShared; n++ {
		size := cellSize(n)
		if size < n || size > n+max(7, n/16) {
			t.Fatalf("%d bytes get a cell of %d", n, size)
		}
		if other, taken := sizes[sizeClass(size)]; taken && other != size {
			t.Fatalf("cells of %d and %d share a class", size, other)
		}
		sizes[sizeClass(size)] = size
	}
}
