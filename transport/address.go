package transport

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Network gives an endpoint its socket and finds its peers.
type Network interface {
	// Listen binds a socket to host:port. Port 0 is any free port.
	Listen(addr string) (net.PacketConn, error)
	// Resolve finds host:port. It is asked again at each dial.
	Resolve(ctx context.Context, addr string) (net.Addr, error)
}

// udpNetwork is the real network, for one socket.
type udpNetwork struct {
	preferIPv6 bool // the socket is bound to an IPv6 address, and reaches no others
}

func (n *udpNetwork) Listen(addr string) (net.PacketConn, error) {
	conn, err := net.ListenPacket("udp", addr)
	if err == nil {
		ip := addrPort(conn.LocalAddr()).Addr()
		n.preferIPv6 = ip.Is6() && !ip.IsUnspecified()
	}
	return conn, err
}

// Resolve picks at random among a name's addresses, so that repeated dials try them all.
func (n *udpNetwork) Resolve(ctx context.Context, addr string) (net.Addr, error) {
	if literal, err := netip.ParseAddrPort(addr); err == nil {
		return net.UDPAddrFromAddrPort(literal), nil
	}
	host, service, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, fmt.Errorf("%w; write it as host:port", err)
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "udp", service)
	if err != nil {
		return nil, err
	}
	if host == "" {
		host = "localhost"
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	rand.Shuffle(len(ips), func(i, j int) { ips[i], ips[j] = ips[j], ips[i] })
	best := slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is6() == n.preferIPv6 })
	return net.UDPAddrFromAddrPort(netip.AddrPortFrom(ips[max(best, 0)].Unmap(), uint16(port))), nil
}

// addrPort returns the zero value for an address that is not an IP and a port.
func addrPort(addr net.Addr) netip.AddrPort {
	parsed, _ := netip.ParseAddrPort(addr.String())
	return parsed
}

// plainlyPublic reports whether addr shows, before any name is resolved, that it is not loopback.
func plainlyPublic(addr string) bool {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return false
	}
	ip, err := netip.ParseAddr(host)
	return host == "" || err == nil && !ip.IsLoopback()
}

// advertised returns the address at which others reach a socket. The machine's addresses are
// listed only if they are needed.
func advertised(cfg Config, bound netip.AddrPort, machine func() ([]net.Addr, error)) (string, error) {
	if cfg.Advertise != "" {
		return completeAdvertised(cfg.Advertise, bound.Port())
	}
	if !bound.Addr().IsUnspecified() {
		return bound.String(), nil
	}
	all, err := machine()
	if err != nil {
		return "", fmt.Errorf("cannot list this machine's addresses: %w; set the address to advertise", err)
	}
	onlyIPv4 := strings.HasPrefix(cfg.Listen, "0.0.0.0:")
	var usable []netip.Addr
	for _, addr := range all {
		prefix, err := netip.ParsePrefix(addr.String())
		if ip := prefix.Addr(); err == nil && ip.IsGlobalUnicast() && (ip.Is4() || !onlyIPv4) {
			usable = append(usable, ip)
		}
	}
	if len(usable) != 1 {
		return "", fmt.Errorf("cannot tell how others reach %s, as this machine has %d addresses beyond loopback %v; "+
			"set the address to advertise", cfg.Listen, len(usable), usable)
	}
	return netip.AddrPortFrom(usable[0], bound.Port()).String(), nil
}

// completeAdvertised checks addr, and puts the bound port in place of port 0.
func completeAdvertised(addr string, boundPort uint16) (string, error) {
	host, service, err := net.SplitHostPort(addr)
	port, portErr := strconv.ParseUint(service, 10, 16)
	if err != nil || portErr != nil {
		return "", fmt.Errorf("cannot advertise %q: write it as host:port", addr)
	}
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() {
		return "", fmt.Errorf("cannot advertise %q: name a host that others can reach", addr)
	}
	if port == 0 {
		addr = net.JoinHostPort(host, strconv.Itoa(int(boundPort)))
	}
	if len(addr) > wire.MaxAddr {
		return "", fmt.Errorf("cannot advertise an address of %d bytes: the limit is %d", len(addr), wire.MaxAddr)
	}
	return addr, nil
}
