package chord_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/chord"
	"github.com/ringlet-dht/ringlet/node/internal/chord/chordsim"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func TestLookupsAreLogarithmic(t *testing.T) {
	eachSeed(t, 1, func(w world) {
		const size, lookups = 200, 300
		w.Positions, w.Successors = 1, 4
		truth := chordsim.Ring(w.ring(size))
		w.Run(period)
		hops, byFinger := 0, 0
		for range lookups {
			p := ring.Point(w.Rand.Uint64())
			route, err := w.lookup(w.Pick(), p)
			if err := errors.Join(err, chordsim.Agrees(truth, p, route)); err != nil {
				w.t.Fatal(err)
			}
			if n := len(route.Path); n > 0 && route.Path[n-1].Peer != route.Wanted[0].Peer {
				w.t.Fatalf("the path %v does not end at the owner", route.Path)
			}
			hops += len(route.Path)
			if slices.ContainsFunc(route.Path, func(h chord.Hop) bool { return h.Finger }) {
				byFinger++
			}
		}
		if mean := float64(hops) / lookups; mean > math.Log2(size)/2+0.5 || byFinger < lookups/2 {
			w.t.Errorf("%.2f hops on average, and %d lookups used a finger", mean, byFinger)
		}
	})
}

func TestLookupsGoRoundTheDead(t *testing.T) {
	eachSeed(t, 2, func(w world) {
		w.Positions = 1
		w.ring(80)
		w.Run(period)
		for range 20 {
			w.Pick().Kill()
		}
		truth, ended := chordsim.Ring(w.Nodes()), 0
		for _, n := range w.Nodes() {
			p := ring.Point(w.Rand.Uint64())
			n.Lookup(p, 1, func(route chord.Route, err error) {
				ended++
				if owner, _ := truth.Owner(p); err != nil || uint64(route.Wanted[0].ID) != owner.Node {
					w.t.Errorf("%s: got %v, %v; want %v", p, route, err, owner)
				}
			})
		}
		if w.Run(9 * period); ended != len(w.Nodes()) {
			w.t.Errorf("%d lookups ended", ended)
		}
	})
}

func TestLookupsAreBounded(t *testing.T) {
	eachSeed(t, 1, func(w world) {
		n, dead := w.Add(1), w.Add(2)
		if _, err := w.lookup(n, 7); !errors.Is(err, chord.ErrNoRoute) {
			w.t.Errorf("outside any ring: %v", err)
		}
		dead.Kill()
		n.Join(dead.Peer)
		n.Pause(20 * period)
		outcomes := map[error]int{}
		for range 5000 {
			n.Lookup(7, 1, func(_ chord.Route, err error) { outcomes[err]++ })
		}
		w.Run(21 * period)
		if outcomes[chord.ErrNoRoute] != 4096 || outcomes[chord.ErrBusy] != 5000-4096 {
			w.t.Errorf("outcomes: %v", outcomes)
		}
	})
}

func TestIdleCostIsFixed(t *testing.T) {
	for _, positions := range []int{1, 64} {
		eachSeed(t, 1, func(w world) {
			const size, seconds = 12, 32
			var log bytes.Buffer
			w.Positions, w.Log = positions, zerolog.New(&log)
			nodes := w.ring(size)
			w.Run(8 * period)
			log.Reset()
			messages, sent, changes := w.Messages, w.Bytes, nodes[0].Changes()
			w.Run(seconds * period)
			messages, sent = w.Messages-messages, w.Bytes-sent
			if rate := float64(messages) / size / seconds; rate > 4.5 || sent/messages > 40 {
				w.t.Errorf("%.1f messages a second from each node, of %d bytes", rate, sent/messages)
			}
			if log.Len() > 0 || nodes[0].Changes() != changes {
				w.t.Errorf("an idle ring changed, or logged %q", log.String())
			}
		})
	}
}

func TestLogsEachJoinAndLeaveOnce(t *testing.T) {
	eachSeed(t, 3, func(w world) {
		var log bytes.Buffer
		w.Log = zerolog.New(&log).Level(zerolog.InfoLevel)
		w.Add().Found()
		w.Log = zerolog.Nop()
		nodes := w.ring(5)
		nodes[4].Withdraw()
		w.Run(5 * period)
		text := log.String()
		if strings.Count(text, "node joined") != 4 || strings.Count(text, "node left") != 1 || strings.Count(text, "\n") != 5 {
			w.t.Errorf("logged:\n%s", text)
		}
	})
}

func TestNeighboursComeNearestFirst(t *testing.T) {
	eachSeed(t, 1, func(w world) {
		n := w.Add(10, 50)
		n.Found()
		second, first, other := w.Add(30), w.Add(20), w.Add(60)
		for _, m := range w.Nodes()[1:] {
			m.Join(n.Peer)
		}
		w.settle(w.Nodes(), period)
		if got, want := n.Neighbours(), []chord.Node{first.Node, other.Node, second.Node}; !slices.Equal(got, want) {
			w.t.Errorf("got %v, want %v", got, want)
		}
	})
}

// FuzzHandle gives one message to a node in each state. None may panic, or send what cannot be
// decoded. The corpus is one real message of each kind and size.
func FuzzHandle(f *testing.F) {
	scene := func(tap func(*chordsim.Node, wire.Peer, wire.Kind, []byte)) (*chordsim.Sim, []*chordsim.Node) {
		s := chordsim.New(1)
		s.Positions, s.Successors, s.Tap = 2, 2, tap
		founder := s.Add()
		founder.Found()
		for range 4 {
			s.Add().Join(founder.Peer)
		}
		s.Run(period / 2)
		nodes := s.Nodes()
		nodes[3].Withdraw()
		nodes[4].Kill()
		founder.Forget(nodes[4].ID)
		s.Add().Join(nodes[4].Peer)
		founder.Lookup(nodes[2].Points[0], 3, func(chord.Route, error) {})
		return s, append(s.Nodes(), s.Add())
	}
	seen := map[[2]int]bool{}
	s, _ := scene(func(_ *chordsim.Node, _ wire.Peer, kind wire.Kind, body []byte) {
		if class := [2]int{int(kind), len(body) / 64}; !seen[class] {
			seen[class] = true
			f.Add(uint8(kind), uint8(len(seen)), slices.Clone(body))
		}
	})
	s.Run(period)

	f.Fuzz(func(t *testing.T, kind, sender uint8, body []byte) {
		m := chord.NewMessage(wire.Kind(kind))
		if m == nil || new(wire.Codec).Decode(body, m) != nil {
			return
		}
		s, nodes := scene(nil)
		for _, n := range nodes {
			n.Handle(nodes[int(sender)%len(nodes)].Peer, m)
			n.Table()
			n.Wanted(0, 3)
		}
		s.Run(3 * period)
	})
}

func BenchmarkIdleSecond(b *testing.B) {
	s := chordsim.New(1)
	s.Grow(5)
	s.Run(5 * period)
	b.ReportAllocs()
	for b.Loop() {
		s.Run(period)
	}
}
