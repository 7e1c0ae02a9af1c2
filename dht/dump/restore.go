package dump

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ringlet-dht/ringlet/dht"
)

const (
	lanes       = 512      // puts under way at once
	laneDepth   = 32       // records that wait in each lane
	maxPending  = 32 << 20 // bytes of keys and values that are read and not yet stored
	maxRecalled = 1 << 21  // keys of which Restore remembers that it stored them
)

// Restore stores the records of a dump, with their expiry times, in place of any values that their
// keys have. Other keys stay as they are. It streams: to find a bad line before anything is
// written, [Check] the input first. Otherwise the lines before a bad one are restored, and none after.
//
// Of the lines for one key, the last wins. A line that has expired by this machine's clock is
// counted and skipped, so a value that the ring had before stays. One that an earlier line stored
// is deleted, provided that its key was among the first two million or so.
//
// A put whose outcome is unknown may still happen later, so it is not simply sent again. Each put
// is conditional on what was last seen of its key: no value, or a certain version. After an unknown
// outcome, Restore reads the key, and puts again on that new condition unless the value is there.
// A straggler therefore cannot replace a later value, whether another line's or an application's;
// at worst it fills the key again if that is deleted just then. A key that others keep changing
// gets one plain put, which is never repeated.
//
// A failure is a *LineError, unless ctx ended. It wraps [dht.ErrUnknownOutcome] if a put is still
// in doubt. What was stored stays, and restoring the same dump again finishes the job. Restore
// cannot interrupt a Read of r, and returns only after it.
func Restore(ctx context.Context, client *dht.Client, r io.Reader, opts Options) (Progress, error) {
	feeding, stop := context.WithCancel(ctx)
	defer stop()
	job := restorer{client: client, pending: semaphore.NewWeighted(maxPending), stop: stop, meter: meter{report: opts.Progress}}
	var queues [lanes]chan task
	var workers sync.WaitGroup
	for i := range queues {
		queues[i] = make(chan task, laneDepth)
		workers.Go(func() { job.work(ctx, feeding, queues[i]) })
	}
	err := job.feed(feeding, NewReader(r), &queues)
	for _, queue := range queues {
		close(queue)
	}
	workers.Wait()
	switch {
	case job.err != nil:
		err = job.err
	case ctx.Err() != nil:
		err = fmt.Errorf("%w: %w", dht.ErrUnavailable, ctx.Err())
	}
	return job.meter.Progress, err
}

type restorer struct {
	client  *dht.Client
	pending *semaphore.Weighted
	stop    context.CancelFunc // starts no more puts, but lets those under way learn their outcomes

	lock  sync.Mutex
	meter meter
	err   error
}

// A task is a record on its way to the ring.
type task struct {
	Record
	hash uint64 // of the key
}

func (t *task) size() int { return len(t.Key) + len(t.Value) }

// feed deals the records out by key, so that those of one key are stored in order.
func (r *restorer) feed(ctx context.Context, in *Reader, queues *[lanes]chan task) error {
	seed := maphash.MakeSeed()
	for {
		record, err := in.Read()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		t := task{record, maphash.Bytes(seed, record.Key)}
		if err := r.pending.Acquire(ctx, int64(t.size())); err != nil {
			return err
		}
		queues[t.hash%lanes] <- t
	}
}

// work empties one lane. Once feeding has ended, it drops what is left.
func (r *restorer) work(ctx, feeding context.Context, queue <-chan task) {
	stored := map[uint64]struct{}{}
	for t := range queue {
		if feeding.Err() == nil {
			r.restore(ctx, &t, stored)
		}
		r.pending.Release(int64(t.size()))
	}
}

// restore carries out one task. stored has the hashes of the keys that its lane has put.
func (r *restorer) restore(ctx context.Context, t *task, stored map[uint64]struct{}) {
	var err error
	expired := !t.ExpiresAt.IsZero() && !t.ExpiresAt.After(time.Now())
	if !expired {
		err = store(ctx, r.client, &t.Record)
		if len(stored) < maxRecalled/lanes {
			stored[t.hash] = struct{}{}
		}
	} else if _, superseded := stored[t.hash]; superseded {
		if err = r.client.Delete(ctx, string(t.Key)); errors.Is(err, dht.ErrNotFound) {
			err = nil
		}
		delete(stored, t.hash)
	}

	r.lock.Lock()
	defer r.lock.Unlock()
	switch {
	case err == nil && expired:
		r.meter.addExpired()
	case err == nil:
		r.meter.addKey(t.size())
	case r.err == nil, errors.Is(err, dht.ErrUnknownOutcome) && !errors.Is(r.err, dht.ErrUnknownOutcome):
		r.err = &LineError{t.Line, err}
		r.stop()
	}
}
