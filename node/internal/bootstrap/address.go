package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/wait"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	// addressPatience is how long others may fail to reach a node before it refuses to join.
	addressPatience = 8 * time.Second
	// addressWitnesses is how many nodes are asked to try, in case the fault is with the first.
	addressWitnesses = 3
	callBackTimeout  = 3 * time.Second
)

var errSeedAddress = errors.New("a seed is on a ring, but does not answer at the address that it advertises")

// locate settles the address of a node that listens on a wildcard: the one by which it reaches others.
func (s *Seeker) locate(ctx context.Context, others ...string) error {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	if err := s.cfg.Endpoint.Locate(ctx, others...); err != nil {
		return fmt.Errorf("%w: %w", ErrConfig, err)
	}
	return nil
}

// locateOffLoopback is locate among addresses that may be on loopback although the ring is not, as
// a machine's own name often is. Those count only if nothing else tells.
func (s *Seeker) locateOffLoopback(ctx context.Context, others []string) error {
	if s.locate(ctx, slices.DeleteFunc(slices.Clone(others), isLoopback)...) == nil {
		return nil
	}
	return s.locate(ctx, others...)
}

// checkAddress returns the first of some peers that can connect to this node at the address that
// it advertises. The error wraps ErrConfig if they keep failing to, and errSeedAddress if none
// could be asked.
func (s *Seeker) checkAddress(ctx context.Context, peers []wire.Peer) (int, error) {
	self := s.cfg.Endpoint.Self()
	for began := time.Now(); ; {
		var unasked, unreached error
		for i, peer := range peers[:min(len(peers), addressWitnesses)] {
			var result protocol.Result
			switch err := wait.Call(ctx, s.cfg.Endpoint.Link(peer), inFull(callBackTimeout+greetTimeout), &protocol.CallBack{To: self}, &result); {
			case err != nil:
				unasked = fmt.Errorf("%w: %w", errSeedAddress, err)
			case result.Problem != "":
				unreached = fmt.Errorf("this node advertises %s, but %s cannot reach it there (%s): "+
					"set the address to advertise, or open the UDP port", self.Addr, peer.Addr, result.Problem)
			default:
				if isLoopback(self.Addr) && !isLoopback(peer.Addr) {
					s.cfg.Log.Warn().Str("addr", self.Addr).Str("peer", peer.Addr).
						Msg("this node advertises a loopback address and its ring does not: other machines will not reach it")
				}
				return i, nil
			}
		}
		switch {
		case unreached == nil:
			return 0, unasked
		case time.Since(began) > addressPatience:
			return 0, fmt.Errorf("%w: %w", ErrConfig, unreached)
		case !wait.For(ctx, maxPause):
			return 0, unreached
		}
	}
}

func isLoopback(addr string) bool {
	parsed, _ := netip.ParseAddrPort(addr)
	return parsed.Addr().IsLoopback() || strings.HasPrefix(addr, "localhost:")
}

// CallBack is the other end of checkAddress. It greets a node from a new port, as a stranger would.
// From this node's own, packets would pass any firewall or NAT that the other's call has just opened.
func (s *Seeker) CallBack(ctx context.Context, to wire.Peer) error {
	stranger, err := transport.Open(transport.Config{Secret: s.cfg.Secret, Network: s.cfg.Network})
	if err != nil {
		return err
	}
	defer func() { _ = stranger.Close() }() // it only greeted
	return wait.Call(ctx, stranger.Link(to), inFull(callBackTimeout), &protocol.Greet{}, new(protocol.Greeting))
}
