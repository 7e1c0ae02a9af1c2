// Package memnet is a packet network in memory, with faults to order, for tests. The transport
// runs the same QUIC code over it as over UDP, in real time or under testing/synctest.
//
// It has no goroutines. Packets between two sockets keep their order, and like UDP it drops those
// that have nowhere to go.
package memnet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/ringlet-dht/ringlet/transport"
)

const (
	maxHeld        = 4096 // packets for each paused host
	firstEphemeral = 49152
	portCount      = 1 << 16
)

// A Net is a set of hosts that can all reach each other until a fault says otherwise. It is safe
// for concurrent use. Its methods panic if they are given a malformed IP address.
type Net struct {
	mu       sync.Mutex
	sockets  map[netip.AddrPort]*socket
	nextPort int
	cuts     map[route]bool
	paused   map[netip.Addr][]packet
	delay    time.Duration
	loss     float64
	random   *rand.Rand
}

type route struct{ from, to netip.Addr }

type packet struct {
	from, to netip.AddrPort
	data     []byte
	due      time.Time
}

// New returns a network without faults.
func New() *Net {
	return &Net{
		sockets: make(map[netip.AddrPort]*socket),
		cuts:    make(map[route]bool),
		paused:  make(map[netip.Addr][]packet),
		random:  rand.New(rand.NewPCG(1, 1)),
	}
}

// Host returns the network as the machine with that IP address sees it. Use loopback addresses,
// such as 127.0.0.2, for endpoints without a secret. It resolves no names.
func (n *Net) Host(ip string) transport.Network { return host{n, netip.MustParseAddr(ip)} }

// Cut drops all packets from one host to another, but not those in the other direction.
func (n *Net) Cut(fromIP, toIP string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts[route{netip.MustParseAddr(fromIP), netip.MustParseAddr(toIP)}] = true
}

// Heal undoes every Cut.
func (n *Net) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cuts)
}

// SetDelay sets the time that a packet takes, which is half of a round trip.
func (n *Net) SetDelay(d time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.delay = d
}

// SetLoss sets the chance, from 0 to 1, that a packet is dropped.
func (n *Net) SetLoss(p float64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.loss = p
}

// Pause holds back the packets to and from a host. Beyond 4,096 of them it drops the rest.
func (n *Net) Pause(ip string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	addr := netip.MustParseAddr(ip)
	if _, already := n.paused[addr]; !already {
		n.paused[addr] = nil
	}
}

// Resume ends a Pause and delivers the packets that it held.
func (n *Net) Resume(ip string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	addr := netip.MustParseAddr(ip)
	held := n.paused[addr]
	delete(n.paused, addr)
	for _, p := range held {
		n.forward(p)
	}
}

func (n *Net) send(p packet) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.loss == 0 || n.random.Float64() >= n.loss {
		n.forward(p)
	}
}

// forward needs n.mu.
func (n *Net) forward(p packet) {
	if n.cuts[route{p.from.Addr(), p.to.Addr()}] {
		return
	}
	for _, ip := range [...]netip.Addr{p.from.Addr(), p.to.Addr()} {
		if held, paused := n.paused[ip]; paused {
			if len(held) < maxHeld {
				n.paused[ip] = append(held, p)
			}
			return
		}
	}
	if s := n.sockets[p.to]; s != nil {
		p.due = time.Now().Add(n.delay)
		s.deliver(p)
	}
}

type host struct {
	net *Net
	ip  netip.Addr
}

// Listen takes the host's own address, or a wildcard that stands for it.
func (h host) Listen(addr string) (net.PacketConn, error) {
	name, service, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(service, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("bad port in %q: %w", addr, err)
	}
	if ip, _ := netip.ParseAddr(name); name != "" && !ip.IsUnspecified() && ip != h.ip {
		return nil, fmt.Errorf("%s is not on host %s: %w", addr, h.ip, syscall.EADDRNOTAVAIL)
	}

	n := h.net
	n.mu.Lock()
	defer n.mu.Unlock()
	local := netip.AddrPortFrom(h.ip, uint16(port))
	for tries := portCount - firstEphemeral; port == 0 && tries > 0; tries-- {
		local = netip.AddrPortFrom(h.ip, uint16(firstEphemeral+n.nextPort))
		n.nextPort = (n.nextPort + 1) % (portCount - firstEphemeral)
		if n.sockets[local] == nil {
			break
		}
	}
	if n.sockets[local] != nil {
		return nil, syscall.EADDRINUSE
	}
	s := &socket{net: n, local: local, changed: make(chan struct{}, 1)}
	n.sockets[local] = s
	return s, nil
}

func (h host) Resolve(_ context.Context, addr string) (net.Addr, error) {
	parsed, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, fmt.Errorf("cannot resolve %q: %w", addr, err)
	}
	return net.UDPAddrFromAddrPort(parsed), nil
}
