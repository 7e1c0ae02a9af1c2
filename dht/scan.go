package dht

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// An Entry is a key that a scan found.
type Entry struct {
	Key string
	// Point is the key's place on the ring, and so how far the scan has come.
	Point ring.Point
	Item
}

// Scan returns every key of the ring with its value, in the order of their points.
//
// A key that exists throughout is returned exactly once, whatever joins or fails meanwhile, with
// a value that it had during the scan. A key that is put or deleted meanwhile is returned at most
// once. It is no snapshot: different keys are read at different instants.
//
// If some arc stays unavailable for the client's timeout, the scan ends with that error, so one
// that ends without an error has left no gap. Only ctx limits the scan as a whole.
func (c *Client) Scan(ctx context.Context) iter.Seq2[Entry, error] {
	const top = ^ring.Point(0)
	return c.ScanArc(ctx, ring.Arc{From: top, To: top})
}

// ScanArc is Scan for the keys whose points are in arc. Scans of the parts from
// [ring.Arc.Divide] can run in parallel.
func (c *Client) ScanArc(ctx context.Context, arc ring.Arc) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		// The cursor is a point, which means the same to whichever node serves it next.
		for rest := arc; ; {
			page, err := c.readPage(ctx, rest.From+1)
			if err != nil {
				yield(Entry{}, fmt.Errorf("scanning from point %s: %w", rest.From+1, err))
				return
			}
			for _, found := range page.Entries {
				point := ring.Hash(found.Key)
				if !rest.Contains(point) {
					break
				}
				entry, err := c.complete(ctx, point, found)
				if errors.Is(err, ErrNotFound) {
					continue
				}
				if !yield(entry, err) || err != nil {
					return
				}
			}
			if (ring.Arc{From: rest.From, To: page.Last}).Contains(rest.To) {
				return
			}
			rest.From = page.Last
		}
	}
}

// readPage asks the primary of a point for the keys from there on.
func (c *Client) readPage(ctx context.Context, from ring.Point) (protocol.Page, error) {
	x := c.newExchange()
	defer x.release()
	x.request = protocol.Request{Op: protocol.Scan, Key: x.request.Key[:0], From: from}
	if err := x.run(ctx); err != nil {
		return protocol.Page{}, err
	}
	var page protocol.Page
	if err := new(wire.Codec).Decode(x.reply.Value, &page); err != nil {
		return protocol.Page{}, fmt.Errorf("%w: the primary's page cannot be read: %w", ErrUnavailable, err)
	}
	if page.Last < from {
		return protocol.Page{}, fmt.Errorf("%w: the primary's page ends before its start, at %s", ErrUnavailable, page.Last)
	}
	return page, nil
}

// complete makes an Entry, and fetches its value if the page left that out.
func (c *Client) complete(ctx context.Context, point ring.Point, found protocol.PageEntry) (Entry, error) {
	entry := Entry{Key: string(found.Key), Point: point}
	if !found.Large {
		// A copy, or a caller that keeps one value would keep its whole page.
		entry.Item = newItem(slices.Clone(found.Value), found.Version, found.ExpiresAt)
		return entry, nil
	}
	var err error
	if entry.Item, err = c.Get(ctx, entry.Key); err != nil {
		return Entry{}, fmt.Errorf("scanning key %.64q: %w", entry.Key, err)
	}
	return entry, nil
}
