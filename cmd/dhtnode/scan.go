package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/ringlet-dht/ringlet/cmd/internal/cmdline"
	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/ring"
)

type scanCmd struct {
	Prefix string     `arg:"" optional:"" help:"Only the keys that start with this."`
	Values bool       `help:"Print each key's value too, after a tab."`
	Limit  count      `placeholder:"N" help:"Stop after so many keys, and say how to go on."`
	Cursor ring.Point `placeholder:"HEX" help:"Go on from where an earlier scan stopped."`
	streamFlags
	reportFlags
}

func (c *scanCmd) Run(ctx context.Context, via *access) error {
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		ctx, stop := cmdline.UntilSignal(ctx)
		defer stop()
		out := c.lines()
		cursor, err := c.scan(ctx, client, out)
		if flushErr := out.Flush(); flushErr != nil {
			return flushErr
		}
		if err != nil {
			return fmt.Errorf("the list is incomplete: %w; go on with --cursor %s", err, cursor)
		}
		if cursor != 0 {
			note(fmt.Sprintf("more may follow; go on with --cursor %s", cursor))
		}
		return nil
	})
}

// scan returns the cursor that follows what it has printed, which without an error is zero at the end.
func (c *scanCmd) scan(ctx context.Context, client *dht.Client, out lineWriter) (cursor ring.Point, err error) {
	type line struct {
		keyJSON
		itemJSON
		Cursor ring.Point `json:"cursor,omitempty"`
	}
	cursor, printed, eager := c.Cursor, count(0), isTerminal(os.Stdout)
	for entry, err := range client.Scan(ctx, dht.Query{Prefix: c.Prefix, KeysOnly: !c.Values, Cursor: uint64(c.Cursor)}) {
		if ctx.Err() != nil {
			return cursor, fmt.Errorf("%w: the scan was interrupted", dht.ErrUnavailable)
		} else if err != nil {
			return cursor, err
		}
		l, fields := line{newKeyJSON(entry.Key), newItemJSON(entry.Item), ring.Point(entry.Cursor)}, []string{field(entry.Key)}
		if c.Values {
			fields = append(fields, field(string(entry.Value)))
		} else {
			l.Value = nil
		}
		if err = out.print(l, fields...); err == nil && eager {
			err = out.Flush()
		}
		if err != nil {
			return cursor, err
		}
		// Keys on one point share a cursor, so stopping among them might never get past them.
		if cursor, printed = l.Cursor, printed+1; c.Limit > 0 && printed >= c.Limit && cursor != entry.Point {
			return cursor, nil
		}
	}
	return 0, nil
}

type watchCmd struct {
	keyArg
	Limit count `placeholder:"N" help:"Stop after so many lines, of which the first is the key as it is now."`
	streamFlags
	reportFlags
}

func (c *watchCmd) Run(ctx context.Context, via *access) error {
	type line struct {
		Present bool `json:"present"`
		itemJSON
	}
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		ctx, stop := cmdline.UntilSignal(ctx)
		defer stop()
		out, printed := c.lines(), count(0)
		for change, err := range client.Watch(ctx, c.Key) {
			switch {
			case err != nil:
			case change.Present:
				err = out.print(line{true, newItemJSON(change.Item)}, strconv.FormatUint(change.Version, 10), field(string(change.Value)))
			default:
				err = out.print(line{}, "absent")
			}
			if err, printed = errors.Join(err, out.Flush()), printed+1; err != nil || printed == c.Limit {
				return err
			}
		}
		return nil
	})
}
