package memnet

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"

	"github.com/ringlet-dht/ringlet/transport"
)

// Host returns the network as the machine with those IP addresses sees it. Use loopback addresses,
// such as 127.0.0.2, for endpoints without a secret. It resolves only what SetName was given.
func (n *Net) Host(ip string, more ...string) transport.Network {
	return &host{n, parseAddrs(append([]string{ip}, more...))}
}

type host struct {
	net *Net
	ips []netip.Addr
}

// Listen takes one of the host's addresses, or a wildcard that stands for all.
func (h *host) Listen(addr string) (net.PacketConn, error) {
	name, service, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(service, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("bad port in %q: %w", addr, err)
	}
	bound, _ := netip.ParseAddr(name)
	ips := []netip.Addr{bound}
	if name == "" || bound.IsUnspecified() {
		bound, ips = netip.IPv6Unspecified(), h.ips
	} else if !slices.Contains(h.ips, bound) {
		return nil, fmt.Errorf("%s is not on host %s: %w", addr, h.ips[0], syscall.EADDRNOTAVAIL)
	}

	n := h.net
	n.mu.Lock()
	defer n.mu.Unlock()
	local := uint16(port)
	taken := func(ip netip.Addr) bool { return n.sockets[netip.AddrPortFrom(ip, local)] != nil }
	for tries := portCount - firstEphemeral; port == 0 && tries > 0; tries-- {
		local = uint16(firstEphemeral + n.nextPort)
		n.nextPort = (n.nextPort + 1) % (portCount - firstEphemeral)
		if !slices.ContainsFunc(ips, taken) {
			break
		}
	}
	if slices.ContainsFunc(ips, taken) {
		return nil, syscall.EADDRINUSE
	}
	s := &socket{net: n, local: netip.AddrPortFrom(bound, local), ips: ips, changed: make(chan struct{}, 1)}
	for _, ip := range ips {
		n.sockets[netip.AddrPortFrom(ip, local)] = s
	}
	return s, nil
}

func (h *host) Lookup(_ context.Context, name string) ([]netip.Addr, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	if len(h.net.names[name]) == 0 {
		return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
	}
	return slices.Clone(h.net.names[name]), nil
}

func (h *host) Addrs() ([]netip.Addr, error) { return slices.Clone(h.ips), nil }

func (h *host) Source(to netip.AddrPort) (netip.Addr, error) { return nearest(h.ips, to.Addr()) }

// nearest is a host's routing: it picks the address that shares the longest prefix with to.
func nearest(ips []netip.Addr, to netip.Addr) (netip.Addr, error) {
	if len(ips) == 1 && ips[0].Is4() == to.Is4() { // as for nearly every packet
		return ips[0], nil
	}
	for bits := to.BitLen(); bits >= 0; bits-- {
		if i := slices.IndexFunc(ips, netip.PrefixFrom(to, bits).Contains); i >= 0 {
			return ips[i], nil
		}
	}
	return netip.Addr{}, syscall.ENETUNREACH
}

func parseAddrs(ips []string) []netip.Addr {
	parsed := make([]netip.Addr, len(ips))
	for i, ip := range ips {
		parsed[i] = netip.MustParseAddr(ip)
	}
	return parsed
}
