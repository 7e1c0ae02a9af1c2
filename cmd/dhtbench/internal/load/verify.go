package load

import (
	"context"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/target"
	"github.com/ringlet-dht/ringlet/dht/history"
)

// A recordingCaller adds every call to the run's history.
type recordingCaller struct {
	*run
	calls *history.Caller
	door  int
}

func (r *run) newRecordingCaller(number int, seed uint64) *recordingCaller {
	calls := r.history.NewCaller(target.Door(r.store, number).(history.Store), number, seed)
	calls.ValueSize = int(r.ValueSize)
	return &recordingCaller{run: r, calls: calls, door: number}
}

func (c *recordingCaller) role(key int) history.Role {
	if c.Workload == Incr {
		return history.Counter
	}
	return history.RoleOf(key, c.calls.Store)
}

func (c *recordingCaller) read(key int) error { return c.do(c.role(key).Read(c.data.key(key))) }
func (c *recordingCaller) load(key int) error { return c.do(c.role(key).Write(c.data.key(key))) }

func (c *recordingCaller) write(key int) error {
	return c.do(c.calls.PickWrite(c.data.key(key), c.role(key)))
}

func (c *recordingCaller) close() { c.calls.Close() }

func (c *recordingCaller) do(op history.Op) error {
	op, err := c.calls.Do(context.Background(), op)
	if op.Value == history.Garbage {
		return wrongValue(op.Key)
	}
	if err != nil {
		c.door++ // this one's node may be down
		c.calls.Store = target.Door(c.store, c.door).(history.Store)
	}
	return err
}

// verify reads every key back, so that no write goes unseen, and checks the history.
func (r *run) verify(report *Report) {
	r.progress(Progress{Phase: ReadingBack})
	// An interrupted run deserves its verdict too.
	unread := r.sweep(context.Background(), ReadingBack, caller.read)
	r.progress(Progress{Phase: Checking})
	report.History = r.history.Check(r.CheckTimeout)
	report.unread = unread
	verdict := report.History.Verdict
	if verdict == history.Linearizable && unread != nil {
		verdict = history.Undecided
	}
	linearizable := verdict == history.Linearizable
	counts := r.history.Counts()
	report.Linearizable, report.Verdict, report.Checked = &linearizable, verdict.String(), counts.Known+counts.Unknown
}
