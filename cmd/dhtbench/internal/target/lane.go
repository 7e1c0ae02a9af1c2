package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/valkey-io/valkey-go"

	"github.com/ringlet-dht/ringlet/dht"
)

// A lane takes the writes for one primary. Those that arrive while a batch is out go together in
// the next, on one connection, followed by one WAIT.
type lane struct {
	client valkey.Client
	cfg    RedisConfig
	ready  chan struct{} // has a token when a batch has been opened
	sender sync.WaitGroup

	mu       sync.Mutex
	open     *batch
	lastSize int
}

type batch struct {
	cmds []valkey.Completed
	done chan struct{}
	// Once done:
	replies     []valkey.ValkeyResult
	unconfirmed error
}

func newLane(addr string, opt valkey.ClientOption, cfg RedisConfig) (*lane, error) {
	opt.InitAddress, opt.ForceSingleClient = []string{addr}, true
	client, err := valkey.NewClient(opt)
	if err != nil {
		if client != nil {
			client.Close()
		}
		return nil, err
	}
	l := &lane{client: client, cfg: cfg, ready: make(chan struct{}, 1)}
	l.sender.Go(func() {
		for range l.ready {
			l.send(l.take())
		}
	})
	return l, nil
}

func (l *lane) write(cmd valkey.Completed) (valkey.ValkeyResult, error) {
	l.mu.Lock()
	if l.open == nil {
		l.open = &batch{cmds: make([]valkey.Completed, 0, 2*l.lastSize+2), done: make(chan struct{})}
		l.ready <- struct{}{}
	}
	b, i := l.open, len(l.open.cmds)
	b.cmds = append(b.cmds, cmd)
	l.mu.Unlock()

	<-b.done
	if err := b.replies[i].Error(); err != nil {
		return b.replies[i], writeError(err)
	}
	return b.replies[i], b.unconfirmed
}

// take closes the open batch, after yielding to callers for as long as they still add to it.
func (l *lane) take() *batch {
	const maxYields = 4
	l.mu.Lock()
	defer l.mu.Unlock()
	for yields, size := 0, 0; yields < maxYields && size < len(l.open.cmds); yields++ {
		size = len(l.open.cmds)
		l.mu.Unlock()
		runtime.Gosched()
		l.mu.Lock()
	}
	b := l.open
	l.open, l.lastSize = nil, len(b.cmds)
	return b
}

func (l *lane) send(b *batch) {
	defer close(b.done)
	// The server gets the time to say that WAIT ran out before the connection is given up.
	ctx, cancel := context.WithTimeout(context.Background(), l.cfg.Timeout+l.cfg.Timeout/4)
	defer cancel()
	b.replies = l.client.DoMulti(ctx, append(b.cmds, l.waits()...)...)
	switch confirmed, err := l.confirmed(b.replies[len(b.replies)-1]); {
	case err != nil:
		b.unconfirmed = fmt.Errorf("%w: WAIT: %w", dht.ErrUnknownOutcome, err)
	case confirmed < int64(l.cfg.Wait):
		b.unconfirmed = fmt.Errorf("%w: %d of %d replicas confirmed the write in time", dht.ErrUnknownOutcome, confirmed, l.cfg.Wait)
	}
}

// waits returns the commands that end a batch. WAITAOF alone asks the replicas before they have
// synced, and they say no more for up to a second. After WAIT, it asks again when they have.
func (l *lane) waits() []valkey.Completed {
	replicas, timeout := int64(l.cfg.Wait), max(1, l.cfg.Timeout.Milliseconds())
	waits := []valkey.Completed{l.client.B().Wait().Numreplicas(replicas).Timeout(timeout).Build()}
	if l.cfg.Synced {
		waits = append(waits, l.client.B().Waitaof().Numlocal(1).Numreplicas(replicas).Timeout(timeout).Build())
	}
	return waits
}

// confirmed returns how many replicas a batch's last reply speaks for.
func (l *lane) confirmed(reply valkey.ValkeyResult) (int64, error) {
	if !l.cfg.Synced {
		return reply.AsInt64()
	}
	counts, err := reply.AsIntSlice()
	if err != nil || len(counts) != 2 || counts[0] != 1 {
		return 0, cmp.Or(err, errors.New("the primary has not synced the write in time"))
	}
	return counts[1], nil
}

// close must follow the last write.
func (l *lane) close() {
	close(l.ready)
	l.sender.Wait()
	l.client.Close()
}
