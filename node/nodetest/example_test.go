package nodetest_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"testing"

	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func Example() {
	t := new(exampleT) // in a test, its *testing.T
	defer t.end()

	ring := nodetest.Start(t, 3)
	client := ring.Client()
	if _, err := client.Put(t.Context(), "k", []byte("survives")); err != nil {
		t.Fatalf("put: %v", err)
	}
	ring.Kill(ring.Holders("k")[0])

	item, err := client.Get(t.Context(), "k")
	fmt.Println(string(item.Value), err)
	// Output: survives <nil>
}

// exampleT is as much of a testing.T as a Ring needs.
type exampleT struct {
	testing.TB
	cleanups []func()
}

func (*exampleT) Helper()                           {}
func (*exampleT) Context() context.Context          { return context.Background() }
func (*exampleT) Errorf(format string, args ...any) { log.Fatalf(format, args...) }
func (*exampleT) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }
func (t *exampleT) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }

func (t *exampleT) end() {
	for _, f := range slices.Backward(t.cleanups) {
		f()
	}
}
