package disk

import (
	"bytes"
	"errors"
	"testing"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// The fuzzer cannot guess checksums, so its entries get a valid group around them, and its tail
// follows that.
func FuzzParseSegment(f *testing.F) {
	f.Add([]byte{1, 2, 0, 0, 0, 'h', 'i'}, []byte{}, uint16(79), true)
	f.Add([]byte{1, 255, 255, 255, 255}, []byte{0, 0}, uint16(0), false)
	f.Add([]byte{}, append([]byte{72, 0, 0, 0, 0, 0, 0, 0}, bytes.Repeat([]byte{255}, 12)...), uint16(72), true)
	f.Fuzz(func(t *testing.T, entries, tail []byte, sealed uint16, last bool) {
		parseHeader(tail)
		group := append(make([]byte, groupHeaderSize), entries...)
		stampGroup(group, link{end: headerSize})
		segment := append(append(new(header).encode(), group...), tail...)
		passed := 0
		end, err := parseSegment("log", segment, link{end: uint64(sealed)}, last, func(_ wire.Kind, body []byte) error {
			passed += EntryOverhead + len(body)
			return nil
		})
		switch {
		case err != nil && !errors.Is(err, ErrDamaged):
			t.Fatal(err)
		case err == nil && (end < int(sealed) || end > len(segment) || last && passed < len(entries)):
			t.Fatalf("ended at %d of %d, sealed to %d, with %d bytes of entries", end, len(segment), sealed, passed)
		}
	})
}
