package node_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

// machine is the Config of a node with a wildcard listener, on a host with those addresses.
func (s site) machine(ips string, seeds ...string) node.Config {
	all := strings.Fields(ips)
	return node.Config{Listen: ":7400", Seeds: seeds, Secret: []byte("JUjcyGGYq0HZb1vM7xkTfRw83aPdLsE5"), Network: s.Host(all[0], all[1:]...)}
}

func wantAddr(t *testing.T, l *launch, want string) {
	t.Helper()
	if got := l.started().Addr(); got != want {
		t.Fatalf("it advertises %s, want %s", got, want)
	}
}

// F7: the nodes go by names, and all come back with their data at other addresses, one by one.
func TestF7NamesAreResolvedAgain(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r, name := startDurable(t, 1), func(i int) string { return fmt.Sprint("node-", i) }
		r.Kill(0) // only its network and disks are needed
		nodes := make([]*node.Node, 3)
		startOn := func(i, host int) {
			cfg := r.Config(1 + i)
			cfg.Listen, cfg.Network, cfg.Advertise, cfg.Positions = addr(host), r.Network(host), name(i)+":7400", 2
			cfg.Seeds = []string{name(0) + ":7400"}
			r.Net().SetName(name(i), hostIP(host))
			nodes[i] = startNode(t, cfg)
		}
		for i := range nodes {
			startOn(i, 10+i)
		}
		must(t, nodes[0].Client().Wait(t.Context(), 3))
		c := r.Dial(dht.Config{Seeds: []string{name(0) + ":7400"}})
		fill(t, c, "v")
		for i := range nodes {
			nodes[i].Kill()
			startOn(i, 20+i)
			await(t, 30*time.Second, "the ring to settle", func() bool {
				ring, err := nodes[i].Client().Ring(t.Context())
				return err == nil && ring.Settled && len(ring.Nodes) == 3
			})
			wantFilled(t, c, "v")
		}
	})
}

// F9: each machine has a bridge for containers as well, which no other can reach.
func TestF9WildcardFindsAnAddressThatWorks(t *testing.T) {
	virtual(t, func(t *testing.T) {
		s := newSite(t)
		s.launch(0, s.machine("172.17.0.1 10.0.0.1")).wantRefusal("2 addresses", "advertise")

		a := s.launch(0, s.machine("172.17.0.1 10.0.0.1", "ringlet:7400"))
		a.wantWaiting("no such host")
		s.SetName("ringlet", "10.0.0.1")
		wantAddr(t, a, "10.0.0.1:7400")
		b := s.launch(1, s.machine("172.18.0.1 10.0.0.2 fd00::2", "ringlet:7400"))
		wantAddr(t, b, "10.0.0.2:7400")
		wantOneRing(t, a, b)
	})
}

// F9: a container's port is published under another number, which does not work from the inside.
func TestF9PortMapping(t *testing.T) {
	virtual(t, func(t *testing.T) {
		s, seeds := newSite(t), []string{"10.0.0.1:7400", "10.0.0.2:17400"}
		s.MapPort(seeds[1], "172.17.0.2:7400")
		cfg := s.machine("172.17.0.2", seeds...)
		cfg.Advertise = seeds[1]
		plain, mapped := s.launch(0, s.machine("10.0.0.1", seeds...)), s.launch(1, cfg)
		wantOneRing(t, plain, mapped)
		must(t, mapped.node.Close(t.Context()))

		for advertise, why := range map[string]string{"": "no answer", "10.0.0.2:7400": "no answer", "typo:17400": "no such host", seeds[0]: "another node"} {
			cfg.Advertise = advertise
			s.launch(1, cfg).wantRefusal("this node advertises "+advertise, seeds[0]+" cannot reach it", why)
		}
		wantOneRing(t, plain)
	})
}

// F9: a node that returns with its data is checked too, if its address is new.
func TestF9ReturningNodeWithAWrongAddress(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 2, fewPositions)
		fill(t, r.Client(), "v")
		r.Stop(1)
		cfg := r.Config(1)
		cfg.Advertise = addr(7)
		wantError(t, errOf(node.Start(t.Context(), cfg)), node.ErrConfig, "advertises "+addr(7))
		r.Restart(1)
		wantCopies(t, r, 2*storedKeys)
	})
}

// F9: a node that began on loopback is opened to the network, and later its machine is renumbered.
func TestF9ReturningWildcardFollowsItsMachine(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := startDurable(t, 1, fewPositions)
		fill(t, r.Client(), "v")
		r.Stop(0)
		for _, c := range []struct{ ips, want string }{{"127.0.0.1 10.0.0.1", "10.0.0.1:7400"}, {"172.17.0.1 10.0.0.2", "10.0.0.2:7400"}} {
			cfg := site{r.Net(), t}.machine(c.ips)
			cfg.DataDir, cfg.Files = nodetest.DataDir, r.Disk(0)
			n := startNode(t, cfg)
			if wantFilled(t, n.Client(), "v"); n.Addr() != c.want {
				t.Fatalf("it advertises %s, want %s", n.Addr(), c.want)
			}
			must(t, n.Close(t.Context()))
		}
	})
}

// The seeds' names have addresses in both families, but the nodes listen in one.
func TestNamesWithBothFamilies(t *testing.T) {
	t.Parallel()
	for _, listen := range []string{"10.0.0.%d:7400", "[fd00::%d]:7400"} {
		t.Run(listen, func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				s := newSite(t)
				var launches []*launch
				for i := 1; i <= 2; i++ {
					ips := fmt.Sprintf("10.0.0.%d fd00::%[1]d", i)
					s.SetName(fmt.Sprint("node-", i), strings.Fields(ips)...)
					cfg := s.machine(ips, "node-1:7400", "node-2:7400")
					cfg.Listen = fmt.Sprintf(listen, i)
					launches = append(launches, s.launch(i, cfg))
				}
				wantOneRing(t, launches...)
			})
		})
	}
}

// F11: no packet above 1280 bytes passes, from the first handshake on.
func TestF11PathWithAnMTUOf1280(t *testing.T) {
	virtual(t, func(t *testing.T) {
		s := newSite(t)
		s.SetMTU(1280)
		first, large := s.launch(0, s.machine("fd00::1")), strings.Repeat("v", 200<<10)
		put(t, first.started().Client(), "before", large)
		second := s.launch(1, s.machine("fd00::2", "[fd00::1]:7400"))
		wantOneRing(t, first, second)
		put(t, second.node.Client(), "after", large)
		must(t, first.node.Close(t.Context()))
		wantValue(t, second.node.Client(), "before", large)
		wantValue(t, second.node.Client(), "after", large)
	})
}
