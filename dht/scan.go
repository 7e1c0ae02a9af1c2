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

const (
	topPoint      = ^ring.Point(0)
	scanPageBytes = 1 << 20
)

// A Query says which keys a scan returns. The zero Query is all of them, with their values.
type Query struct {
	Prefix   string
	KeysOnly bool
	// Cursor is the point to go on from, as an Entry or ScanPage gave it; zero is the start. It
	// means the same to every node, at any later time, and a lower one only repeats some keys.
	Cursor uint64
}

// rest returns the arc from the cursor to the top of the ring.
func (q Query) rest() ring.Arc { return ring.Arc{From: ring.Point(q.Cursor) - 1, To: topPoint} }

// An Entry is a key that a scan found.
type Entry struct {
	Key string
	// Point is the key's place on the ring, and so how far the scan has come.
	Point ring.Point
	// Cursor resumes the scan after this entry. It is zero if nothing can follow.
	Cursor uint64
	Item
}

// Scan returns the keys of the whole ring that match q, in the order of their points. It looks at
// every key, whatever the prefix.
//
// A key that exists throughout is returned exactly once, whatever joins or fails meanwhile, with
// a value that it had during the scan. A key that is put or deleted meanwhile is returned at most
// once. It is no snapshot: different keys are read at different instants.
//
// If some arc stays unavailable for the client's timeout, the scan ends with that error, so one
// that ends without an error has left no gap. Only ctx limits the scan as a whole.
func (c *Client) Scan(ctx context.Context, q Query) iter.Seq2[Entry, error] {
	return c.scan(ctx, q.rest(), q)
}

// ScanArc is Scan for all the keys whose points are in arc. Scans of the parts from
// [ring.Arc.Divide] can run in parallel.
func (c *Client) ScanArc(ctx context.Context, arc ring.Arc) iter.Seq2[Entry, error] {
	return c.scan(ctx, arc, Query{})
}

func (c *Client) scan(ctx context.Context, arc ring.Arc, q Query) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for page, err := range c.pages(ctx, arc, q, 0, 0) {
			if err != nil {
				yield(Entry{}, err)
			} else if !c.yieldEntries(ctx, page, yield) {
				return
			}
		}
	}
}

// ScanPage is one step of Scan, for callers that keep only a cursor. It looks at about limit keys,
// matching or not, but ends with the entry that brings it to 1 MiB. At the end of the ring next is zero.
func (c *Client) ScanPage(ctx context.Context, q Query, limit int) (entries []Entry, next uint64, err error) {
	left, bytes := max(limit, 1), 0
	for page, pageErr := range c.pages(ctx, q.rest(), q, 0, left) {
		if err = pageErr; err == nil {
			entries = slices.Grow(entries, len(page.Entries))
			c.yieldEntries(ctx, page, func(entry Entry, entryErr error) bool {
				entries, bytes, next, err = append(entries, entry), bytes+len(entry.Key)+len(entry.Value), entry.Cursor, entryErr
				return bytes < scanPageBytes || next == uint64(entry.Point) // no cursor falls between keys on one point
			})
		}
		if err != nil {
			return nil, 0, err
		}
		if left -= page.Count; bytes < scanPageBytes {
			next = uint64(page.Last + 1)
		}
		if left <= 0 || bytes >= scanPageBytes {
			break
		}
	}
	return entries, next, nil
}

// Count returns the number of keys on the ring, without reading them. It is no snapshot, and may
// include keys that have just expired.
func (c *Client) Count(ctx context.Context) (keys int64, err error) {
	for page, err := range c.pages(ctx, Query{}.rest(), Query{}, protocol.CountOnly, 0) {
		if err != nil {
			return 0, err
		}
		keys += int64(page.Count)
	}
	return keys, nil
}

// DeleteAll deletes the keys that a scan for prefix finds, and returns how many. It is atomic for
// each key only, so after an error some may be gone.
func (c *Client) DeleteAll(ctx context.Context, prefix string) (deleted int64, err error) {
	return c.DeleteArc(ctx, Query{}.rest(), prefix)
}

