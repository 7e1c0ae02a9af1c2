package transport

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

// The socket's wrappers depend on the order in which quic-go sets a socket up.
func TestWrappedSocketKeepsSegmentationOffload(t *testing.T) {
	a, b := loopback(t), loopback(t)
	l := a.Link(b.Self())
	if err := l.Call(t.Context(), empty{}, nil); !errors.Is(err, ErrRejected) {
		t.Fatal(err)
	}
	var supported error
	if err := a.sockets.listening.quic.Conn.(*rawSocket).raw.Control(func(fd uintptr) {
		_, supported = unix.GetsockoptInt(int(fd), unix.IPPROTO_UDP, unix.UDP_SEGMENT)
	}); err != nil || supported != nil {
		t.Skip(err, supported)
	}
	if !l.session.Load().conn.ConnectionState().GSO {
		t.Error("GSO is off")
	}
}
