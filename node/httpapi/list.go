package httpapi

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/ring"
)

const (
	usualListing = 1000
	maxListing   = 10000
	// A listing ends early, with a cursor, once its keys have so many bytes or it has taken so long.
	listingBytes = 1 << 20
	listingTime  = 2 * time.Second
	// scanStep is how many keys are looked at between looks at the clock.
	scanStep = 1024
)

func (s *Server) list(c call) error {
	query, err := parameters(c.r, "prefix", "cursor", "limit")
	if err != nil {
		return err
	}
	limit, err := number(query, "limit", usualListing, 1, maxListing)
	if err != nil {
		return err
	}
	var cursor ring.Point
	if text := query.Get("cursor"); text != "" && cursor.UnmarshalText([]byte(text)) != nil {
		return fmt.Errorf("%w: the cursor must be one that a listing gave, not %.40q", dht.ErrInvalid, text)
	}
	if !s.listings.take(1) {
		return s.busy(limitListings, s.limits.listings)
	}
	defer s.listings.give(1)
	entries, next, err := gather(c.ctx, c.client, dht.Query{Prefix: query.Get("prefix"), KeysOnly: true, Cursor: uint64(cursor)}, limit)
	if err != nil {
		return err
	}

	c.w.Header().Set("Content-Type", jsonType)
	const usualEntry, mostRoom = 96, 32 << 10 // so that a listing takes few system calls
	w := newJSONWriter(c.w, min(usualEntry*(1+len(entries)), mostRoom))
	w.raw(`{"keys":[`)
	var key []byte
	for i := range entries {
		if i > 0 {
			w.raw(",")
		}
		key = append(key[:0], entries[i].Key...)
		w.raw("{")
		w.bytes("key", key)
		w.version(entries[i].Item)
		w.raw("}")
	}
	w.raw("]")
	if next != 0 {
		w.raw(`,"cursor":"` + ring.Point(next).String() + `"`)
	}
	w.raw("}\n")
	w.flush()
	return nil
}

// gather returns the next keys that match, and the cursor after them, which is zero at the end.
func gather(ctx context.Context, client *dht.Client, q dht.Query, limit int) (entries []dht.Entry, next uint64, err error) {
	size := 0
	for end := time.Now().Add(listingTime); ; {
		step := scanStep
		if q.Prefix == "" { // every key matches, so more would be fetched in vain
			step = min(step, limit-len(entries))
		}
		page, after, err := client.ScanPage(ctx, q, step)
		if err != nil {
			return nil, 0, err
		}
		entries = slices.Grow(entries, len(page))
		for _, entry := range page {
			entries, size = append(entries, entry), size+len(entry.Key)
			// No cursor falls between keys on one point, so those stay together.
			if (len(entries) >= limit || size >= listingBytes) && entry.Cursor != uint64(entry.Point) {
				return entries, entry.Cursor, nil
			}
		}
		if q.Cursor = after; after == 0 || time.Now().After(end) {
			return entries, after, nil
		}
	}
}
