package disk

import (
	"runtime"
	"slices"
	"time"
)

const (
	sealAfter  = 50 * time.Millisecond
	keptBuffer = 256 << 10 // a larger one is given up when groups no longer need it
	keptQueue  = 4 << 10   // likewise, in waiters

	crowd           = 64 // entries in one group, from which the next keeps its distance
	crowdedInterval = 1500 * time.Microsecond
)

// A writer is the goroutine that takes each group, makes it durable and releases its callbacks.
type writer struct {
	log   *Log
	chain *chain
	owner Owner
	sweep sweep

	group      []byte   // the last taken; its buffer serves again for the next but one
	swept      odometer // how far it brings the sweep
	taken      bool     // in this commit
	endsHead   bool     // the open group begins a segment
	beginsHead bool     // the taken group does
	ownBytes   int      // of the open group, how many the writer itself had saved
	largest    int      // group since the last tidy
	closing    bool
	lastCommit time.Time
	entries    int // that the cores saved for the last group

	gatherEvent, releaseEvent func() // bound once, so that a commit allocates nothing
}

func newWriter(l *Log, c *chain, s sweep, owner Owner) *writer {
	w := &writer{log: l, chain: c, owner: owner, sweep: s}
	w.gatherEvent, w.releaseEvent = w.gather, l.release
	return w
}

func (w *writer) run() (err error) {
	defer w.chain.closeFiles()
	var due <-chan time.Time // nil when idle
	for err == nil {
		again := true
		select {
		case <-w.log.saved:
			w.pace()
			err = w.commit()
		case <-due:
			due = nil
			again, err = w.tidy()
		case <-w.log.stopping:
			return w.finish()
		}
		if again && due == nil {
			due = time.After(sealAfter)
		}
	}
	return err
}

// pace spaces out the syncs under load. A sync costs as much processor time as dozens of writes,
// and every other step of those writes gains from larger batches too. A few callers never wait.
func (w *writer) pace() {
	if w.entries >= crowd {
		time.Sleep(crowdedInterval - time.Since(w.lastCommit))
	}
	w.lastCommit = time.Now()
}

func (w *writer) finish() error {
	if w.log.watch.halted.Load() {
		return nil
	}
	w.closing = true
	if err := w.commit(); err != nil {
		return err
	}
	return w.chain.seal()
}

func (w *writer) commit() error {
	// With one processor, nothing else runs during a sync until the runtime notices it. So first
	// let others send what they have queued: then the backups' syncs run beside ours.
	runtime.Gosched()
	for w.taken = false; !w.taken; {
		if w.log.watch.halted.Load() {
			return errHalted
		}
		w.owner.Do(w.gatherEvent)
	}
	add := w.chain.add
	if w.beginsHead {
		add = w.chain.addSegment
	}
	if err := add(w.group, w.swept, w.sweep.segmentSize()); err != nil {
		return err
	}
	w.owner.Do(w.releaseEvent)
	if w.endsHead || w.sweep.behind(w.chain) {
		nudge(w.log.saved)
	}
	return w.trim()
}

// gather adds a step of the sweep to the open group, and takes the group if no more is due.
func (w *writer) gather() {
	if w.log.dead || w.closing || len(w.log.open) == 0 && w.chain.empty() {
		w.take()
		return
	}
	if !w.sweep.planned {
		w.entries = w.log.entries
		w.sweep.plan(w.chain, w.owner.LiveBytes(), max(len(w.log.open)-groupHeaderSize-w.ownBytes, 0))
	}
	if bytes := w.sweep.nextStep(); bytes > 0 {
		before := len(w.log.open)
		last, wrapped := w.owner.SaveKeys(w.sweep.at.after(), bytes)
		w.sweep.advance(last, wrapped, len(w.log.open)-before)
	}
	if w.sweep.nextStep() == 0 {
		w.take()
	}
}

func (w *writer) take() {
	first := w.chain.empty() && len(w.log.open) > 0
	if first && !w.closing {
		w.saveState()
	}
	w.group, w.swept, w.taken = w.log.take(w.group), w.sweep.at, true
	w.largest = max(w.largest, len(w.group))
	w.sweep.planned, w.ownBytes = false, 0
	w.beginsHead = first || w.endsHead
	size := w.sweep.segmentSize()
	full := int64(len(w.group)) >= size || !w.beginsHead && w.chain.fills(len(w.group), size)
	w.endsHead = full && !w.closing
	if w.endsHead {
		w.saveState()
		w.ownBytes = len(w.log.open)
	}
}

func (w *writer) saveState() {
	before := len(w.log.open)
	w.owner.SaveState()
	w.sweep.state = int64(len(w.log.open) - before)
}

func (w *writer) trim() error {
	trimmed, err := w.chain.trim(w.sweep.limit()+w.sweep.segmentSize(), w.sweep.segmentSize())
	if trimmed {
		nudge(w.log.saved)
	}
	return err
}

// tidy seals the log and gives up memory that a burst left. It reports whether to call it again.
func (w *writer) tidy() (again bool, err error) {
	if err := w.chain.seal(); err != nil {
		return false, err
	}
	room := max(4*w.largest, keptBuffer)
	if cap(w.group) > room {
		w.group = nil
	}
	w.owner.Do(func() {
		l := w.log
		if cap(l.open) > room && len(l.open) <= keptBuffer {
			l.open = append([]byte(nil), l.open...)
		}
		if w.largest == 0 && cap(l.waiting) > keptQueue {
			l.waiting = slices.Concat(l.waiting)
		}
	})
	again, w.largest = w.largest > 0, 0
	return again, w.trim()
}
