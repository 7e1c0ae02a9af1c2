package memnet

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"
)

// maxUnread bounds a socket's packets, those still on their way included.
const maxUnread = 8192

// A socket is a net.PacketConn for one reader and any number of writers.
type socket struct {
	net     *Net
	local   netip.AddrPort // perhaps a wildcard
	ips     []netip.Addr   // on which it receives
	changed chan struct{}  // wakes the reader

	mu       sync.Mutex
	unread   []packet
	deadline time.Time
	closed   bool
}

// change runs f under the lock, and makes the reader look again.
func (s *socket) change(f func()) {
	s.mu.Lock()
	f()
	s.mu.Unlock()
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *socket) deliver(p packet) {
	s.change(func() {
		if len(s.unread) < maxUnread {
			s.unread = append(s.unread, p)
		}
	})
}

func (s *socket) ReadFrom(buf []byte) (int, net.Addr, error) {
	for {
		p, retry, err := s.poll()
		switch {
		case err != nil:
			return 0, nil, err
		case p.from.IsValid():
			return copy(buf, p.data), net.UDPAddrFromAddrPort(p.from), nil
		case retry.IsZero():
			<-s.changed
		default:
			select {
			case <-s.changed:
			case <-time.After(time.Until(retry)):
			}
		}
	}
}

// poll returns a packet that is due, or else the time at which to look again, if there is one.
func (s *socket) poll() (p packet, retry time.Time, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	switch {
	case s.closed:
		return p, retry, net.ErrClosed
	case !s.deadline.IsZero() && !now.Before(s.deadline):
		return p, retry, os.ErrDeadlineExceeded
	case len(s.unread) == 0:
		return p, s.deadline, nil
	case now.Before(s.unread[0].due):
		if retry = s.unread[0].due; !s.deadline.IsZero() && s.deadline.Before(retry) {
			retry = s.deadline
		}
		return p, retry, nil
	}
	p, s.unread[0] = s.unread[0], packet{}
	s.unread = s.unread[1:]
	return p, retry, nil
}

func (s *socket) WriteTo(data []byte, addr net.Addr) (int, error) {
	udp, ok := addr.(*net.UDPAddr)
	if !ok {
		return 0, fmt.Errorf("%v is not a UDP address", addr)
	}
	s.mu.Lock()
	closed := s.closed
	s.mu.Unlock()
	if closed {
		return 0, net.ErrClosed
	}
	to := netip.AddrPortFrom(udp.AddrPort().Addr().Unmap(), uint16(udp.Port))
	from, err := nearest(s.ips, to.Addr())
	if err != nil {
		return 0, err
	}
	s.net.send(packet{from: netip.AddrPortFrom(from, s.local.Port()), to: to, data: bytes.Clone(data)})
	return len(data), nil
}

func (s *socket) Close() error {
	s.net.mu.Lock()
	defer s.net.mu.Unlock()
	if s.net.sockets[netip.AddrPortFrom(s.ips[0], s.local.Port())] != s {
		return net.ErrClosed
	}
	for _, ip := range s.ips {
		delete(s.net.sockets, netip.AddrPortFrom(ip, s.local.Port()))
	}
	s.change(func() { s.closed, s.unread = true, nil })
	return nil
}

func (s *socket) LocalAddr() net.Addr { return net.UDPAddrFromAddrPort(s.local) }

func (s *socket) SetDeadline(t time.Time) error { return s.SetReadDeadline(t) }

func (s *socket) SetReadDeadline(t time.Time) error {
	s.change(func() { s.deadline = t })
	return nil
}

// SetWriteDeadline has nothing to do, since writes never block.
func (s *socket) SetWriteDeadline(time.Time) error { return nil }
