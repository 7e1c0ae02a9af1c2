package transport

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"
)

// MaxResolved bounds the addresses that are taken from one name.
const MaxResolved = 1024

// A Network is a machine's view of the network.
type Network interface {
	// Listen binds a socket to host:port. Port 0 is any free port.
	Listen(addr string) (net.PacketConn, error)
	// Lookup returns every address of a name. It is asked again at each dial.
	Lookup(ctx context.Context, name string) ([]netip.Addr, error)
	// Addrs returns the machine's own addresses.
	Addrs() ([]netip.Addr, error)
	// Source returns the one of them from which packets to an address would leave. It sends none.
	Source(to netip.AddrPort) (netip.Addr, error)
}

// udpNetwork is the real network.
type udpNetwork struct{}

func (udpNetwork) Listen(addr string) (net.PacketConn, error) { return net.ListenPacket("udp", addr) }

func (udpNetwork) Lookup(ctx context.Context, name string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
}

func (udpNetwork) Addrs() (ips []netip.Addr, err error) {
	all, err := net.InterfaceAddrs()
	for _, addr := range all {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			ips = append(ips, prefix.Addr())
		}
	}
	return ips, err
}

// Source connects a UDP socket, which only consults the routing table.
func (udpNetwork) Source(to netip.AddrPort) (netip.Addr, error) {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
	if err != nil {
		return netip.Addr{}, err
	}
	return addrPort(conn.LocalAddr()).Addr(), conn.Close()
}

// Resolve returns every address of host:port, at least one. Those that the endpoint is likeliest
// to reach come first, in random order, so that repeated dials try them all.
func (e *Endpoint) Resolve(ctx context.Context, addr string) ([]netip.AddrPort, error) {
	host, service, err := net.SplitHostPort(addr)
	port, portErr := strconv.ParseUint(service, 10, 16)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("%q is not an address; write it as host:port", addr)
	}
	ips, err := e.lookUp(ctx, cmp.Or(host, "localhost"))
	if err != nil {
		return nil, err
	}
	found := make([]netip.AddrPort, len(ips))
	for i, ip := range ips {
		found[i] = netip.AddrPortFrom(ip.Unmap(), uint16(port))
	}
	slices.SortFunc(found, netip.AddrPort.Compare)
	found = slices.Compact(found)
	preferIPv6 := e.prefersIPv6(found)
	rank := func(a netip.AddrPort) int {
		if a.Addr().Is6() == preferIPv6 {
			return 0
		}
		return 1
	}
	rand.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] })
	slices.SortStableFunc(found, func(a, b netip.AddrPort) int { return rank(a) - rank(b) })
	return found[:min(len(found), MaxResolved)], nil
}

func (e *Endpoint) lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip}, nil
	}
	ips, err := e.network.Lookup(ctx, host)
	if err == nil && len(ips) == 0 {
		err = fmt.Errorf("%s has no address", host)
	}
	return ips, err
}

// prefersIPv6 chooses among a name's addresses, which are sorted and so have IPv4 first. A socket
// that is bound to one address reaches only that family.
func (e *Endpoint) prefersIPv6(sorted []netip.AddrPort) bool {
	if first, last := sorted[0].Addr(), sorted[len(sorted)-1].Addr(); first.Is6() == last.Is6() {
		return first.Is6()
	}
	if ip := e.sockets.bound().Addr(); ip.IsValid() && !ip.IsUnspecified() {
		return ip.Is6()
	}
	_, err := e.network.Source(sorted[0])
	return err != nil
}

// addrPort returns the zero value for an address that is not an IP and a port.
func addrPort(addr net.Addr) netip.AddrPort {
	parsed, _ := netip.ParseAddrPort(addr.String())
	return parsed
}
