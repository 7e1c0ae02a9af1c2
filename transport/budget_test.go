package transport

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// connect returns a new client's link to the node, over which a call has passed.
func (l lab) connect() *Link {
	l.t.Helper()
	link := l.client().Link(wire.Peer{Addr: testAddr})
	if err := link.Call(l.t.Context(), new(order), nil); err != nil {
		l.t.Fatal(err)
	}
	return link
}

// openLarge opens the stream for large requests behind the link's back.
func (l lab) openLarge(link *Link, data []byte) io.Writer {
	l.t.Helper()
	out, err := link.session.Load().conn.OpenUniStream()
	if err == nil {
		_, err = out.Write(append([]byte{byte(largeRequests)}, data...))
	}
	if err != nil {
		l.t.Fatal(err)
	}
	time.Sleep(patrolInterval / 10) // for it to arrive
	return out
}

// wantCut waits for the node to close a link, and to hold nothing for it.
func (l lab) wantCut(link *Link, cause error, patrols time.Duration) {
	l.t.Helper()
	began := time.Now()
	select {
	case <-link.ctx.Done():
	case <-time.After(time.Minute):
	}
	took := time.Since(began)
	if err := link.Err(); err == nil || !strings.Contains(err.Error(), cause.Error()) || (took-patrols*patrolInterval).Abs() > 2*patrolInterval {
		l.t.Fatalf("after %v: %v", took, err)
	}
}

func (l lab) wantInFlight(receiving, replying int64) {
	l.t.Helper()
	synctest.Wait()
	if in, out := l.node.InFlight(); in != receiving || out != replying {
		l.t.Fatalf("%d and %d bytes in flight, want %d and %d", in, out, receiving, replying)
	}
}

// A stalledReply keeps a link's reader of large replies from reading any more.
type stalledReply struct{ until <-chan struct{} }

func (s stalledReply) Code(*wire.Codec) { <-s.until }

// stall leaves about 1 MiB of replies at the node, beyond what QUIC's window takes.
func (l lab) stall(link *Link) {
	for range 24 {
		if _, err := link.Start(l.t.Context(), &order{size: 64 << 10}, stalledReply{link.ctx.Done()}); err != nil {
			l.t.Fatal(err)
		}
	}
	time.Sleep(patrolInterval / 2)
}

func TestHalfAFrameTimesOut(t *testing.T) {
	for name, drip := range map[string]bool{"silent": false, "dripping": true} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(t *testing.T, l lab) {
				link := l.connect()
				out := l.openLarge(link, rawFrame(20, 1<<20, make([]byte, 1<<20))[:100<<10])
				l.wantInFlight(128<<10-freeBytes, 0)
				go func() {
					for ; drip; time.Sleep(time.Second / 4) {
						if _, err := out.Write([]byte{0}); err != nil {
							return
						}
					}
				}()
				l.wantCut(link, errHalfFrame, clientPatience)
				l.wantInFlight(0, 0)
				time.Sleep(time.Second)
			})
		})
	}
}