// DeleteArc is DeleteAll for the keys whose points are in arc.
func (c *Client) DeleteArc(ctx context.Context, arc ring.Arc, prefix string) (deleted int64, err error) {
	for page, err := range c.pages(ctx, arc, Query{Prefix: prefix, KeysOnly: true}, 0, 0) {
		ops := make([]Op, len(page.Entries))
		for i, found := range page.Entries {
			ops[i] = Op{Kind: OpDelete, Key: string(found.Key)}
		}
		for _, result := range c.Batch(ctx, ops) {
			if result.Err == nil {
				deleted++
			} else if !errors.Is(result.Err, ErrNotFound) {
				err = result.Err
			}
		}
		if err != nil {
			return deleted, err
		}
	}
	return deleted, nil
}

// pages reads arc a page at a time, and ends at the first error. Each page is asked for by its first
// point, which means the same to whichever node serves it. A limit of zero is the nodes' own.
func (c *Client) pages(ctx context.Context, arc ring.Arc, q Query, flags protocol.Flags, limit int) iter.Seq2[protocol.Page, error] {
	if q.KeysOnly {
		flags |= protocol.KeysOnly
	}
	return func(yield func(protocol.Page, error) bool) {
		for rest, left := arc, limit; ; {
			page, err := c.readPage(ctx, protocol.Request{Op: protocol.Scan, Flags: flags, Key: []byte(q.Prefix), From: rest.From + 1, Number: int64(left)})
			if err != nil {
				yield(protocol.Page{}, fmt.Errorf("scanning from point %s: %w", rest.From+1, err))
				return
			}
			last := ring.Arc{From: rest.From, To: page.Last}.Contains(rest.To)
			if last {
				page.Entries = slices.DeleteFunc(page.Entries, func(e protocol.PageEntry) bool { return !rest.Contains(ring.Hash(e.Key)) })
			}
			if !yield(page, nil) || last {
				return
			}
			rest.From, left = page.Last, max(left-page.Count, 0)
		}
	}
}

func (c *Client) readPage(ctx context.Context, req protocol.Request) (protocol.Page, error) {
	if len(req.Key) > MaxKeySize {
		return protocol.Page{}, keyTooLarge(string(req.Key))
	}
	x := c.newExchange()
	defer x.release()
	x.request = req
	if err := x.run(ctx); err != nil {
		return protocol.Page{}, err
	}
	var page protocol.Page
	if err := new(wire.Codec).Decode(x.reply.Value, &page); err != nil {
		return protocol.Page{}, fmt.Errorf("%w: the primary's page cannot be read: %w", ErrUnavailable, err)
	}
	if page.Last < req.From {
		return protocol.Page{}, fmt.Errorf("%w: the primary's page ends before its start, at %s", ErrUnavailable, page.Last)
	}
	return page, nil
}

// yieldEntries passes on a page's entries, and reports whether to go on. It fetches the values
// that the page left out.
func (c *Client) yieldEntries(ctx context.Context, page protocol.Page, yield func(Entry, error) bool) bool {
	for i, found := range page.Entries {
		// The value is copied, or a caller that keeps it would keep its whole page.
		entry := Entry{Key: string(found.Key), Point: ring.Hash(found.Key), Item: Item{Value: slices.Clone(found.Value), Version: found.Version}}
		entry.expireAt(found.ExpiresAt)
		if entry.Cursor = uint64(entry.Point); i+1 == len(page.Entries) || ring.Hash(page.Entries[i+1].Key) != entry.Point {
			entry.Cursor++
		}
		var err error
		if found.Large {
			entry.Item, err = c.Get(ctx, entry.Key)
		}
		switch {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			yield(Entry{}, fmt.Errorf("scanning key %.64q: %w", entry.Key, err))
			return false
		case !yield(entry, nil):
			return false
		}
	}
	return true
}
