package chord_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/chord/chordsim"
)

func TestJoinsOneByOne(t *testing.T) {
	eachSeed(t, 6, func(w world) {
		w.vary()
		w.Add().Found()
		for range 14 {
			w.settle(w.Nodes(), period/2)
			via := w.Pick()
			w.Add().Join(via.Peer)
		}
		w.settle(w.Nodes(), period/2)
		w.checkLookups(w.Nodes(), w.Nodes())
	})
}

func TestJoinsAllAtOnce(t *testing.T) {
	for _, size := range []int{5, 50} {
		eachSeed(t, 1, func(w world) {
			founder := w.Add()
			founder.Found()
			for range size - 1 {
				w.Add().Join(founder.Peer)
			}
			took, err := w.Settle(w.Nodes(), time.Duration(size)*period/100)
			if err != nil {
				w.t.Fatal(err)
			}
			w.t.Logf("%d nodes: %v, %d messages, %d bytes", size, took, w.Messages, w.Bytes)
		})
	}
}

func TestJoinWaitsForItsSeed(t *testing.T) {
	eachSeed(t, 1, func(w world) {
		seed, dead, early, misled := w.Add(), w.Add(), w.Add(), w.Add()
		dead.Kill()
		early.Join(seed.Peer)
		misled.Join(dead.Peer)
		w.Run(20 * period)
		if _, ok := early.Wanted(early.Points[0], 1); ok || early.Joined() || misled.Joined() {
			w.t.Fatal("joined a ring that nobody has founded")
		}
		seed.Found()
		misled.Join(seed.Peer)
		w.settle(w.Nodes(), period)
	})
}

func TestJoinTimeDoesNotGrowWithPositions(t *testing.T) {
	eachSeed(t, 1, func(w world) {
		w.ring(6)
		const roundTrip = 300 * time.Millisecond // slower than a lookup's patience
		w.Delay, w.Positions = roundTrip/2, 1024
		via := w.Pick()
		w.Add().Join(via.Peer)
		w.settle(w.Nodes(), 20*roundTrip)
	})
}

func TestPositionsOnOnePoint(t *testing.T) {
	eachSeed(t, 10, func(w world) {
		points := []ring.Point{0, 1, 1 << 63, ^ring.Point(0)}
		founder := w.Add(0)
		founder.Found()
		for range 1 + w.Rand.IntN(11) {
			w.Add(points[w.Rand.IntN(4)], points[w.Rand.IntN(4)]).Join(founder.Peer)
		}
		w.settle(w.Nodes(), period)
		for _, p := range append(points, 2) {
			route, err := w.lookup(w.Pick(), p)
			if err == nil {
				err = chordsim.Agrees(chordsim.Ring(w.Nodes()), p, route)
			}
			if err != nil {
				w.t.Fatal(err)
			}
		}
	})
}

func TestListsReachARareZone(t *testing.T) {
	eachSeed(t, 2, func(w world) {
		w.Positions = 1
		nodes := w.ring(30)
		for _, zone := range []string{"far", "farther"} {
			n := w.Add()
			n.Kill()
			n.Zone = zone
			w.Start(n.Node, n.Points).Join(nodes[0].Peer)
		}
		w.settle(w.Nodes(), period)
		w.Nodes()[30].Kill()
		w.settle(w.Nodes(), 6*period)
	})
}

func TestRestartOnNewAddressAndPoints(t *testing.T) {
	eachSeed(t, 10, func(w world) {
		w.vary()
		nodes := w.ring(2 + w.Rand.IntN(12))
		old := nodes[1]
		old.Kill()
		points := slices.Clone(old.Points)
		if w.Rand.IntN(2) == 0 {
			old.Addr = ""
		}
		if w.Rand.IntN(2) == 0 {
			points[0] = ring.Point(w.Rand.Uint64())
		}
		n := w.Start(old.Node, points)
		if w.Rand.IntN(2) == 0 {
			n.Found() // as a node does whose data directory names a ring
		}
		n.Join(nodes[0].Peer)
		w.settle(w.Nodes(), 10*period)
	})
}

func TestInterleavedRingsMerge(t *testing.T) {
	eachSeed(t, 6, func(w world) {
		w.vary()
		founders := []*chordsim.Node{w.Add(), w.Add()}
		for _, founder := range founders {
			founder.Found()
			for range w.Rand.IntN(14) {
				w.Add().Join(founder.Peer)
			}
		}
		w.Run(2 * period)
		founders[0].Join(founders[1].Peer)
		w.settle(w.Nodes(), 2*period)
	})
}

func TestJoinIsCheapInOneRing(t *testing.T) {
	eachSeed(t, 1, func(w world) {
		w.Idle = time.Hour
		nodes := w.ring(8)
		w.Run(2 * period)
		before := w.Messages
		nodes[1].Join(nodes[0].Peer)
		w.Run(2 * period)
		if sent := w.Messages - before; sent == 0 || sent > 10 {
			w.t.Errorf("checking a seed took %d messages", sent)
		}
	})
}
