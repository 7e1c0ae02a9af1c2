package httpapi

import (
	"context"
	"fmt"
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
	fmt.Fprint(c.w, `{"keys":[`)
	for i, entry := range entries {
		if i > 0 {
			fmt.Fprint(c.w, ",")
		}
		fmt.Fprint(c.w, "{")
		writeBytes(c.w, "key", []byte(entry.Key))
		writeVersion(c.w, entry.Item)
		fmt.Fprint(c.w, "}")
	}
	fmt.Fprint(c.w, "]")
	if next != 0 {
		fmt.Fprintf(c.w, `,"cursor":"%s"`, ring.Point(next))
	}
	fmt.Fprint(c.w, "}\n")
	return nil
}

// gather returns the next keys that match, and the cursor after them, which is zero at the end.
func gather(ctx context.Context, client *dht.Client, q dht.Query, limit int) (entries []dht.Entry, next uint64, err error) {
	size := 0
	for end := time.Now().Add(listingTime); ; {
		page, after, err := client.ScanPage(ctx, q, scanStep)
		if err != nil {
			return nil, 0, err
		}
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
