package load

import (
	"context"
	"fmt"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/target"
)

// A countingCaller adds one to counters. To load or read one, it adds nothing, which may safely be
// repeated, and notes the sum in the run's total.
type countingCaller struct {
	*plainCaller
	counter target.Counter
}

func (c countingCaller) write(key int) error {
	_, err := c.counter.Incr(context.Background(), c.data.key(key), 1)
	return err
}

func (c countingCaller) read(key int) error {
	sum, err := c.counter.Incr(context.Background(), c.data.key(key), 0)
	if err == nil {
		c.total.Add(sum)
	}
	return err
}

func (c countingCaller) load(key int) error { return c.read(key) }

// recount checks that the counters have risen, since they were loaded, by as much as was added.
func (r *run) recount(report *Report) {
	r.progress(Progress{Phase: ReadingBack})
	r.total.Store(-r.total.Load())
	if report.unread = r.sweep(context.Background(), ReadingBack, caller.read); report.unread != nil {
		return
	}
	if rise := int(r.total.Load()); rise < report.Ops || rise > report.Ops+report.Unknown {
		report.firstWrong = fmt.Errorf("%w: the counters rose by %d, after %d increments and %d more with an unknown outcome",
			ErrWrong, rise, report.Ops, report.Unknown)
	}
}
