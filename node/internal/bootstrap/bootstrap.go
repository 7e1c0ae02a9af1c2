// Package bootstrap is all that a node does with addresses rather than with members: it finds the
// node's ring through its seeds, and keeps in touch with them afterwards.
//
// A new node waits until a seed is on a ring, or until it is sure to be the only one that founds one
// (find.go, round.go, candidacy.go). It joins only if others can reach it (address.go). A node that
// returns with its files checks that they are its own (return.go). Both then go on meeting their
// seeds, which merges the sides of a partition that has healed (meet.go).
package bootstrap

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/wait"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	greetTimeout = 2 * time.Second
	// resolveTimeout outlasts a resolver's move to its second server.
	resolveTimeout = 8 * time.Second
	// maxPause is the longest rest between tries while a node is on its way onto a ring.
	maxPause = 500 * time.Millisecond
)

// ErrConfig is wrapped by the errors that no retry would cure.
var ErrConfig = errors.New("cannot start")

// Config is what a Seeker needs.
type Config struct {
	Endpoint *transport.Endpoint
	Seeds    []string
	// Expect is how many seeds must answer before a ring is founded.
	Expect int
	// Returning means that the node's files name its ring.
	Returning bool
	// Agrees says why the node would not join a ring with those settings, or returns nil.
	Agrees func(protocol.Settings) error
	// Secret and Network are the Endpoint's.
	Secret  []byte
	Network transport.Network
	Log     zerolog.Logger
}

// A Seeker acts for one node. It is safe for concurrent use, and never waits while it holds its lock.
type Seeker struct {
	cfg Config

	mu        sync.Mutex
	candidacy candidacy
	waitsOn   error
	seedsAt   map[string][]netip.AddrPort // what each seed last resolved to
}

// New returns the Seeker of a node that is on no ring yet.
func New(cfg Config) *Seeker {
	s := &Seeker{cfg: cfg, waitsOn: errSeeking, seedsAt: map[string][]netip.AddrPort{}}
	if cfg.Returning || len(cfg.Seeds) == 0 { // bound for a ring from its first instant
		s.candidacy.stage = protocol.Entering
	}
	return s
}

func (s *Seeker) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// IsSeed reports whether an address that was dialled is one that a seed stands for.
func (s *Seeker) IsSeed(addr string) bool {
	at, _ := netip.ParseAddrPort(addr)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, found := range s.seedsAt {
		if slices.Contains(found, at) {
			return true
		}
	}
	return false
}

// eachAddress resolves addrs afresh, and visits all that they stand for at once. One that does
// not resolve is visited with the error.
func (s *Seeker) eachAddress(ctx context.Context, addrs []string, visit func(asked string, at netip.AddrPort, err error)) {
	var visits sync.WaitGroup
	defer visits.Wait()
	for _, addr := range addrs {
		visits.Go(func() {
			found, err := s.resolve(ctx, addr)
			if err != nil {
				visit(addr, netip.AddrPort{}, err)
			}
			for _, at := range found {
				visits.Go(func() { visit(addr, at, nil) })
			}
		})
	}
}

func (s *Seeker) resolve(ctx context.Context, addr string) ([]netip.AddrPort, error) {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	found, err := s.cfg.Endpoint.Resolve(ctx, addr)
	if err == nil && slices.Contains(s.cfg.Seeds, addr) {
		s.locked(func() { s.seedsAt[addr] = found })
	}
	return found, err
}

// linkTo returns the link to whoever is at an address.
func (s *Seeker) linkTo(at netip.AddrPort) *transport.Link {
	return s.cfg.Endpoint.Link(wire.Peer{Addr: at.String()})
}

// inFull gives a call all of its time, since a first handshake over a slow path looks like silence.
func inFull(limit time.Duration) wait.Limits { return wait.Limits{Total: limit, Silence: limit} }
