package dump

import (
	"cmp"
	"context"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/ring"
)

// scanners is how many arcs are read at once. Each holds a page and at most one large value.
const scanners = 8

// Dump writes the ring's keys to w in no set order, with the guarantees of [dht.Client.Scan].
// After an error the output is incomplete; unless w failed, it ends with a whole line.
func Dump(ctx context.Context, client *dht.Client, w io.Writer, opts Options) (Progress, error) {
	d := dumper{out: NewWriter(w), meter: meter{report: opts.Progress}}
	scans, ctx := errgroup.WithContext(ctx)
	for _, arc := range (ring.Arc{}).Divide(scanners) {
		scans.Go(func() error { return d.scan(ctx, client, arc) })
	}
	err := cmp.Or(scans.Wait(), d.out.Flush())
	if err == nil {
		d.meter.Share = 1
	}
	return d.meter.Progress, err
}

type dumper struct {
	lock  sync.Mutex
	out   *Writer
	meter meter
}

func (d *dumper) scan(ctx context.Context, client *dht.Client, arc ring.Arc) error {
	last := arc.From
	for entry, err := range client.ScanArc(ctx, arc) {
		if err != nil {
			return err
		}
		if err := d.write(entry, last); err != nil {
			return err
		}
		last = entry.Point
	}
	return nil
}

// write adds an entry that its scan found next after the point last.
func (d *dumper) write(entry dht.Entry, last ring.Point) error {
	d.lock.Lock()
	defer d.lock.Unlock()
	if err := d.out.Write([]byte(entry.Key), entry.Value, entry.ExpiresAt); err != nil {
		return err
	}
	if entry.Point != last {
		d.meter.Share += ring.Arc{From: last, To: entry.Point}.Share()
	}
	d.meter.addKey(len(entry.Key) + len(entry.Value))
	return nil
}
