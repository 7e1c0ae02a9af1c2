package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"github.com/quic-go/quic-go"
)

// A socket is one UDP socket and QUIC over it.
type socket struct {
	conn   net.PacketConn
	quic   *quic.Transport
	buffer int // bytes, the smaller of its two
}

func openSocket(network Network, addr string) (*socket, error) {
	conn, err := network.Listen(addr)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("cannot listen on %s: %w; stop the process that has the port, or choose another", addr, syscall.EADDRINUSE)
	case err != nil:
		return nil, fmt.Errorf("cannot listen on %s: %w", addr, err)
	}
	tuned, buffer, err := prepareSocket(conn)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot set up the socket on %s: %w", addr, err), conn.Close())
	}
	return &socket{conn, &quic.Transport{Conn: tuned}, buffer}, nil
}

// sockets are all that an endpoint has bound. One that listens does everything through that
// socket. One that only dials binds what its peers call for, and so stays on loopback if they do.
type sockets struct {
	listening *socket // nil if the endpoint only dials

	mu     sync.Mutex
	byBind map[string]*socket
	cutOff bool
}

// bound returns the address that the endpoint listens on, or the zero value.
func (s *sockets) bound() netip.AddrPort {
	if s.listening == nil {
		return netip.AddrPort{}
	}
	return addrPort(s.listening.conn.LocalAddr())
}

// listen binds the endpoint's one socket.
func (e *Endpoint) listen(addr string) (err error) {
	needsSecret := fmt.Errorf("cannot listen on %s: %w", addr, ErrNeedsSecret)
	if !e.hasSecret && plainlyPublic(addr) {
		return needsSecret
	}
	s := &e.sockets
	if s.listening, err = openSocket(e.network, addr); err != nil {
		return err
	}
	s.byBind[addr] = s.listening
	if !e.hasSecret && !s.bound().Addr().IsLoopback() {
		return needsSecret
	}
	if s.listening.buffer < socketBuffer {
		e.log.Info().Int("bytes", s.listening.buffer).Int("wanted", socketBuffer).
			Msg("UDP buffers are small, which slows large transfers; raise net.core.rmem_max and net.core.wmem_max")
	}
	return nil
}

// route returns where to send packets for host:port, and from which socket.
func (e *Endpoint) route(ctx context.Context, addr string) (*quic.Transport, net.Addr, error) {
	found, err := e.Resolve(ctx, addr)
	if err != nil {
		return nil, nil, err
	}
	from, err := e.socketFor(found[0])
	if err != nil {
		return nil, nil, err
	}
	return from.quic, net.UDPAddrFromAddrPort(found[0]), nil
}

func (e *Endpoint) socketFor(to netip.AddrPort) (*socket, error) {
	s := &e.sockets
	if s.listening != nil {
		return s.listening, e.checkReach(to)
	}
	bind := ":0"
	if to.Addr().IsLoopback() {
		source, err := e.network.Source(to)
		if err != nil {
			return nil, err
		}
		bind = netip.AddrPortFrom(source, 0).String()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cutOff {
		return nil, errShutDown
	}
	if s.byBind[bind] == nil {
		opened, err := openSocket(e.network, bind)
		if err != nil {
			return nil, err
		}
		s.byBind[bind] = opened
	}
	return s.byBind[bind], nil
}

// cut closes every socket under QUIC, which can then tell its peers nothing.
func (s *sockets) cut() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cutOff = true
	for _, each := range s.byBind {
		if closeErr := each.conn.Close(); !errors.Is(closeErr, net.ErrClosed) {
			err = errors.Join(err, closeErr)
		}
	}
	return err
}

// close must not be called while a dial is under way.
func (s *sockets) close() (err error) {
	for _, each := range s.byBind {
		err = errors.Join(err, each.quic.Close())
	}
	return errors.Join(err, s.cut())
}
