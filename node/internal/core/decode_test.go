package core

import (
	"bytes"
	"testing"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Whatever any layer decodes, from the network or the disk, must encode to something that decodes
// to the same again.
func FuzzMessages(f *testing.F) {
	for kind := range wire.ReplicaKinds + wire.KindsPerLayer {
		if m := NewMessage(kind); m != nil {
			if m.Kind() != kind {
				f.Fatalf("kind %d makes a %T, which says that it is %d", kind, m, m.Kind())
			}
			f.Add(uint8(kind), new(wire.Codec).Append(nil, m))
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, body []byte) {
		var codec wire.Codec
		first, second := NewMessage(wire.Kind(kind)), NewMessage(wire.Kind(kind))
		if first == nil || codec.Decode(body, first) != nil {
			return
		}
		encoded := codec.Append(nil, first)
		if err := codec.Decode(encoded, second); err != nil {
			t.Fatalf("%T does not decode once encoded: %v", first, err)
		}
		if again := codec.Append(nil, second); !bytes.Equal(again, encoded) {
			t.Fatalf("%T changed from %x to %x", first, encoded, again)
		}
	})
}
