package transport_test

import (
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/memnet"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func TestAdvertisedAddress(t *testing.T) {
	for _, tc := range []struct{ listen, advertise, machine, toward, want string }{
		{"10.0.0.1:7400", "", "10.0.0.1 10.1.0.1", "10.1.0.9:1", "10.0.0.1:7400"},
		{"[::]:7400", "", "127.0.0.1 fe80::1 10.0.0.2", "", "10.0.0.2:7400"},
		{"0.0.0.0:7400", "", "10.0.0.2 fd00::2", "", "10.0.0.2:7400"},
		{":7400", "", "127.0.0.1 fd00::2", "", "[fd00::2]:7400"},
		{":7400", "", "10.0.0.2 fd00::2", "[fd00::9]:1", "[fd00::2]:7400"},
		{":7400", "", "172.17.0.1 10.0.0.2", "unknown:1 [fd00::9]:1 10.0.0.9:1", "10.0.0.2:7400"},
		{":7400", "", "172.17.0.1 10.0.0.2", "", ""},
		{":7400", "", "127.0.0.1 ::1", "", "127.0.0.1:7400"},
		{":7400", "", "127.0.0.1", "unknown:1", ""},
		{":7400", "node:0", "10.0.0.2", "10.0.0.9:1", "node:7400"},
		{":7400", "[fd00::9]:80", "10.0.0.2", "", "[fd00::9]:80"},
		{":7400", "0.0.0.0:80", "10.0.0.2", "", ""},
		{":7400", "node", "10.0.0.2", "", ""},
	} {
		ips, got := strings.Fields(tc.machine), ""
		e, err := transport.Open(transport.Config{
			Listen: tc.listen, Advertise: tc.advertise, Secret: []byte("secret"), Network: memnet.New().Host(ips[0], ips[1:]...),
		})
		if err == nil {
			err = e.Locate(t.Context(), strings.Fields(tc.toward)...)
			got = e.Self().Addr
			check(t, e.Close())
		}
		if got != tc.want || (err != nil) != (tc.want == "") {
			t.Errorf("%+v: got %q, %v", tc, got, err)
		}
	}
}

func TestNameGivesTheReachableFamilyFirst(t *testing.T) {
	network := memnet.New()
	network.SetName("both", "fd00::1", "10.0.0.1", "::ffff:10.0.0.1")
	for _, tc := range []struct{ machine, listen, want string }{
		{"10.0.0.2 fd00::2", "", "10.0.0.1:1"},
		{"10.0.0.2 fd00::2", "[fd00::2]:0", "[fd00::1]:1"},
		{"fd00::2", ":0", "[fd00::1]:1"},
	} {
		ips := strings.Fields(tc.machine)
		e := open(t, transport.Config{Listen: tc.listen, Secret: []byte("secret"), Network: network.Host(ips[0], ips[1:]...)})
		if found, err := e.Resolve(t.Context(), "both:1"); err != nil || len(found) != 2 || found[0].String() != tc.want {
			t.Errorf("%+v: got %v, %v", tc, found, err)
		}
	}
}

// noting is a network that notes what is bound on it.
type noting struct {
	transport.Network
	bound []string
}

func (n *noting) Listen(addr string) (net.PacketConn, error) {
	n.bound = append(n.bound, addr)
	return n.Network.Listen(addr)
}

func TestDiallerStaysOnLoopbackWhileItsPeersDo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, secret := memnet.New(), []byte("secret")
		machine := &noting{Network: network.Host("127.0.0.1", "::1", "10.0.0.1")}
		client := open(t, transport.Config{Secret: secret, Network: machine})
		for _, ip := range []string{"127.0.0.2", "127.0.0.3", "::1", "10.0.0.2"} {
			connect(t, client, open(t, transport.Config{Listen: net.JoinHostPort(ip, "7400"), Secret: secret, Network: network.Host(ip)}))
		}
		if want := []string{"127.0.0.1:0", "[::1]:0", ":0"}; !slices.Equal(machine.bound, want) {
			t.Fatalf("it bound %v, want %v", machine.bound, want)
		}
	})
}

func TestListenerSaysWhyItCannotReachAnAddress(t *testing.T) {
	e := open(t, transport.Config{Listen: "127.0.0.1:0", Network: memnet.New().Host("127.0.0.1")})
	for addr, want := range map[string]string{"10.0.0.1:7400": "reaches no other machine", "[::1]:7400": "other IP family"} {
		if err := roundTrip(t.Context(), e.Link(wire.Peer{Addr: addr}), 1, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", addr, err, want)
		}
	}
}
