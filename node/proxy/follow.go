package proxy

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A survey asks every node, so a proxy makes one only when there is reason to, and less often in a
// large ring. Between surveys it looks at its own node's neighbours, which troubles no other.
const (
	lookInterval = 500 * time.Millisecond
	// Between surveys while the neighbours change, for each node.
	busyPerNode = 20 * time.Millisecond
	// Between surveys at least, while they do not but the ring is unsettled.
	unsettledInterval = time.Second
	// Between surveys otherwise, for changes that the neighbours do not show.
	idleInterval, idlePerNode = 5 * time.Second, 200 * time.Millisecond
	// absence is how long a node may fail to answer before its backend loses its keys, unless the
	// ring settles without it sooner.
	absence = 3 * time.Second
)

// A source tells a proxy about its ring. Outside tests it is a *dht.Client.
type source interface {
	Status(context.Context) (dht.Status, error)
	Ring(context.Context) (dht.Ring, error)
}

// A follower keeps the backends in step with the ring. It uses no keys, and so works on where
// they are unavailable.
type follower struct {
	source   source
	backends *backends
	log      zerolog.Logger

	surveyed   time.Time
	size       int
	settled    bool
	failing    bool
	neighbours []protocol.Position // as they were just before the last survey
	leased     bool                // likewise; a node that has lost its jury may keep its neighbours
	members    map[wire.NodeID]*member
}

// A member is a node that announces a backend.
type member struct {
	dht.Node
	url     *url.URL  // nil if it is of no use to this proxy
	missing time.Time // since when; zero while it answers
}

func (f *follower) follow(ctx context.Context) {
	for ticks := time.Tick(lookInterval); ; f.look(ctx) {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// look surveys the ring if that is due. If it cannot, the backends stay as they are.
func (f *follower) look(ctx context.Context) {
	err := f.surveyIfDue(ctx)
	if err != nil && !f.failing && ctx.Err() == nil {
		f.log.Warn().Err(err).Msg("the proxy cannot survey the ring, and keeps the backends that it knows")
	}
	f.failing = err != nil
}

func (f *follower) surveyIfDue(ctx context.Context) error {
	self, err := f.source.Status(ctx)
	if err != nil {
		return err
	}
	var neighbours []protocol.Position
	for _, p := range self.Positions {
		neighbours = append(append(neighbours, protocol.Position{Point: p.Point}, p.Predecessor), p.Successors...)
	}
	interval := time.Duration(f.size) * busyPerNode
	switch {
	case !slices.Equal(neighbours, f.neighbours), self.Standing.Held != f.leased:
	case !f.settled:
		interval = max(unsettledInterval, interval)
	default:
		interval = max(idleInterval, time.Duration(f.size)*idlePerNode)
	}
	if time.Since(f.surveyed) < interval {
		return nil
	}
	survey, err := f.source.Ring(ctx)
	if err != nil {
		return err
	}
	f.surveyed, f.size, f.settled = time.Now(), len(survey.Nodes), survey.Settled
	f.neighbours, f.leased = neighbours, self.Standing.Held
	f.note(survey, self.Addr)
	f.backends.set(ctx, f.offers())
	return nil
}

// note brings the members up to date with a survey.
func (f *follower) note(survey dht.Ring, self string) {
	answered, members := map[wire.NodeID]bool{}, map[wire.NodeID]*member{}
	for _, n := range survey.Nodes {
		answered[n.ID] = true
		if old := f.members[n.ID]; old != nil && old.Backend == n.Backend && old.Addr == n.Addr {
			members[n.ID] = &member{Node: n, url: old.url}
		} else if n.Backend != "" {
			members[n.ID] = &member{Node: n, url: f.accept(n, self)}
		}
	}
	// A proxy that is cut off from every backend's node does best with the backends that it had.
	cutOff := !slices.ContainsFunc(slices.Collect(maps.Values(members)), func(m *member) bool { return m.url != nil })
	for id, m := range f.members {
		if answered[id] || survey.Settled {
			continue
		}
		if m.missing.IsZero() {
			m.missing = time.Now()
		}
		if cutOff || time.Since(m.missing) < absence {
			members[id] = m
		}
	}
	f.members = members
}

// accept returns a node's backend if this proxy, whose own node is at self, can use it.
func (f *follower) accept(n dht.Node, self string) *url.URL {
	log := f.log.With().Str("node", n.Addr).Logger()
	u, err := ParseBackend(n.Backend)
	if err != nil {
		log.Warn().Err(err).Msg("the proxy passes over a node's backend")
		return nil
	}
	there, _, _ := net.SplitHostPort(n.Addr)
	here, _, _ := net.SplitHostPort(self)
	if loopback(u.Hostname()) && there != here && !loopback(there) {
		// From here that address would be some other server.
		log.Warn().Stringer("backend", u).Msg("the proxy passes over a backend on another machine's loopback; give that node a URL that every proxy can reach")
		return nil
	}
	return u
}

func loopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.HasSuffix("."+strings.TrimSuffix(host, "."), ".localhost")
}

func (f *follower) offers() offers {
	offered := offers{}
	for _, m := range f.members {
		if m.url != nil && len(m.Positions) > 0 {
			offered[*m.url] = append(offered[*m.url], m.Positions...)
		}
	}
	for _, points := range offered {
		slices.Sort(points)
	}
	return offered
}
