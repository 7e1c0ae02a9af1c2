package node

import (
	"errors"
	"io"
	"net"
	"testing"

	"github.com/rs/zerolog"
)

func TestDoorsLeaveTheNodeAnEighthOfItsFiles(t *testing.T) {
	keep := func(c net.Conn, err error) net.Conn {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = c.Close() })
		return c
	}
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = plain.Close() }()
	s, addr := newSockets(8, zerolog.Nop()), plain.Addr().String()
	l := s.listener(plain)

	first := keep(s.dial(t.Context(), "tcp", addr))
	keep(l.Accept())
	for range 5 {
		keep(net.Dial("tcp", addr))
		keep(l.Accept())
	}
	accepted := make(chan net.Conn, 1)
	go func() {
		c, _ := l.Accept() // nil once the test has failed
		accepted <- c
	}()
	if _, err := keep(net.Dial("tcp", addr)).Read(make([]byte, 1)); err != io.EOF {
		t.Fatalf("the eighth connection gets %v, want a hang-up", err)
	}
	backend, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = backend.Close() }()
	wantFull := func() {
		t.Helper()
		if _, err := s.dial(t.Context(), "tcp", backend.Addr().String()); !errors.Is(err, s.errFull) {
			t.Fatalf("dialling an eighth gives %v", err)
		}
	}
	wantFull()

	_, _ = first.Close(), first.Close() // which frees one place, not two
	keep(net.Dial("tcp", addr))
	keep(<-accepted, nil)
	wantFull()
}
