// Package memnet is a packet network in memory, with faults to order, for tests. The transport
// runs the same QUIC code over it as over UDP, in real time or under testing/synctest.
//
// It has no goroutines. Packets between two sockets keep their order, and like UDP it drops those
// that have nowhere to go.
package memnet

import (
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"
)

const (
	maxHeld        = 4096 // packets for each paused host
	headerBytes    = 48
	firstEphemeral = 49152
	portCount      = 1 << 16
)

// A Net is a set of hosts that can all reach each other until a fault says otherwise. It is safe
// for concurrent use. Its methods panic if they are given a malformed IP address.
type Net struct {
	mu              sync.Mutex
	sockets         map[netip.AddrPort]*socket
	nextPort        int
	cuts            map[route]bool
	paused          map[netip.Addr][]packet
	names           map[string][]netip.Addr
	inside, outside map[netip.AddrPort]netip.AddrPort // the two ends of each port mapping, by the other
	mtu             int
	delay           time.Duration
	loss            float64
	random          *rand.Rand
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
		names:   make(map[string][]netip.Addr),
		inside:  make(map[netip.AddrPort]netip.AddrPort),
		outside: make(map[netip.AddrPort]netip.AddrPort),
		random:  rand.New(rand.NewPCG(1, 1)),
	}
}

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

// SetMTU drops the packets that are larger than so many bytes, with their IPv6 and UDP headers.
func (n *Net) SetMTU(bytes int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.mtu = bytes
}

// SetName gives a name its addresses, in place of any that it had. With none it does not resolve.
func (n *Net) SetName(name string, ips ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.names[name] = parseAddrs(ips)
}

// MapPort hides one ip:port behind another, as a container's published port does. Other hosts
// then reach it only at the outside one, and its own host only at the inside one.
func (n *Net) MapPort(outside, inside string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	out, in := netip.MustParseAddrPort(outside), netip.MustParseAddrPort(inside)
	n.inside[out], n.outside[in] = in, out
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
	fits := n.mtu == 0 || len(p.data)+headerBytes <= n.mtu
	if fits && n.translate(&p) && (n.loss == 0 || n.random.Float64() >= n.loss) {
		n.forward(p)
	}
}

// translate applies the port mappings, and reports whether the packet has a way. It needs n.mu.
func (n *Net) translate(p *packet) bool {
	if p.from.Addr() == p.to.Addr() {
		return true
	}
	if _, hidden := n.outside[p.to]; hidden {
		return false
	}
	if in, mapped := n.inside[p.to]; mapped {
		p.to = in
	}
	hairpin := p.from.Addr() == p.to.Addr()
	if out, mapped := n.outside[p.from]; mapped {
		p.from = out
	}
	return !hairpin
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
