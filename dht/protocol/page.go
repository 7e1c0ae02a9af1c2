package protocol

import (
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// PageBytes is about how much of keys and values a Page has. A larger value is left out of it.
const PageBytes = 256 << 10

// A Page answers a Scan, encoded as its Reply's Value. It has every matching key from the Request's point
// up to Last, as they were at one instant.
type Page struct {
	Last    ring.Point
	Count   int // of the keys up to Last, matching or not
	Entries []PageEntry
}

// Code implements wire.Body.
func (p *Page) Code(c *wire.Codec) {
	wire.Uint(c, &p.Last)
	wire.Int(c, &p.Count)
	wire.List(c, &p.Entries, wire.MaxFrame, func(e *PageEntry, c *wire.Codec) {
		c.Bytes(&e.Key, wire.MaxKey)
		c.Bytes(&e.Value, PageBytes)
		c.Bool(&e.Large)
		wire.Uint(c, &e.Version)
		wire.Int(c, &e.ExpiresAt)
	})
}

// A PageEntry is one key of a Page.
type PageEntry struct {
	Key, Value []byte
	Large      bool // Value is left out: get it by the key
	Version    uint64
	ExpiresAt  int64 // Unix milliseconds; zero is never
}
