package transport_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func TestLanesKeepOrderUnderLoss(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		w.SetLoss(0.05)
		for _, lane := range []wire.Lane{wire.Control, wire.Data, wire.Bulk} {
			a, b := w.node(1+2*int(lane)), w.node(2+2*int(lane))
			const count = 2000
			for n := range uint64(count) { // the first are queued during the dial
				a.Link(b.Self()).Send(lane, keep(n))
				if n%100 == 0 {
					time.Sleep(time.Millisecond)
				}
			}
			for i, k := range b.awaitKept(t, count) {
				if k.n != uint64(i) || k.call != 0 {
					t.Fatalf("message %d is %+v", i, k)
				}
			}
			synctest.Wait()
			if n := b.flushes.Load(); n == 0 || n > count/4 {
				t.Errorf("%d flushes for %d messages", n, count)
			}
		}
	})
}

func TestHandlerErrors(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b := w.node(1), w.node(2)
		l := connect(t, a, b)
		err := l.Call(t.Context(), &note{kind: kindUnknown}, nil)
		if wantError(t, err, transport.ErrRejected); !strings.Contains(err.Error(), "unknown kind") {
			t.Errorf("%q lacks the Handler's text", err)
		}
		wantError(t, l.Call(t.Context(), echo(1, 1), new(tooLong)), transport.ErrLost, wire.ErrMalformed)
		check(t, roundTrip(t.Context(), l, 1, 1))

		l.Send(wire.Data, &note{kind: kindUnknown})
		eventually(t, "the link fails", l.Silent)
		if !strings.Contains(l.Err().Error(), "unknown kind") {
			t.Errorf("%q lacks the Handler's text", l.Err())
		}
		connect(t, a, b)
	})
}

func TestSlowPeerIsPendingButNotSilent(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b := w.node(1), w.node(2)
		l := connect(t, a, b)
		l.Send(wire.Control, &note{kind: kindBlock})
		c := start(t, l, &note{kind: kindBlock})
		for last, end := time.Now(), time.Now().Add(3*time.Minute); last.Before(end); last = time.Now() {
			wantError(t, c.Wait(t.Context()), transport.ErrPending)
			if gap := time.Since(last); gap < 50*time.Millisecond || gap > 100*time.Millisecond || l.Silent() {
				t.Fatalf("pending after %v; silent: %t", gap, l.Silent())
			}
		}
		close(b.unblock)
		check(t, finish(t.Context(), c))
	})
}

func TestCancel(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b := w.node(1), w.node(2)
		l := a.Link(b.Self())
		if start(t, l, keep(1)).Cancel() || l.Connected() {
			t.Error("a call was sent while its link was dialling")
		}
		reply := new(note)
		c, err := l.Start(t.Context(), keep(2), reply)
		check(t, err)
		k := b.awaitKept(t, 1)[0]
		if k.n != 2 || !l.Connected() || !c.Cancel() {
			t.Fatalf("note %d arrived first, or Cancel denied sending it", k.n)
		}
		next := start(t, l, keep(3)) // takes the same slot
		k.link.Reply(k.call, echo(9, 9))
		wantError(t, next.Wait(t.Context()), transport.ErrPending)
		if reply.N != 0 {
			t.Error("a late reply was decoded")
		}

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		wantError(t, next.Wait(ended), transport.ErrLost, context.Canceled)
		wantError(t, roundTrip(ended, l, 4, 0), transport.ErrNotSent, context.Canceled)
	})
}

// F23.
func TestTimeoutsFreeTheirSlots(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		l := connect(t, w.node(1), w.node(2))
		for range 2 {
			calls := make([]*transport.Call, transport.MaxCalls)
			for i := range calls {
				calls[i] = start(t, l, keep(0))
			}
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			wantError(t, roundTrip(ctx, l, 1, 0), transport.ErrNotSent, context.DeadlineExceeded)
			cancel()

			waiter := make(chan error)
			go func() { waiter <- roundTrip(t.Context(), l, 1, 0) }()
			synctest.Wait()
			for _, c := range calls {
				wantError(t, finish(ctx, c), transport.ErrLost, context.DeadlineExceeded)
			}
			check(t, <-waiter)
		}
	})
}

func TestCancelRacesWithReply(t *testing.T) {
	l := connect(t, open(t, transport.Config{}), open(t, transport.Config{Listen: "127.0.0.1:0"}))
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for n := range uint64(100) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(n)*20*time.Microsecond)
				if err := roundTrip(ctx, l, n, 50); err != nil && !errors.Is(err, context.DeadlineExceeded) {
					t.Error(err)
				}
				cancel()
			}
		})
	}
	callers.Wait()
}

func TestStalledStreamsHoldUpNoOthers(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b := w.node(1), w.node(2)
		defer close(b.unblock)
		l := connect(t, a, b)
		large := &note{kind: kindBlock, Data: make([]byte, 1<<20)}
		for range 6 {
			l.Send(wire.Data, large)
			start(t, l, large)
		}
		time.Sleep(time.Second) // both streams use up their windows

		began := time.Now()
		l.Send(wire.Control, keep(1))
		b.awaitKept(t, 1)
		check(t, roundTrip(t.Context(), l, 1, 100))
		if took := time.Since(began); took > 10*time.Millisecond {
			t.Errorf("took %v", took)
		}
	})
}

func TestRepliesPushBackWithoutDeadlock(t *testing.T) {
	a := open(t, transport.Config{Listen: "127.0.0.1:0", ID: 1})
	b := open(t, transport.Config{Listen: "127.0.0.1:0", ID: 2})
	a.SetGroup(testGroup)
	b.SetGroup(testGroup)
	const size = 200 << 10
	var calls []*transport.Call
	for _, l := range []*transport.Link{connect(t, a, b), connect(t, b, a)} {
		for range transport.MaxReplyQueue/size + 4 {
			c, err := l.Start(t.Context(), &note{kind: kindInflate, N: size}, nil)
			check(t, err)
			calls = append(calls, c)
		}
	}
	served := 0
	for _, c := range calls {
		if err := finish(t.Context(), c); err == nil {
			served++
		} else { // on a slow machine, those beyond the limit wait too long
			wantError(t, err, transport.ErrBusy, transport.ErrNotSent)
		}
	}
	if served < 2*(transport.MaxReplyQueue/size) {
		t.Errorf("only %d calls of %d were served", served, len(calls))
	}
}

func TestQueuesAreBounded(t *testing.T) {
	simulate(t, func(t *testing.T, w world) {
		a, b := w.node(1), w.node(2)
		l := connect(t, a, b)
		const size, excess = 1 << 20, 3
		w.Cut(ip(2), ip(1))
		for range transport.MaxReplyQueue/size + excess {
			start(t, l, &note{kind: kindInflate, N: size})
		}
		for range transport.MaxControlQueue/size + excess {
			l.Send(wire.Control, &note{kind: kindKeep, Data: make([]byte, size)})
		}
		for range transport.MaxRequestQueue / size {
			start(t, l, echo(0, size))
		}
		wantError(t, roundTrip(t.Context(), l, 0, size), transport.ErrNotSent)
		if !l.Silent() {
			t.Error("Start gave up before the link was silent")
		}
		if n := b.handled.Load() - 1; n > transport.MaxReplyQueue/size {
			t.Errorf("%d requests were read", n)
		}
		a.Kill()
		b.Kill()
	})
}

// tooLong has a field more than a note.
type tooLong struct{ first, second note }

func (b *tooLong) Code(c *wire.Codec) {
	b.first.Code(c)
	b.second.Code(c)
}
