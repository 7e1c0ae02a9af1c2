package dht_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// virtual runs a test beside the others, on a clock of its own.
func virtual(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

// bothClients runs a test on three nodes with a dialled client, and again with an embedded one.
func bothClients(t *testing.T, test func(*testing.T, *nodetest.Ring, *dht.Client)) {
	t.Parallel()
	t.Run("dialled", func(t *testing.T) {
		virtual(t, func(t *testing.T) {
			r := nodetest.Start(t, 3)
			test(t, r, r.Client())
		})
	})
	t.Run("embedded", func(t *testing.T) {
		virtual(t, func(t *testing.T) {
			r := nodetest.Start(t, 3)
			test(t, r, r.Node(0).Client())
		})
	})
}

func put(t *testing.T, c *dht.Client, key, value string, opts ...dht.Option) uint64 {
	t.Helper()
	version, err := c.Put(t.Context(), key, []byte(value), opts...)
	if err != nil {
		t.Fatalf("put %.20q: %v", key, err)
	}
	return version
}

func wantValue(t *testing.T, c *dht.Client, key, value string) dht.Item {
	t.Helper()
	item, err := c.Get(t.Context(), key)
	if err != nil || !bytes.Equal(item.Value, []byte(value)) {
		t.Fatalf("get %.20q = %.20q, %v; want %.20q", key, item.Value, err, value)
	}
	return item
}

// wantError checks that err is want and none of the client's other errors, and mentions the words.
func wantError(t *testing.T, err, want error, words ...string) {
	t.Helper()
	for _, kind := range []error{
		dht.ErrNotFound, dht.ErrConflict, dht.ErrTooLarge, dht.ErrFull,
		dht.ErrInvalid, dht.ErrUnavailable, dht.ErrUnknownOutcome, dht.ErrClosed,
	} {
		if errors.Is(err, kind) != errors.Is(want, kind) {
			t.Fatalf("got %v, want only %q", err, want)
		}
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("%q does not mention %q", err, word)
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

// keyWhere returns a key whose holders, the primary first, are as wanted.
func keyWhere(t *testing.T, r *nodetest.Ring, wanted func(holders []int) bool) string {
	t.Helper()
	for i := range 1000 {
		if key := fmt.Sprint("key-", i); wanted(r.Holders(key)) {
			return key
		}
	}
	t.Fatal("no key has such holders")
	return ""
}

func servedBy(i int) func([]int) bool { return func(holders []int) bool { return holders[0] == i } }
