package transport_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// wantCertainty checks that a call succeeded if and only if it was handled, and else was not sent.
func wantCertainty(t *testing.T, s *server, n uint64, err error) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if handled := s.seen[n]; handled && err != nil || !handled && !errors.Is(err, transport.ErrNotSent) {
		t.Errorf("call %d: handled is %t, but the error is %v", n, handled, err)
	}
}

func closeUnderLoad(t *testing.T, client, s *server) {
	l := connect(t, client, s)
	var next atomic.Uint64
	var callers sync.WaitGroup
	for i := range 32 {
		callers.Go(func() {
			for err := error(nil); err == nil; {
				n := next.Add(1)
				err = roundTrip(t.Context(), l, n, 10+i/30*40_000)
				wantCertainty(t, s, n, err)
			}
		})
	}
	eventually(t, "calls flow", func() bool { return s.handled.Load() > 200 })
	check(t, s.Close())
	callers.Wait()
	wantError(t, l.Err(), transport.ErrClosed)
}

func TestCloseLeavesNoCallerUnsure(t *testing.T) {
	for range 5 {
		closeUnderLoad(t, open(t, transport.Config{}), open(t, transport.Config{Listen: "127.0.0.1:0", ID: 1}))
	}
	simulate(t, func(t *testing.T, w world) {
		w.SetLoss(0.03)
		closeUnderLoad(t, w.node(1), w.node(2))
	})
}

func TestCloseFlushes(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b, dialled := w.node(1), w.node(2), w.node(3)
		l := connect(t, b, a)
		answered, forgotten := start(t, l, keep(1)), start(t, l, keep(2))
		k := a.awaitKept(t, 2)[0]
		time.AfterFunc(100*time.Millisecond, func() { k.link.Reply(k.call, echo(1, 100<<10)) })
		a.Link(b.Self()).Send(wire.Data, &note{kind: kindKeep, Data: make([]byte, 200<<10)})
		a.Link(dialled.Self()).Send(wire.Control, keep(3))

		check(t, a.Close())
		check(t, finish(t.Context(), answered))
		wantError(t, finish(t.Context(), forgotten), transport.ErrLost, transport.ErrClosed)
		b.awaitKept(t, 1)
		dialled.awaitKept(t, 1)
		wantError(t, roundTrip(t.Context(), a.Link(b.Self()), 1, 1), transport.ErrNotSent, transport.ErrClosed)
	})
}

func TestCloseIsBounded(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b, dead, client := w.node(1), w.node(2), w.node(3), w.client(4)
		connect(t, a, b)
		connect(t, client, dead)
		c := start(t, connect(t, b, dead), keep(1))
		dead.Kill()
		client.Link(wire.Peer{Addr: ip(9) + ":1"})
		for _, tc := range []struct {
			s     *server
			limit time.Duration
		}{{client, 0}, {a, 10 * time.Millisecond}, {b, time.Second}} {
			began := time.Now()
			if check(t, tc.s.Close()); time.Since(began) > tc.limit {
				t.Errorf("closing %v took %v", tc.s.Self(), time.Since(began))
			}
		}
		wantError(t, finish(t.Context(), c), transport.ErrLost, transport.ErrClosed)
	})
}

func TestKillTellsNobody(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b := w.node(1), w.node(2)
		l := connect(t, a, b)
		b.Kill()
		time.Sleep(10 * time.Second)
		check(t, l.Err())
	})
}

func TestIdleLinksCloseGracefully(t *testing.T) {
	// The fourth sweep finds the link idle. Calls race with it, and with its goodbye.
	for offset := -2 * time.Millisecond; offset <= 2*time.Millisecond; offset += 500 * time.Microsecond {
		simulate(t, func(t *testing.T, w world) {
			s := w.node(1)
			sweep := time.Now().Add(80 * time.Second)
			time.Sleep(5 * time.Second) // so that the client sweeps later
			client := w.client(2)
			l := connect(t, client, s)
			time.Sleep(time.Until(sweep) + offset)
			err := roundTrip(t.Context(), l, 1, 1)
			wantCertainty(t, s, 1, err)
			if offset < -time.Millisecond && err != nil || offset > 0 && err == nil {
				t.Errorf("%v after the sweep: %v", offset, err)
			}
			connect(t, client, s)
		})
	}
}