func TestSlowButSteadyClientIsServed(t *testing.T) {
	inLab(t, func(t *testing.T, l lab) {
		link := l.connect()
		out := l.openLarge(link, nil)
		frame := bytes.NewBuffer(rawFrame(20, 1<<20, make([]byte, 3*clientPatience*8<<10)))
		for ; frame.Len() > 0; time.Sleep(patrolInterval) {
			if _, err := out.Write(frame.Next(8 << 10)); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(2 * clientPatience * patrolInterval) // and silence between frames is no fault
		if err := link.Err(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestUnreadRepliesTimeOut(t *testing.T) {
	inLab(t, func(t *testing.T, l lab) {
		link := l.connect()
		l.stall(link)
		if _, replying := l.node.InFlight(); replying < modestBytes {
			t.Fatalf("only %d bytes of replies are counted", replying)
		}
		l.wantCut(link, errUnread, clientPatience)
		l.wantInFlight(0, 0)
	})
}

// The tests below fill a budget by decree, which spares them moving hundreds of megabytes.

func TestRequestsBeyondTheBudgetAreRefused(t *testing.T) {
	inLab(t, func(t *testing.T, l lab) {
		link := l.connect()
		call := func(size int) error { return link.Call(t.Context(), &order{padding: make([]byte, size)}, nil) }
		for _, tc := range []struct {
			used         int64
			fits, excess int
		}{{MaxReceiving + modestReserve, freeBytes / 2, 2 * freeBytes}, {MaxReceiving, modestBytes / 2, 2 * modestBytes}} {
			l.node.receiving.used.Add(tc.used)
			if err := call(tc.excess); !errors.Is(err, ErrBusy) || !errors.Is(err, ErrNotSent) {
				t.Errorf("%+v: %v", tc, err)
			}
			if err := call(tc.fits); err != nil {
				t.Errorf("%+v: %v", tc, err)
			}
			time.Sleep(2 * patrolInterval) // idle readers give their room back
			l.wantInFlight(tc.used, 0)
			l.node.receiving.used.Add(-tc.used)
		}
		if err := call(2 * modestBytes); err != nil {
			t.Error(err)
		}
	})
}

func TestRepliesBeyondTheBudgetAreRefused(t *testing.T) {
	inLab(t, func(t *testing.T, l lab) {
		greedy, modest := l.connect(), l.connect()
		l.stall(greedy)
		l.node.replying.used.Add(MaxReplying / 2)
		if err := greedy.Call(t.Context(), new(order), nil); !errors.Is(err, ErrBusy) || !errors.Is(err, ErrNotSent) {
			t.Errorf("with a backlog: %v", err)
		}
		if err := modest.Call(t.Context(), &order{size: 2 * modestBytes}, nil); err != nil {
			t.Errorf("without one: %v", err)
		}
		l.node.replying.used.Add(MaxReplying / 2)
		if err := modest.Call(t.Context(), &order{size: 2 * modestBytes}, nil); !errors.Is(err, ErrBusy) || !errors.Is(err, ErrLost) {
			t.Errorf("a large reply at the limit: %v", err)
		}
		go func() {
			for ; greedy.Err() == nil; time.Sleep(patrolInterval / 2) {
				_ = modest.Call(t.Context(), &order{size: 2 * modestBytes}, nil) // the shortage lasts
			}
		}()
		if err := modest.Call(t.Context(), &order{size: modestBytes / 2}, nil); err != nil {
			t.Errorf("a modest reply at the limit: %v", err)
		}
		l.wantCut(greedy, errUnread, shortPatience)
		time.Sleep(patrolInterval)
		l.wantInFlight(0, MaxReplying)
	})
}

// FuzzRefusedFrames checks that the frames around a refused one come through whole.
func FuzzRefusedFrames(f *testing.F) {
	f.Add([]byte{0, 200, 3, 64, 63, 255, 1}, uint16(700))
	f.Fuzz(func(t *testing.T, sizes []byte, step uint16) {
		body := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 64*int(sizes[i])) }
		var data []byte
		for i := range sizes {
			data = append(data, rawFrame(20, uint64(i), body(i))...)
		}
		r := frameReader{src: &script{data, int(step) + 1, io.EOF}, limit: wire.MaxFrame, budget: new(budget)}
		r.budget.used.Store(2 * MaxReceiving)
		for i := range sizes {
			want := Frame{20, uint64(i), body(i)}
			if headerSize+len(want.Body) > freeBytes {
				want.Kind, want.Body = kindBusy, nil
			}
			if got, err := r.read(); err != nil || got.Kind != want.Kind || got.Call != want.Call || !bytes.Equal(got.Body, want.Body) {
				t.Fatalf("frame %d has kind %d, call %d and %d bytes: %v", i, got.Kind, got.Call, len(got.Body), err)
			}
		}
		if _, err := r.read(); err != io.EOF || len(r.buf) > freeBytes {
			t.Errorf("%v, with a buffer of %d", err, len(r.buf))
		}
	})
}

func TestClientsLeaveRoomForNodes(t *testing.T) {
	inLab(t, func(t *testing.T, l lab) {
		l.node.clients.Add(MaxClients - 1)
		last := l.connect()
		if _, err := ask(t.Context(), l.client(), testAddr); !errors.Is(err, ErrCrowded) || !errors.Is(err, ErrNotSent) {
			t.Errorf("one client too many: %v", err)
		}
		if _, err := ask(t.Context(), l.open("127.0.0.2", Config{ID: 2, Secret: []byte(testSecret)}), testAddr); err != nil {
			t.Errorf("a node: %v", err)
		}
		if err := last.endpoint.Close(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(patrolInterval)
		l.connect()
	})
}

func TestStrangersCannotOpenStreams(t *testing.T) {
	inLab(t, func(t *testing.T, l lab) {
		socket, addr, err := l.client().route(t.Context(), testAddr)
		if err != nil {
			t.Fatal(err)
		}
		conn, err := socket.Dial(t.Context(), addr, diallerTLS(true, func() {}), quicConfig())
		if err != nil {
			t.Fatal(err)
		}
		out, err := conn.OpenUniStream()
		if err == nil {
			_, err = out.Write(make([]byte, 2*initialStreamWindow))
		}
		if closed, ok := errors.AsType[*quic.ApplicationError](err); !ok || !strings.Contains(closed.ErrorMessage, "before the handshake") {
			t.Error(err)
		}
	})
}

func TestRefusalsAreNamedAtABoundedRate(t *testing.T) {
	inLab(t, func(t *testing.T, l lab) {
		const addr = "127.0.0.2:7400"
		var log bytes.Buffer
		node := l.open("127.0.0.2", Config{Listen: addr, ID: 2, Log: zerolog.New(zerolog.SyncWriter(&log)).Level(zerolog.WarnLevel)})
		for range 3 * warningBurst {
			_, _ = ask(t.Context(), l.client(), addr) // refused
		}
		stranger := l.open("127.0.0.3", Config{})
		stranger.SetGroup(8)
		_, _ = ask(t.Context(), stranger, addr)
		_, _ = ask(t.Context(), node, "127.0.0.4:7400")
		time.Sleep(patrolInterval)
		synctest.Wait() // unlike a sleep, this orders the node's writes to the log before our read
		if text := log.String(); strings.Count(text, "secrets differ") != warningBurst || strings.Count(text, "different rings") != 1 {
			t.Error(text)
		}
		got := node.Troubles()
		for i, want := range []Trouble{{Addr: "127.0.0.4:7400", Dialled: true, Err: errNoAnswer}, {Addr: "127.0.0.9", Err: ErrWrongSecret}, {Addr: "127.0.0.3", Err: ErrOtherGroup}} {
			if len(got) != 3 || got[i].Addr != want.Addr || got[i].Dialled != want.Dialled || !errors.Is(got[i].Err, want.Err) {
				t.Fatalf("got %v", got)
			}
		}
		if _, err := ask(t.Context(), l.open("127.0.0.4", Config{Listen: "127.0.0.4:7400", ID: 4}), addr); !errors.Is(err, ErrRejected) || len(node.Troubles()) != 2 {
			t.Errorf("once the address is in touch: %v, %v", err, node.Troubles())
		}
		if time.Sleep(troubleMemory + time.Second); len(node.Troubles()) != 0 {
			t.Error(node.Troubles())
		}
	})
}

func TestRequestsDoNotQueueForLong(t *testing.T) {
	inLab(t, func(t *testing.T, l lab) {
		link := l.connect()
		l.node.mu.RLock()
		accepted := slices.Collect(maps.Keys(l.node.links))[0]
		l.node.mu.RUnlock()
		// More calls than one read takes, behind replies that drain after a time.
		flood := func(drainAfter time.Duration) (refused int) {
			accepted.queues[largeReplies].size.Add(MaxReplyQueue)
			drained := make(chan struct{})
			time.AfterFunc(drainAfter, func() {
				accepted.queues[largeReplies].size.Add(-MaxReplyQueue)
				accepted.room.notify()
				close(drained)
			})
			var calls []*Call
			for range 2000 {
				call, err := link.Start(t.Context(), new(order), nil)
				if err != nil {
					t.Fatal(err)
				}
				calls = append(calls, call)
			}
			for _, call := range calls {
				err := ErrPending
				for err == ErrPending {
					err = call.Wait(t.Context())
				}
				if errors.Is(err, ErrBusy) && errors.Is(err, ErrNotSent) {
					refused++
				} else if err != nil {
					t.Fatal(err)
				}
			}
			<-drained
			return refused
		}
		if refused := flood(5 * requestPatience / 2); refused != 2000 {
			t.Errorf("%d calls were refused during a long wait", refused)
		}
		if refused := flood(requestPatience / 2); refused != 0 {
			t.Errorf("%d calls were refused after a short wait", refused)
		}
	})
}
