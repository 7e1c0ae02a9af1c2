package disk

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// An Owner is the node that a Log serves.
type Owner interface {
	// Do runs event under the node's lock, as one event of the core. It must run every event until
	// Close or Abandon returns. All Sync callbacks of a group run in one.
	Do(event func())
	// SaveState saves all that is not a key. It is called inside Do.
	SaveState()
	// SaveKeys saves about so many bytes of the live keys that follow after in ring order, and
	// returns the point up to which it has saved them all. It stops at the top of the ring: then
	// wrapped is true and last is the largest point, after which comes point zero. It is called
	// inside Do.
	SaveKeys(after ring.Point, bytes int) (last ring.Point, wrapped bool)
	// LiveBytes returns about what SaveKeys would save in a whole lap, with EntryOverhead for each
	// entry. It is called inside Do, for every group.
	LiveBytes() int64
	// Failed says that a write or sync failed or is stuck. It is called at most once, not inside
	// Do, and no Sync callback runs afterwards. It may call Close, which does not wait for it.
	Failed(error)
}

// A Log is a host.Disk that commits entries in groups. Its methods must be called under the lock
// that Owner.Do takes. Once it has failed or stopped they do nothing.
type Log struct {
	// These are under the owner's lock.
	codec   wire.Codec
	open    []byte // the group that is being filled
	entries int    // in it
	taken   uint64 // how many groups the writer has taken
	needed  uint64 // the group that holds the last entry
	durable uint64 // the last group that is synced
	waiting []waiter
	dead    bool

	watch    *watch
	saved    chan struct{} // wakes the writer
	asked    atomic.Bool   // to stop; set before the writer can notice
	stopping chan struct{}
	stopped  chan struct{}
	err      error // set before stopped is closed
}

// A waiter is a call of Sync.
type waiter struct {
	group uint64
	then  func()
}

func startLog(c *chain, s sweep, owner Owner, explain func(error) error) *Log {
	l := &Log{
		watch:    c.watch,
		saved:    make(chan struct{}, 1),
		stopping: make(chan struct{}),
		stopped:  make(chan struct{}),
	}
	result := make(chan error, 1)
	go func() { result <- newWriter(l, c, s, owner).run() }()
	go func() {
		if err := l.watch.wait(result); !errors.Is(err, errHalted) {
			l.err = explain(err)
		}
		l.watch.halted.Store(true)
		owner.Do(func() { l.dead, l.open, l.waiting = true, nil, nil })
		unasked := !l.asked.Load()
		close(l.stopped)
		if unasked {
			owner.Failed(l.err)
		}
	}()
	return l
}

// stop waits until the writer has ended, or is stuck and can do nothing more.
func (l *Log) stop(flush bool) error {
	l.asked.Store(true)
	if !flush {
		l.watch.halted.Store(true)
	}
	close(l.stopping)
	<-l.stopped
	return l.err
}

// Save implements host.Disk. The entry reaches the disk soon even if no Sync follows.
func (l *Log) Save(entry wire.Message) {
	if l.dead {
		return
	}
	if len(l.open) == 0 {
		l.needed = l.taken + 1
		nudge(l.saved)
	}
	l.open = appendEntry(l.open, &l.codec, entry)
	l.entries++
}

// Sync implements host.Disk. It calls then at once if nothing is unsynced or waiting.
func (l *Log) Sync(then func()) {
	switch {
	case l.dead:
	case l.needed <= l.durable && len(l.waiting) == 0:
		then()
	default:
		l.waiting = append(l.waiting, waiter{l.needed, then})
	}
}

// take closes the open group and starts the next in buf.
func (l *Log) take(buf []byte) (group []byte) {
	group, l.open = l.open, buf[:0]
	l.taken, l.entries = l.taken+1, 0
	return group
}

// release runs the callbacks that waited for the group last taken. They may save and sync.
func (l *Log) release() {
	if l.watch.halted.Load() {
		return
	}
	l.durable = l.taken
	n := 0
	for ; n < len(l.waiting) && l.waiting[n].group <= l.durable; n++ {
		l.waiting[n].then()
	}
	l.waiting = slices.Delete(l.waiting, 0, n)
}
