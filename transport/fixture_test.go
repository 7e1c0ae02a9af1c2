package transport_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/memnet"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func TestMain(m *testing.M) {
	transport.NewMemnet = func() func(string) transport.Network {
		n := memnet.New()
		n.SetDelay(time.Millisecond)
		return func(ip string) transport.Network { return n.Host(ip) }
	}
	goleak.VerifyTestMain(m)
}

// What a server does with a note depends on its kind.
const (
	kindEcho    = wire.ClientKinds + iota // replies with the note
	kindInflate                           // replies with N bytes
	kindKeep                              // records it, and does not reply
	kindBlock                             // blocks the reader until unblock is closed
	kindUnknown
)

type note struct {
	kind wire.Kind
	N    uint64
	Data []byte
}

func (n *note) Kind() wire.Kind { return n.kind }

func (n *note) Code(c *wire.Codec) {
	wire.Uint(c, &n.N)
	data := n.Data
	c.Bytes(&data, wire.MaxFrame)
	if c.Decoding() {
		n.Data = append(n.Data[:0], data...)
	}
}

func echo(n uint64, size int) *note { return &note{kindEcho, n, bytes.Repeat([]byte{byte(n)}, size)} }
func keep(n uint64) *note           { return &note{kind: kindKeep, N: n} }

type kept struct {
	link *transport.Link
	call uint64
	n    uint64
}

type server struct {
	*transport.Endpoint
	unblock chan struct{}
	handled atomic.Int64
	flushes atomic.Int64

	mu   sync.Mutex
	kept []kept
	seen map[uint64]bool
}

func (s *server) Handle(l *transport.Link, f transport.Frame) error {
	var codec wire.Codec
	var n note
	if err := codec.Decode(f.Body, &n); err != nil {
		return err
	}
	s.handled.Add(1)
	s.mu.Lock()
	s.seen[n.N] = true
	if f.Kind == kindKeep {
		s.kept = append(s.kept, kept{l, f.Call, n.N})
	}
	s.mu.Unlock()
	switch f.Kind {
	case kindEcho:
		l.Reply(f.Call, &n)
	case kindInflate:
		l.Reply(f.Call, &note{Data: make([]byte, n.N)})
	case kindKeep:
	case kindBlock:
		<-s.unblock
		l.Reply(f.Call, &n)
	default:
		return fmt.Errorf("unknown kind %d", f.Kind)
	}
	return nil
}

func (s *server) Begin(*transport.Link, []transport.Frame) {}
func (s *server) End(*transport.Link)                      { s.flushes.Add(1) }

// awaitKept returns the kept notes once there are n of them.
func (s *server) awaitKept(t testing.TB, n int) (all []kept) {
	t.Helper()
	eventually(t, fmt.Sprint(n, " notes are kept"), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		all = s.kept
		return len(all) >= n
	})
	return all
}

func open(t testing.TB, cfg transport.Config) *server {
	t.Helper()
	s := &server{unblock: make(chan struct{}), seen: make(map[uint64]bool)}
	if cfg.Handler == nil {
		cfg.Handler = s
	}
	var err error
	if s.Endpoint, err = transport.Open(cfg); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// A world is a network in memory under a fake clock. Host i has the address ip(i).
type world struct {
	*memnet.Net
	t *testing.T
}

const testGroup = 7

func simulate(t *testing.T, story func(t *testing.T, w world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := world{memnet.New(), t}
		w.SetDelay(time.Millisecond)
		story(t, w)
	})
}

func ip(host int) string { return fmt.Sprint("127.0.0.", host) }

func (w world) config(host int) transport.Config {
	return transport.Config{Listen: ip(host) + ":7400", ID: wire.NodeID(host), Network: w.Host(ip(host))}
}

func (w world) node(host int) *server {
	s := open(w.t, w.config(host))
	s.SetGroup(testGroup)
	return s
}

func (w world) client(host int) *server {
	return open(w.t, transport.Config{Network: w.Host(ip(host))})
}

func (w world) partition(a, b int) {
	w.Cut(ip(a), ip(b))
	w.Cut(ip(b), ip(a))
}

// connect returns a link over which a call has passed.
func connect(t testing.TB, from, to *server) *transport.Link {
	t.Helper()
	l := from.Link(to.Self())
	check(t, roundTrip(t.Context(), l, 0, 10))
	return l
}

func roundTrip(ctx context.Context, l *transport.Link, n uint64, size int) error {
	req, reply := echo(n, size), new(note)
	if err := l.Call(ctx, req, reply); err != nil {
		return err
	}
	if reply.N != n || !bytes.Equal(reply.Data, req.Data) {
		return fmt.Errorf("note %d of %d bytes came back as note %d of %d", n, size, reply.N, len(reply.Data))
	}
	return nil
}

func start(t testing.TB, l *transport.Link, req *note) *transport.Call {
	t.Helper()
	c, err := l.Start(t.Context(), req, new(note))
	check(t, err)
	return c
}

func finish(ctx context.Context, c *transport.Call) error {
	for {
		if err := c.Wait(ctx); !errors.Is(err, transport.ErrPending) {
			return err
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got error %q, want %q", fmt.Sprint(err), target)
		}
	}
}

// eventually returns how long it took for the condition to hold.
func eventually(t testing.TB, what string, holds func() bool) time.Duration {
	t.Helper()
	began := time.Now()
	for !holds() {
		if time.Since(began) > 10*time.Second {
			t.Fatalf("timed out waiting until %s", what)
		}
		time.Sleep(time.Millisecond)
	}
	return time.Since(began)
}

func within(t testing.TB, limit time.Duration, what string, holds func() bool) {
	t.Helper()
	if took := eventually(t, what, holds); took > limit {
		t.Fatalf("it took %v until %s, want at most %v", took, what, limit)
	}
}
