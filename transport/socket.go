package transport

import (
	"errors"
	"net"
	"sync/atomic"
	"syscall"
)

// prepareSocket returns the socket as quic-go should see it, and the size of its buffers.
//
// quic-go sizes a socket's buffers itself, and complains through the standard log if it cannot.
// Both wrappers here make it believe that it has succeeded.
func prepareSocket(socket net.PacketConn) (conn net.PacketConn, buffer int, err error) {
	udp, ok := socket.(*net.UDPConn)
	if !ok {
		return unbufferedSocket{socket}, socketBuffer, nil
	}
	return tuneSocket(&udpSocket{UDPConn: udp})
}

// An unbufferedSocket is one that the kernel knows nothing of.
type unbufferedSocket struct{ net.PacketConn }

func (unbufferedSocket) SetReadBuffer(int) error  { return nil }
func (unbufferedSocket) SetWriteBuffer(int) error { return nil }

// A udpSocket hides its descriptor until quic-go has set the second of its two buffers, since
// without a descriptor quic-go does not check the sizes. It needs one afterwards, for MTU
// discovery and segmentation offload, and refuses to start if it gets none.
type udpSocket struct {
	*net.UDPConn
	sized atomic.Bool
}

func (s *udpSocket) SetReadBuffer(int) error { return nil }

func (s *udpSocket) SetWriteBuffer(int) error {
	s.sized.Store(true)
	return nil
}

func (s *udpSocket) SyscallConn() (syscall.RawConn, error) {
	if !s.sized.Load() {
		return nil, errors.New("the socket's buffers are not set yet")
	}
	return s.UDPConn.SyscallConn()
}
