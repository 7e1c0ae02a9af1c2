package proxy

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// A table is the ring of the healthy backends. It never changes.
type table struct {
	ring    *ring.Ring // a position's Node is an index of healthy
	healthy []*url.URL
	offered int
}

func (t *table) usable() error {
	switch {
	case t == nil || t.offered == 0:
		return errNoBackend
	case len(t.healthy) == 0:
		return errNoneHealthy
	}
	return nil
}

func (t *table) owner(p ring.Point) *url.URL {
	position, _ := t.ring.Owner(p)
	return t.healthy[position.Node]
}

// owners returns the owner of p and the backends that follow it, n in all if there are so many.
func (t *table) owners(p ring.Point, n int) []*url.URL {
	var owners []*url.URL
	for _, position := range t.ring.Wanted(p, n) {
		owners = append(owners, t.healthy[position.Node])
	}
	return owners
}

// offers has, for each backend, the positions of the nodes that announce it.
type offers map[url.URL][]ring.Point

// backends is what the table is made from: the ring's offers, and a health checker for each.
type backends struct {
	table    atomic.Pointer[table]
	log      zerolog.Logger
	probe    func(context.Context, *url.URL) error
	checkers sync.WaitGroup

	lock  sync.Mutex
	known map[string]*backend // by URL
}

type backend struct {
	url     url.URL
	stop    context.CancelFunc // ends its checker
	points  []ring.Point
	healthy bool
}

// set replaces the offers. It returns when each new backend has had its first check.
func (bs *backends) set(ctx context.Context, offered offers) {
	var firstChecks sync.WaitGroup
	defer firstChecks.Wait()
	bs.lock.Lock()
	defer bs.lock.Unlock()
	next, changed := map[string]*backend{}, false
	for u, points := range offered {
		b := bs.known[u.String()]
		if b == nil {
			life, stop := context.WithCancel(ctx)
			b = &backend{url: u, stop: stop}
			firstChecks.Add(1)
			bs.checkers.Go(func() { bs.watch(life, b, firstChecks.Done) })
		}
		changed = changed || !slices.Equal(b.points, points)
		next[u.String()], b.points = b, points
	}
	for name, b := range bs.known {
		if next[name] == nil {
			bs.log.Info().Str("backend", name).Msg("a backend has left the ring")
			b.stop()
			changed = true
		}
	}
	if bs.known = next; changed {
		bs.publish()
	}
}

func (bs *backends) setHealthy(b *backend, healthy bool) {
	bs.lock.Lock()
	defer bs.lock.Unlock()
	b.healthy = healthy
	bs.publish()
}

// publish makes a new table, under the lock. Backends are numbered in the order of their URLs, so
// that every proxy breaks a tie between positions alike.
func (bs *backends) publish() {
	t := &table{offered: len(bs.known)}
	var positions []ring.Position
	for _, name := range slices.Sorted(maps.Keys(bs.known)) {
		if b := bs.known[name]; b.healthy {
			for _, point := range b.points {
				positions = append(positions, ring.Position{Point: point, Node: uint64(len(t.healthy))})
			}
			t.healthy = append(t.healthy, &b.url)
		}
	}
	t.ring = ring.New(positions)
	bs.table.Store(t)
}
