package transport

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// script is a source that gives out its bytes a few at a time, and then its error.
type script struct {
	data []byte
	step int
	err  error
}

func (s *script) Read(p []byte) (int, error) {
	if len(s.data) == 0 {
		return 0, s.err
	}
	n := copy(p, s.data[:min(s.step, len(s.data))])
	s.data = s.data[n:]
	return n, nil
}

func (*script) SetReadDeadline(time.Time) error { return nil }

// rawFrame frames a body that is encoded already.
func rawFrame(kind wire.Kind, call uint64, body []byte) []byte {
	n := len(body)
	b := &buffer{data: append([]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n), byte(kind), callOffset + 7: 0}, body...)}
	b.setCall(call)
	return b.data
}

func FuzzFrames(f *testing.F) {
	f.Add(append(rawFrame(20, 1, []byte("abc")), rawFrame(21, 0, make([]byte, 3000))...), uint16(7))
	f.Add(append([]byte{1, 0, 0, 0}, make([]byte, 20)...), uint16(500))
	f.Add(bytes.Repeat([]byte{0xff}, 20), uint16(0))
	f.Fuzz(func(t *testing.T, data []byte, step uint16) {
		r := frameReader{src: &script{data, int(step) + 1, io.EOF}, limit: wire.MaxFrame}
		var again []byte
		frame, err := r.read()
		for ; err == nil; frame, err = r.read() {
			again = append(again, rawFrame(frame.Kind, frame.Call, frame.Body)...)
		}
		whole := len(again) == len(data)
		if !bytes.HasPrefix(data, again) || whole && err != io.EOF || !whole && !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("parsed %d of %d bytes, then: %v", len(again), len(data), err)
		}
		if len(r.buf) > max(2*len(data), minReadBuffer) {
			t.Errorf("%d bytes of buffer for %d received", len(r.buf), len(data))
		}
	})
}

func TestLargeReadBufferIsGivenUp(t *testing.T) {
	src := &script{rawFrame(20, 1, make([]byte, 1<<20)), 1 << 20, os.ErrDeadlineExceeded}
	r := frameReader{src: src, limit: wire.MaxFrame}
	if f, err := r.read(); err != nil || len(f.Body) != 1<<20 {
		t.Fatal(len(f.Body), err)
	}
	if err := r.fill(); err != nil || len(r.buf) > busyReadBuffer {
		t.Fatal(len(r.buf), err)
	}
}

func FuzzHello(f *testing.F) {
	keys := fromSecret([]byte("secret"))
	ours := &hello{version: wire.Version, from: wire.Peer{ID: 1, Addr: "a:1"}, group: 7}
	for _, by := range []side{dialler, acceptor} {
		for _, limited := range []bool{false, true} {
			f.Add(new(wire.Codec).Append(nil, &hello{wire.Version, limited, keys.prove(by, limited, nil), wire.Peer{ID: 2, Addr: "b:1"}, 3, 7, 1}))
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		h, err := checkHello(Frame{Kind: kindHello, Body: body}, ours, func(h *hello) bool { return keys.verify(dialler, h.limited, nil, h.proof) })
		if err == nil && (!bytes.Contains(body, keys.prove(dialler, h.limited, nil)) || h.version != wire.Version || h.group != 0 && h.group != 7 || h.want > 1) {
			t.Errorf("accepted %+v", h)
		}
	})
}

func TestOtherVersionIsNamed(t *testing.T) {
	_, err := checkHello(Frame{Kind: kindHello, Body: []byte{99, 0xc1}}, &hello{version: 1}, nil)
	if !errors.Is(err, ErrVersion) || !strings.Contains(err.Error(), "version 1 ") || !strings.Contains(err.Error(), "version 99") {
		t.Error(err)
	}
}

func loopback(t *testing.T) *Endpoint {
	t.Helper()
	e, err := Open(Config{Listen: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Kill)
	return e
}

type empty struct{}

func (empty) Kind() wire.Kind  { return wire.ClientKinds }
func (empty) Code(*wire.Codec) {}

func TestMalformedStreamsCloseOnlyTheirLink(t *testing.T) {
	a, b := loopback(t), loopback(t)
	for reason, data := range map[string][]byte{
		"unknown stream 99": {99},
		"opened twice":      {byte(smallRequests)},
		"over the limit":    append([]byte{byte(dataLane)}, bytes.Repeat([]byte{0xff}, headerSize)...),
		"inside a frame":    {byte(dataLane), 0, 0},
		"one-way lane":      append([]byte{byte(controlLane)}, rawFrame(20, 1, nil)...),
		"call 0":            append([]byte{byte(largeRequests)}, rawFrame(20, 0, nil)...),
		"among replies":     append([]byte{byte(smallReplies)}, rawFrame(20, 1, nil)...),
	} {
		l := a.Link(b.Self())
		if err := l.Call(t.Context(), empty{}, nil); !errors.Is(err, ErrRejected) {
			t.Fatal(err)
		}
		out, err := l.session.Load().conn.OpenUniStream()
		if err != nil {
			t.Fatal(err)
		}
		_, _ = out.Write(data) // the link may be gone before either returns
		_ = out.Close()
		if <-l.ctx.Done(); !strings.Contains(l.Err().Error(), reason) {
			t.Errorf("got %q, want %q", l.Err(), reason)
		}
	}
}

func TestLateTicksBlameNobody(t *testing.T) {
	l := newLink(loopback(t), wire.Peer{})
	for range 10 * silentTicks {
		l.tick(false)
		l.checkPeer(true, false)
	}
	if l.silent.Load() {
		t.Error("silent")
	}
}

func TestWatchdogRestsWhenIdle(t *testing.T) {
	a, b := loopback(t), loopback(t)
	l := a.Link(b.Self())
	if err := l.Call(t.Context(), empty{}, nil); !errors.Is(err, ErrRejected) {
		t.Fatal(err)
	}
	for end := time.Now().Add(5 * time.Second); l.watched.Load(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("the link is still watched")
		}
	}
}

// F9.

// FuzzOwnFrames covers the bodies that the transport itself decodes, and the text of a close.
func FuzzOwnFrames(f *testing.F) {
	var codec wire.Codec
	f.Add(uint8(kindGoodbye), codec.Append(nil, &receipt{1, 2}))
	f.Add(uint8(kindSealed), codec.Append(nil, new(streamTally(3))))
	f.Add(uint8(kindRejected), codec.Append(nil, new(text("no"))))
	f.Add(uint8(kindBusy), []byte("handled 1 2"))
	f.Fuzz(func(t *testing.T, kind uint8, body []byte) {
		l := newLink(&Endpoint{ctx: t.Context()}, wire.Peer{})
		frame := Frame{Kind: wire.Kind(kind), Body: body}
		if err := l.deliverOwn(&codec, frame); err != nil && !errors.Is(err, wire.ErrMalformed) {
			t.Error(err)
		}
		// Only a refusal for lack of room may tell a caller that it is safe to try again.
		if err := l.decodeReply(&codec, frame, new(text)); errors.Is(err, ErrNotSent) != (frame.Kind == kindBusy) {
			t.Error(err)
		}
		if _, ok := receiptIn(&quic.ApplicationError{Remote: true, ErrorCode: codeLeft, ErrorMessage: string(body)}); ok && !bytes.HasPrefix(body, []byte("handled")) {
			t.Errorf("%q passed for a receipt", body)
		}
	})
}
