package memnet_test

import (
	"errors"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/transport/memnet"
)

const ipA, ipB = "127.0.0.1", "127.0.0.2"

func listen(t *testing.T, n *memnet.Net, ip string) net.PacketConn {
	t.Helper()
	conn, err := n.Host(ip).Listen(ip + ":0")
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

// pass sends each byte of text as a packet, and checks what arrives in the next second.
func pass(t *testing.T, from, to net.PacketConn, text, want string) {
	t.Helper()
	for _, b := range []byte(text) {
		if _, err := from.WriteTo([]byte{b}, to.LocalAddr()); err != nil {
			t.Fatal(err)
		}
	}
	if err := to.SetReadDeadline(time.Now().Add(time.Second)); err != nil {
		t.Fatal(err)
	}
	got, buf := "", make([]byte, 8)
	for n, _, err := to.ReadFrom(buf); err == nil; n, _, err = to.ReadFrom(buf) {
		got += string(buf[:n])
	}
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := memnet.New()
		a, b := listen(t, n, ipA), listen(t, n, ipB)
		pass(t, a, b, "plain", "plain")

		n.Cut(ipA, ipB)
		pass(t, a, b, "cut", "")
		pass(t, b, a, "back", "back")
		n.Heal()

		n.Pause(ipB)
		pass(t, a, b, "in", "")
		pass(t, b, a, "out", "")
		n.Resume(ipB)
		pass(t, a, b, "+", "in+")
		pass(t, b, a, "+", "out+")

		n.SetLoss(1)
		pass(t, a, b, "lost", "")
		n.SetLoss(0)

		n.SetMTU(48)
		pass(t, a, b, "large", "")
		n.SetMTU(49)
		pass(t, a, b, "fits", "fits")

		n.SetDelay(1500 * time.Millisecond)
		pass(t, a, b, "late", "")
		pass(t, a, b, "", "late")
	})
}

func TestPorts(t *testing.T) {
	n := memnet.New()
	first, second := listen(t, n, ipA), listen(t, n, ipA)
	addr := first.LocalAddr().String()
	if addr == second.LocalAddr().String() {
		t.Error("two sockets have one port")
	}
	if _, err := n.Host(ipA).Listen(addr); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("listening twice: %v", err)
	}
	if _, err := n.Host(ipB).Listen(addr); !errors.Is(err, syscall.EADDRNOTAVAIL) {
		t.Errorf("listening on another host: %v", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	if _, _, err := first.ReadFrom(nil); !errors.Is(err, net.ErrClosed) {
		t.Errorf("reading after Close: %v", err)
	}
	if _, err := n.Host(ipA).Listen(addr); err != nil {
		t.Errorf("listening again: %v", err)
	}
}
