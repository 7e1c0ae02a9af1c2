package node_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/memnet"
)

// A site is a network on which a test starts nodes in the background, as an operator would.
type site struct {
	*memnet.Net
	t *testing.T
}

func newSite(t *testing.T) site {
	s := site{memnet.New(), t}
	s.SetDelay(time.Millisecond)
	return s
}

// A launch is a node that may still be starting.
type launch struct {
	t     *testing.T
	ended chan struct{} // Start has returned
	node  *node.Node
	err   error
	kill  func()
	log   transcript
}

func hostIP(i int) string { return strings.TrimSuffix(addr(i), ":7400") }

// launch starts a node in memory. Unless cfg says otherwise, it listens at addr(i).
func (s site) launch(i int, cfg node.Config) *launch {
	l := &launch{t: s.t, ended: make(chan struct{})}
	if cfg.Network == nil {
		cfg.Network = s.Host(hostIP(i))
	}
	if cfg.Listen == "" {
		cfg.Listen = addr(i)
	}
	cfg.Memory, cfg.Positions, cfg.Log = true, 2, zerolog.New(&l.log).Level(zerolog.InfoLevel)
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute)
	go func() {
		defer close(l.ended)
		l.node, l.err = node.Start(ctx, cfg)
	}()
	l.kill = func() {
		cancel()
		if <-l.ended; l.node != nil {
			l.node.Kill()
		}
	}
	s.t.Cleanup(l.kill)
	return l
}

func (l *launch) logged() string { return l.log.String() }

func (l *launch) started() *node.Node {
	l.t.Helper()
	if <-l.ended; l.err != nil {
		l.t.Fatalf("%v\n%s", l.err, l.logged())
	}
	return l.node
}

func (l *launch) wantRefusal(words ...string) {
	l.t.Helper()
	<-l.ended
	wantError(l.t, l.err, node.ErrConfig, words...)
}

// wantWaiting checks that the node is still starting much later, and has said why once.
func (l *launch) wantWaiting(why string) {
	l.t.Helper()
	select {
	case <-l.ended:
		l.t.Fatalf("Start returned %v, and did not wait because %s:\n%s", l.err, why, l.logged())
	case <-time.After(12 * time.Second):
	}
	if strings.Count(l.logged(), why) != 1 {
		l.t.Fatalf("it did not say once that %s:\n%s", why, l.logged())
	}
}

func wantOneRing(t *testing.T, launches ...*launch) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var founders []string
	for _, l := range launches {
		if n := l.started(); strings.Contains(l.logged(), "founded a ring") {
			founders = append(founders, n.Addr())
		}
	}
	if len(founders) > 1 {
		t.Fatalf("%v each founded a ring", founders)
	}
	must(t, launches[0].node.Client().Wait(ctx, len(launches)))
}

// repeatedly is for tests whose course depends on the order of the nodes' random identities.
func repeatedly(t *testing.T, times int, test func(t *testing.T, turn int)) {
	t.Parallel()
	for turn := range times {
		t.Run(fmt.Sprint(turn), func(t *testing.T) { virtual(t, func(t *testing.T) { test(t, turn) }) })
	}
}

// F2: a headless service lists the nodes as they appear, and none founds a ring before all do.
func TestF2NameThatFillsMakesOneRing(t *testing.T) {
	virtual(t, func(t *testing.T) {
		s, cfg := newSite(t), node.Config{Seeds: []string{"ringlet:7400"}, Expect: 3}
		a, b := s.launch(0, cfg), s.launch(1, cfg)
		a.wantWaiting("no such host")
		s.SetName("ringlet", hostIP(0), hostIP(1))
		a.wantWaiting("fewer seeds answer than are expected: 2 of 3")
		s.SetName("ringlet", hostIP(0), hostIP(1), hostIP(2))
		wantOneRing(t, a, b, s.launch(2, cfg))
	})
}

// ownView is a host whose resolver has answers of its own.
type ownView struct {
	transport.Network
	hosts func() []int
}

func (v ownView) Lookup(_ context.Context, name string) (ips []netip.Addr, err error) {
	for _, i := range v.hosts() {
		ips = append(ips, netip.MustParseAddr(hostIP(i)))
	}
	if len(ips) == 0 {
		err = &net.DNSError{Err: "no such host", Name: name}
	}
	return ips, err
}

// F2: each lookup gives any part of the list, packets are lost, and a majority is expected.
func TestF2ListsThatDifferMakeOneRing(t *testing.T) {
	repeatedly(t, 6, func(t *testing.T, turn int) {
		s, launches := newSite(t), make([]*launch, 3)
		s.SetLoss(0.03)
		var lookups atomic.Int64
		hosts := func() []int {
			rng := seeded(turn<<20 + int(lookups.Add(1)))
			return rng.Perm(len(launches))[rng.IntN(len(launches)):]
		}
		for i := range launches {
			launches[i] = s.launch(i, node.Config{Seeds: []string{"ringlet:7400"}, Expect: 2, Network: ownView{s.Host(hostIP(i)), hosts}})
		}
		wantOneRing(t, launches...)
	})
}

