package target

import (
	"context"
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

func (l *lane) write(cmd valkey.Completed) error {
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
		return writeError(err)
	}
	return b.unconfirmed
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
	wait := l.client.B().Wait().Numreplicas(int64(l.cfg.Wait)).Timeout(max(1, l.cfg.Timeout.Milliseconds())).Build()
	b.replies = l.client.DoMulti(ctx, append(b.cmds, wait)...)
	switch confirmed, err := b.replies[len(b.cmds)].AsInt64(); {
	case err != nil:
		b.unconfirmed = fmt.Errorf("%w: WAIT: %w", dht.ErrUnknownOutcome, err)
	case confirmed < int64(l.cfg.Wait):
		b.unconfirmed = fmt.Errorf("%w: %d of %d replicas confirmed the write in time", dht.ErrUnknownOutcome, confirmed, l.cfg.Wait)
	}
}

// close must follow the last write.
func (l *lane) close() {
	close(l.ready)
	l.sender.Wait()
	l.client.Close()
}
