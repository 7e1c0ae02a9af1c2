package transport

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Self returns the endpoint's identity and advertised address. The address is empty if the
// endpoint only dials, or listens on a wildcard and has not been located.
func (e *Endpoint) Self() wire.Peer {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.self
}

// Locate settles the address that a wildcard listener advertises, unless its Config gave one. It
// takes the address from which the machine reaches the first of toward that it has a route to,
// and otherwise the machine's one address beyond loopback. Links that exist keep the old address.
func (e *Endpoint) Locate(ctx context.Context, toward ...string) error {
	if !e.roaming {
		return nil
	}
	ip, err := e.locate(ctx, toward)
	if err != nil {
		return fmt.Errorf("cannot tell how others reach %s: %w; set the address to advertise", e.sockets.bound(), err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.self.Addr = netip.AddrPortFrom(ip, e.sockets.bound().Port()).String()
	return nil
}

func (e *Endpoint) locate(ctx context.Context, toward []string) (netip.Addr, error) {
	for _, addr := range toward {
		if found, err := e.Resolve(ctx, addr); err == nil {
			if source, err := e.network.Source(found[0]); err == nil {
				return source, nil
			}
		}
	}
	all, err := e.network.Addrs()
	if err != nil {
		return netip.Addr{}, err
	}
	usable := slices.DeleteFunc(slices.Clone(all), func(ip netip.Addr) bool { return !ip.IsGlobalUnicast() })
	if len(usable) == 0 && len(toward) == 0 { // only this machine can be meant
		usable = slices.DeleteFunc(all, func(ip netip.Addr) bool { return !ip.IsLoopback() })
	}
	if slices.ContainsFunc(usable, netip.Addr.Is4) {
		usable = slices.DeleteFunc(usable, netip.Addr.Is6)
	}
	if len(usable) != 1 {
		return netip.Addr{}, fmt.Errorf("this machine has %d addresses beyond loopback %v", len(usable), usable)
	}
	return usable[0], nil
}

// advertise sets the address of an endpoint that has just begun to listen, if that is plain.
func (e *Endpoint) advertise(given string) (err error) {
	switch bound := e.sockets.bound(); {
	case given != "":
		e.self.Addr, err = completeAdvertised(given, bound.Port())
	case bound.Addr().IsUnspecified():
		e.roaming = true
	default:
		e.self.Addr = bound.String()
	}
	return err
}

// whereabouts tells this listener from every other, and is the same after a restart. Many are
// bound to the same wildcard, on different machines.
func (e *Endpoint) whereabouts() []byte {
	where := fmt.Append(nil, e.sockets.bound(), " ", e.self.Addr)
	if e.roaming {
		own, _ := e.network.Addrs() // a machine that cannot list them still has its port
		where = fmt.Append(where, slices.DeleteFunc(own, netip.Addr.IsLinkLocalUnicast))
	}
	return where
}

// checkReach explains why the listening socket cannot send to an address, where the system would
// only call that an invalid argument.
func (e *Endpoint) checkReach(to netip.AddrPort) error {
	switch from := e.sockets.bound().Addr(); {
	case from.IsUnspecified():
	case from.Is6() != to.Addr().Is6():
		return fmt.Errorf("this node listens on %s, in the other IP family; listen on [::] to have both", from)
	case from.IsLoopback() && !to.Addr().IsLoopback() && !to.Addr().IsUnspecified():
		if own, err := e.network.Addrs(); err == nil && !slices.Contains(own, to.Addr()) {
			return fmt.Errorf("this node listens on %s, which reaches no other machine; listen on an address that does", from)
		}
	}
	return nil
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
