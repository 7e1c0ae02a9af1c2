package dump_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/dump"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func restore(t *testing.T, c *dht.Client, text string, keys, expired int) {
	t.Helper()
	done, err := dump.Restore(t.Context(), c, strings.NewReader(text), dump.Options{})
	if err != nil || done.Keys != keys || done.Expired != expired {
		t.Fatalf("restore: %+v, %v; want %d keys and %d expired", done, err, keys, expired)
	}
}

func wantDump(t *testing.T, c *dht.Client, want string) {
	t.Helper()
	var out strings.Builder
	if _, err := dump.Dump(t.Context(), c, &out, dump.Options{}); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(slices.Sorted(strings.Lines(out.String())), slices.Sorted(strings.Lines(want))) {
		t.Fatalf("dumped\n%.500s\nwant\n%.500s", &out, want)
	}
}

func TestFirstReleaseRestores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := nodetest.Start(t, 1).Client()
		restore(t, c, fixture(t), 5, 1)
		for key, want := range map[string]dht.Item{
			"greeting": {Value: []byte("hello")},
			"":         {},
			"café <&>": {Value: []byte("one\r\ntwo\t\"\\\x00\u2028😀")},
			"\xff\x00": {Value: []byte{0x80, 0x81}},
			"lasting":  {Value: []byte("v"), ExpiresAt: time.Date(2999, 5, 6, 7, 8, 9, 120e6, time.UTC)},
		} {
			if got, err := c.Get(t.Context(), key); err != nil || string(got.Value) != string(want.Value) || !got.ExpiresAt.Equal(want.ExpiresAt) {
				t.Errorf("%q is %+v, %v; want %+v", key, got, err, want)
			}
		}
		if _, err := c.Get(t.Context(), "expired"); !errors.Is(err, dht.ErrNotFound) {
			t.Errorf("the expired key: %v", err)
		}
	})
}

func TestLastLineWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := nodetest.Start(t, 1).Client()
		const kept, past = `{"key":"kept","value":"before"}` + "\n", `,"expires_at":"1999-01-01T00:00:00Z"}` + "\n"
		restore(t, c, kept, 1, 0)
		var in strings.Builder
		for i := range 50 {
			fmt.Fprintf(&in, `{"key":"k","value":"%d"}`+"\n", i)
		}
		in.WriteString(good + `{"key":"gone","value":"old"}` + "\n" + `{"key":"gone","value":""` + past + `{"key":"kept","value":""` + past)
		restore(t, c, in.String(), 52, 2)
		wantDump(t, c, good+kept)
	})
}

func TestBadLineInAStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := nodetest.Start(t, 1).Client()
		_, err := dump.Restore(t.Context(), c, strings.NewReader(good+"oops\n"+fixture(t)), dump.Options{})
		wantLineError(t, err, 2, "oops")
		wantDump(t, c, good)
	})
}

func TestThroughFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := nodetest.Start(t, 3)
		c, victim := r.Client(), r.Node(1)
		var in strings.Builder
		for i := range 2000 {
			fmt.Fprintf(&in, `{"key":"%d","value":"v%[1]d"}`+"\n", i)
		}
		killed := make(chan struct{})
		done, err := dump.Restore(t.Context(), c, strings.NewReader(in.String()), dump.Options{Progress: func(p dump.Progress) {
			if p.Keys == 1000 {
				go func() { victim.Kill(); close(killed) }()
			}
		}})
		if err != nil || done.Keys != 2000 {
			t.Fatalf("restore: %+v, %v", done, err)
		}
		<-killed
		wantDump(t, c, in.String())

		r.Kill(0, 2)
		if _, err := dump.Dump(t.Context(), c, io.Discard, dump.Options{}); !errors.Is(err, dht.ErrUnavailable) {
			t.Errorf("dump of a dead ring: %v", err)
		}
		if _, err := dump.Restore(t.Context(), c, strings.NewReader(good), dump.Options{}); !errors.Is(err, dht.ErrUnavailable) {
			t.Errorf("restore to a dead ring: %v", err)
		}
	})
}