// F2: two nodes that would each found a ring have only a third in common, which has no say.
func TestF2CandidatesMeetThroughAThird(t *testing.T) {
	repeatedly(t, 3, func(t *testing.T, _ int) {
		s := newSite(t)
		s.launch(2, node.Config{Seeds: []string{"nowhere:7400"}})
		wantOneRing(t, s.launch(0, node.Config{Seeds: []string{addr(0), addr(2)}}), s.launch(1, node.Config{Seeds: []string{addr(1), addr(2)}}))
	})
}

// F2: while one candidate waits for its last answer, another that it has never heard of comes and asks.
func TestF2RivalArrivesDuringTheLastRound(t *testing.T) {
	repeatedly(t, 8, func(t *testing.T, _ int) {
		s := newSite(t)
		s.launch(2, node.Config{Seeds: []string{"nowhere:7400"}})
		s.Pause(hostIP(2))
		slow := s.launch(0, node.Config{Seeds: []string{addr(0), addr(2)}})
		time.Sleep(1500 * time.Millisecond)
		rival := s.launch(1, node.Config{Seeds: []string{addr(1), addr(0)}})
		time.Sleep(200 * time.Millisecond)
		s.Resume(hostIP(2))
		wantOneRing(t, slow, rival)
	})
}

func TestSeedThatKnowsOfARingHoldsAFounderBack(t *testing.T) {
	virtual(t, func(t *testing.T) {
		s := newSite(t)
		founder := s.launch(0, node.Config{Advertise: "late:7400"})
		joiner := s.launch(1, node.Config{Seeds: []string{addr(0)}})
		joiner.wantWaiting("does not answer at the address that it advertises")
		third := s.launch(2, node.Config{Seeds: []string{addr(1), addr(2)}})
		third.wantWaiting("knows of a ring, but is not on it yet")
		s.SetName("late", hostIP(0))
		wantOneRing(t, founder, joiner, third)
	})
}

func TestSeedInMemoryRestartsIntoTheLivingRing(t *testing.T) {
	virtual(t, func(t *testing.T) {
		s, cfg := newSite(t), node.Config{Seeds: []string{addr(0), addr(1), addr(2)}}
		launches := []*launch{s.launch(0, cfg), s.launch(1, cfg), s.launch(2, cfg)}
		wantOneRing(t, launches...)
		fill(t, launches[0].node.Client(), "v")
		cfg.Seeds = append(cfg.Seeds, addr(3)) // which never answers
		for i := range launches {              // one of them founded it
			launches[i].kill()
			s.Cut(hostIP(i), hostIP((i+1)%3))
			s.Cut(hostIP(i), hostIP((i+2)%3))
			launches[i] = s.launch(i, cfg)
			launches[i].wantWaiting("a seed does not answer, and may be on a ring")
			s.Heal()
			wantFilled(t, launches[i].started().Client(), "v")
			wantOneRing(t, launches...)
		}
	})
}

// The only node of a ring dies at each stage of another's join, and a new ring takes its address.
func TestJoinerOutlivesTheRingThatItWasJoining(t *testing.T) {
	repeatedly(t, 8, func(t *testing.T, turn int) {
		s := newSite(t)
		s.SetDelay(50 * time.Millisecond)
		first := s.launch(0, node.Config{})
		first.started()
		joiner := s.launch(1, node.Config{Seeds: []string{addr(0)}})
		time.Sleep(time.Duration(turn+5) * 100 * time.Millisecond)
		first.kill()
		s.launch(0, node.Config{})
		joiner.started()
	})
}

// F10: an address in the seed list has passed to another ring with the same secret.
func TestF10JoinerDoesNotChooseBetweenRings(t *testing.T) {
	virtual(t, func(t *testing.T) {
		s := newSite(t)
		ours, theirs := s.launch(0, node.Config{}), s.launch(1, node.Config{})
		ours.started()
		theirs.started()
		joiner := s.launch(2, node.Config{Seeds: []string{addr(0), addr(1)}})
		joiner.wantWaiting("the seeds are on different rings")
		theirs.kill()
		wantOneRing(t, ours, joiner)
	})
}

func TestDialTriesEveryAddressOfAName(t *testing.T) {
	virtual(t, func(t *testing.T) {
		s := newSite(t)
		put(t, s.launch(0, node.Config{}).started().Client(), "k", "v")
		s.launch(1, node.Config{Seeds: []string{"nowhere:7400"}}) // answers, but is on no ring
		var ips []string
		for i := range 12 {
			ips = append(ips, hostIP(i))
		}
		s.SetName("ringlet", ips...)
		for range 4 {
			c, err := dht.Dial(t.Context(), dht.Config{Seeds: []string{"ringlet:7400"}, Timeout: time.Second, Network: s.Host("127.0.9.9")})
			must(t, err)
			wantValue(t, c, "k", "v")
			must(t, c.Close())
		}
	})
}
