package transport

import (
	"encoding/binary"
	"net"
	"os"
	"strconv"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

// A rawSocket makes its system calls, none of which block, without telling the scheduler. On
// loopback a send runs the receiver's half of the network stack too, which takes long enough for
// the runtime to hand the processor to another thread each time. It also lets the kernel deliver
// a train of packets as one (GRO), as the sender's segmentation offload (GSO) made it.
type rawSocket struct {
	*udpSocket
	raw     syscall.RawConn
	ipv6    bool      // the socket's family; then IPv4 addresses are mapped
	senders sync.Pool // of *sender
	in      receiver
}

func tuneSocket(s *udpSocket) (conn net.PacketConn, buffer int, err error) {
	raw, err := s.UDPConn.SyscallConn()
	if err != nil {
		return nil, 0, err
	}
	r := &rawSocket{udpSocket: s, raw: raw}
	r.in.call = r.in.recvmsg
	err = raw.Control(func(descriptor uintptr) {
		fd := int(descriptor)
		buffer = min(growBuffer(fd, unix.SO_RCVBUF, unix.SO_RCVBUFFORCE), growBuffer(fd, unix.SO_SNDBUF, unix.SO_SNDBUFFORCE))
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_GRO, 1) // without it packets come singly
		name, _ := unix.Getsockname(fd)
		_, r.ipv6 = name.(*unix.SockaddrInet6)
	})
	return r, buffer, err
}

// growBuffer returns the size that the kernel granted. Only a privileged process can force one.
func growBuffer(fd, option, force int) int {
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, force, socketBuffer) != nil {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, option, socketBuffer) // the size tells
	}
	size, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, option)
	return size
}

// A message is the argument of one sendmsg or recvmsg.
type message struct {
	header unix.Msghdr
	iov    unix.Iovec
	name   unix.RawSockaddrInet6 // an IPv4 address fits in it too
	size   int
	errno  syscall.Errno
}

func (m *message) point(data, control []byte) {
	m.iov.Base = unsafe.SliceData(data)
	m.iov.SetLen(len(data))
	m.header = unix.Msghdr{
		Name:    (*byte)(unsafe.Pointer(&m.name)),
		Namelen: unix.SizeofSockaddrInet6,
		Iov:     &m.iov,
		Iovlen:  1,
		Control: unsafe.SliceData(control),
	}
	m.header.SetControllen(len(control))
}

func (m *message) syscall(trap, fd uintptr) {
	size, _, errno := unix.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&m.header)), unix.MSG_DONTWAIT)
	m.size, m.errno = int(size), errno
}

func (m *message) name4() *unix.RawSockaddrInet4 {
	return (*unix.RawSockaddrInet4)(unsafe.Pointer(&m.name))
}

// port is in network order, and at the same place in both families.
func (m *message) port() []byte { return (*[2]byte)(unsafe.Pointer(&m.name.Port))[:] }

type sender struct {
	message
	call func(fd uintptr) // bound once, so that a send allocates nothing
}

// WriteMsgUDP leaves everything unusual to the standard library: waiting for room, zones, and
// errors in the form that quic-go looks for.
func (s *rawSocket) WriteMsgUDP(data, control []byte, to *net.UDPAddr) (n, controlN int, err error) {
	out, _ := s.senders.Get().(*sender)
	if out == nil {
		out = new(sender)
		out.call = func(fd uintptr) { out.syscall(unix.SYS_SENDMSG, fd) }
	}
	out.point(data, control)
	sent := out.address(to, s.ipv6) && s.raw.Control(out.call) == nil && out.errno == 0
	s.senders.Put(out)
	if !sent {
		return s.UDPConn.WriteMsgUDP(data, control, to)
	}
	return len(data), len(control), nil
}

func (out *sender) address(to *net.UDPAddr, ipv6 bool) bool {
	switch ip := to.AddrPort().Addr(); {
	case !ip.IsValid() || to.Zone != "":
		return false
	case ipv6:
		out.name = unix.RawSockaddrInet6{Family: unix.AF_INET6, Addr: ip.As16()}
	case ip.Unmap().Is4():
		*out.name4() = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: ip.As4()}
	default:
		return false
	}
	binary.BigEndian.PutUint16(out.port(), uint16(to.Port))
	return true
}

// A receiver holds one train of packets. Only quic-go's reading goroutine uses it.
type receiver struct {
	message
	call    func(fd uintptr) bool
	control [128]byte // follows pointers, so it is aligned for its headers
	data    [64 << 10]byte

	unread  []byte
	segment int // the size of every packet but the last
	from    *net.UDPAddr
	known   [64]knownAddr // by port and address, to save making one for each packet
}

type knownAddr struct {
	name unix.RawSockaddrInet6
	addr *net.UDPAddr
}

// ReadBatch is how quic-go reads. Each packet of a train gets a copy of its control messages.
func (s *rawSocket) ReadBatch(packets []ipv4.Message, _ int) (int, error) {
	in := &s.in
	for len(in.unread) == 0 {
		if err := s.raw.Read(in.call); err != nil {
			return 0, err
		}
		if in.errno != 0 {
			return 0, os.NewSyscallError("recvmsg", in.errno)
		}
		in.unread, in.segment, in.from = in.data[:in.size], in.segmentSize(), in.source()
	}
	n := 0
	for ; n < len(packets) && len(in.unread) > 0; n++ {
		size := min(in.segment, len(in.unread))
		p := &packets[n]
		p.N = copy(p.Buffers[0], in.unread[:size])
		p.NN = copy(p.OOB, in.control[:in.header.Controllen])
		p.Addr = in.from
		in.unread = in.unread[size:]
	}
	return n, nil
}

// recvmsg reports false if there is nothing to read yet.
func (in *receiver) recvmsg(fd uintptr) bool {
	for {
		in.name = unix.RawSockaddrInet6{}
		in.point(in.data[:], in.control[:])
		if in.syscall(unix.SYS_RECVMSG, fd); in.errno != unix.EINTR {
			return in.errno != unix.EAGAIN
		}
	}
}

func (in *receiver) segmentSize() int {
	for control := in.control[:in.header.Controllen]; len(control) >= unix.SizeofCmsghdr; {
		header, body, rest, err := unix.ParseOneSocketControlMessage(control)
		if err != nil {
			break
		}
		if header.Level == unix.IPPROTO_UDP && header.Type == unix.UDP_GRO && len(body) >= 4 {
			return max(int(binary.NativeEndian.Uint32(body)), 1)
		}
		control = rest
	}
	return in.size
}

func (in *receiver) source() *net.UDPAddr {
	ip := in.name.Addr[:]
	if in.name.Family == unix.AF_INET {
		ip = in.name4().Addr[:]
	}
	port := int(binary.BigEndian.Uint16(in.port()))
	known := &in.known[(port+int(ip[len(ip)-1]))%len(in.known)]
	if known.addr == nil || known.name != in.name {
		*known = knownAddr{in.name, &net.UDPAddr{IP: append(net.IP(nil), ip...), Port: port}}
		if in.name.Scope_id != 0 {
			known.addr.Zone = strconv.Itoa(int(in.name.Scope_id))
		}
	}
	return known.addr
}
