package proxy_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
	"github.com/ringlet-dht/ringlet/node/proxy"
)

// startRing returns a ring whose node I offers the backend "bI", unless it is among those without.
func startRing(s *site, nodes int, without ...int) *nodetest.Ring {
	return nodetest.Start(s.t, nodes, nodetest.Configure(func(i int, cfg *node.Config) {
		if !slices.Contains(without, i) {
			cfg.Backend = fmt.Sprint("http://b", i)
			s.backend(fmt.Sprint("b", i), nil)
		}
	}))
}

// wanted works out from a survey where so many users belong.
func wanted(survey dht.Ring, users int) []string {
	routes := make([]string, users)
	for i := range routes {
		nearest := ring.Point(math.MaxUint64)
		for _, n := range survey.Nodes {
			for _, p := range n.Positions {
				if ahead := p - ring.HashString(user(i)); n.Backend != "" && ahead <= nearest {
					nearest, routes[i] = ahead, strings.TrimPrefix(n.Backend, "http://")
				}
			}
		}
	}
	return routes
}

func TestFifthBackendTakesOnlyItsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const users = 1500
		s := onPipes(t)
		nodes := startRing(s, 4)
		s.proxy("proxy", nodes.Node(0).Client(), proxy.Config{})
		before := s.routes("proxy", users)
		nodes.Add(1)
		nodes.Settle()
		time.Sleep(promptly)
		after := s.routes("proxy", users)

		var kept, keptByModulo float64
		for i := range users {
			if before[i] == after[i] {
				kept += 1.0 / users
			} else if after[i] != "b4" {
				t.Errorf("%s moved from %s to %s", user(i), before[i], after[i])
			}
			if h := ring.HashString(user(i)); h%4 == h%5 {
				keptByModulo += 1.0 / users
			}
		}
		t.Logf("%.1f %% of users keep their backend, and %.1f %% would with modulo", 100*kept, 100*keptByModulo)
		// So many users sample a share to within 0.01, as a standard deviation.
		if math.Abs(kept-0.8) > 0.06 || math.Abs(keptByModulo-0.2) > 0.03 {
			t.Error("want about 80 % and 20 %")
		}
	})
}

func TestProxiesFollowTheRingAlike(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const users = 100
		s := onPipes(t)
		nodes := startRing(s, 4, 0)
		s.proxy("p0", nodes.Node(0).Client(), proxy.Config{})
		s.proxy("p1", nodes.Node(1).Client(), proxy.Config{})
		check := func(when string, wait time.Duration) {
			t.Helper()
			time.Sleep(wait)
			want := wanted(must(nodes.Node(0).Client().Ring(t.Context())), users)
			for _, name := range []string{"p0", "p1"} {
				if got := s.routes(name, users); !slices.Equal(got, want) {
					t.Fatalf("%s, %s routes to\n%v, want\n%v", when, name, got, want)
				}
			}
		}
		check("at first", 0)
		nodes.Add(2)
		nodes.Settle()
		check("after joins", promptly)
		nodes.Stop(2) // its backend runs on, here and below
		nodes.Settle()
		check("after a leave", promptly)

		nodes.Kill(3, 4, 5) // too many for the ring to repair
		check("after failures", 2*promptly)
		_, err := nodes.Node(0).Client().Get(t.Context(), "key")
		expect(t, "keys are unavailable", errors.Is(err, dht.ErrUnavailable), true)
	})
}

func TestNodeServesItsProxy(t *testing.T) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			w.WriteHeader(http.StatusInternalServerError) // so only ProxyHealth can pass
		}
		fmt.Fprint(w, "hello")
	}))
	defer backend.Close()
	n := must(node.Start(t.Context(), node.Config{Listen: "127.0.0.1:0", Memory: true, Proxy: "127.0.0.1:0", Backend: backend.URL, ProxyHealth: "/up"}))
	defer n.Kill()
	expect(t, "status", must(n.Client().Status(t.Context())).Backend, backend.URL)
	awaitHealth(t, backend.Client().Transport, n.Doors().Proxy)
	expect(t, "answer", readAnswer(must(backend.Client().Get("http://"+n.Doors().Proxy+"/page"))), answer{200, "", "hello"})
	expect(t, "close", n.Close(context.Background()), nil)
}
