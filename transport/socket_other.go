//go:build !linux

package transport

import "net"

// tuneSocket takes the largest buffers that the system grants.
func tuneSocket(s *udpSocket) (conn net.PacketConn, buffer int, err error) {
	for buffer = socketBuffer; buffer > 0; buffer /= 2 {
		if s.UDPConn.SetReadBuffer(buffer) == nil && s.UDPConn.SetWriteBuffer(buffer) == nil {
			break
		}
	}
	return s, buffer, nil
}
