package wire_test

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"runtime"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// fields makes a Body of a function.
type fields func(*wire.Codec)

func (f fields) Code(c *wire.Codec) { f(c) }

type sample struct {
	Small uint8
	Large uint64
	Int   int64
	Float float64
	Bool  bool
	Bytes []byte
	Peers []wire.Peer
}

func (s *sample) Code(c *wire.Codec) {
	wire.Uint(c, &s.Small)
	wire.Uint(c, &s.Large)
	wire.Int(c, &s.Int)
	c.Float(&s.Float)
	c.Bool(&s.Bool)
	c.Bytes(&s.Bytes, 1000)
	wire.List(c, &s.Peers, 100, (*wire.Peer).Code)
}

func newSample() *sample {
	return &sample{200, math.MaxUint64, -5, 1.5, true, []byte("value"), []wire.Peer{{ID: 1, Addr: "a:1"}, {ID: 70000}}}
}

func TestRoundTrip(t *testing.T) {
	var c wire.Codec
	data := c.Append([]byte("head"), newSample())[len("head"):]
	for n := range data {
		if err := c.Decode(data[:n], new(sample)); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("cut to %d bytes: %v", n, err)
		}
	}
	got := new(sample)
	if err := c.Decode(data, got); err != nil || !reflect.DeepEqual(got, newSample()) {
		t.Errorf("got %+v, %v", got, err)
	}
	if rest, err := c.DecodePrefix(append(data, 7), got); err != nil || !bytes.Equal(rest, []byte{7}) {
		t.Errorf("left %v, %v", rest, err)
	}
}

func TestShortcutsAgreeWithMsgpack(t *testing.T) {
	var c wire.Codec
	for shift := range 65 {
		for _, n := range []uint64{1<<shift - 1, 1 << shift} {
			data := make([]byte, n%(1<<17))
			var want bytes.Buffer
			enc := msgpack.NewEncoder(&want)
			if err := errors.Join(enc.EncodeUint(n), enc.EncodeBytes(data)); err != nil {
				t.Fatal(err)
			}
			gotN, gotData := n, data
			body := fields(func(c *wire.Codec) {
				wire.Uint(c, &gotN)
				c.Bytes(&gotData, len(data))
			})
			if !bytes.Equal(c.Append(nil, body), want.Bytes()) {
				t.Errorf("%d is encoded differently", n)
			}
			gotN, gotData = ^n, []byte("stale")
			if err := c.Decode(want.Bytes(), body); err != nil || gotN != n || !bytes.Equal(gotData, data) {
				t.Errorf("%d came back as %d with %d bytes, %v", n, gotN, len(gotData), err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	small := fields(func(c *wire.Codec) { wire.Uint(c, new(uint8)) })
	data := func(limit int) fields { return func(c *wire.Codec) { c.Bytes(new([]byte), limit) } }
	list := func(limit int) fields {
		return func(c *wire.Codec) { wire.List(c, new([]wire.Peer), limit, (*wire.Peer).Code) }
	}
	for name, tc := range map[string]struct {
		input string
		body  fields
	}{
		"out of range":        {"\xcd\x01\x00", small},
		"negative":            {"\xff", small},
		"wrong type":          {"\xa1x", small},
		"bytes left over":     {"\x01\x02", small},
		"bytes over limit":    {"\xc4\x03abc", data(2)},
		"list over limit":     {"\x92\x01\xa0\x02\xa0", list(1)},
		"claimed bytes":       {"\xc6\x7f\xff\xff\xff", data(math.MaxInt32)},
		"claimed items":       {"\xdd\x7f\xff\xff\xff", list(math.MaxInt32)},
		"failed requirement":  {"", func(c *wire.Codec) { c.Require(false, "no") }},
		"first failure stays": {"\xc1\x01", func(c *wire.Codec) { small(c); small(c) }},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := new(wire.Codec).Decode([]byte(tc.input), tc.body)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, wire.ErrMalformed) || allocated > 1<<20 {
			t.Errorf("%s: %v, after allocating %d bytes", name, err, allocated)
		}
	}
}

func TestNodeIDText(t *testing.T) {
	var id wire.NodeID
	text, _ := wire.NodeID(0xabc).MarshalText()
	if err := id.UnmarshalText(text); err != nil || id != 0xabc || string(text) != "0000000000000abc" {
		t.Errorf("%s came back as %v, %v", text, id, err)
	}
	if id.UnmarshalText([]byte("node")) == nil {
		t.Error("a word was taken for an ID")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(new(wire.Codec).Append(nil, newSample()))
	f.Add(new(wire.Codec).Append(nil, new(sample)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var c wire.Codec
		var first, second sample
		if err := c.Decode(data, &first); err != nil {
			if !errors.Is(err, wire.ErrMalformed) {
				t.Fatal(err)
			}
			return
		}
		canonical := c.Append(nil, &first)
		if err := c.Decode(canonical, &second); err != nil || !bytes.Equal(c.Append(nil, &second), canonical) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
