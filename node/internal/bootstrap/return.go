package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Past is what a node's files say of its last run.
type Past struct {
	DataDir string // for messages
	Ring    wire.NodeID
	Addr    string   // that it had
	Others  []string // addresses of the nodes that it knew
}

// LocateAgain settles the address of a returning node, near its last one if it can.
func (s *Seeker) LocateAgain(ctx context.Context, lastAddr string) error {
	return s.locateOffLoopback(ctx, append([]string{lastAddr}, s.cfg.Seeds...))
}

// Return returns the nodes of its ring that answer a returning node now, which may be none. It fails
// if the seeds that answer are on another ring, if another running node has this one's identity, or
// if this node's address is new and does not work.
func (s *Seeker) Return(ctx context.Context, past Past) ([]wire.Peer, error) {
	met, err := s.lookAround(ctx, past)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	if len(met) > 0 && s.cfg.Endpoint.Self().Addr != past.Addr {
		if _, err := s.checkAddress(ctx, met); errors.Is(err, ErrConfig) {
			return nil, err
		}
	}
	if ctx.Err() != nil { // checks that were cut short prove nothing
		return nil, fmt.Errorf("could not ask the nodes of ring %s about this one: %w", past.Ring, ctx.Err())
	}
	return met, nil
}

// lookAround greets the seeds, the nodes of the last run, and every other address at which this
// node may be. It does not wait for those that are silent, since the whole ring may be down.
func (s *Seeker) lookAround(ctx context.Context, past Past) (met []wire.Peer, err error) {
	self := s.cfg.Endpoint.Self()
	var lock sync.Mutex
	var astray error // unless a seed is on this ring after all
	var seedMet bool
	asked := []string{self.Addr}
	for due := slices.Concat(s.cfg.Seeds, past.Others, []string{past.Addr}); len(due) > 0; {
		slices.Sort(due)
		addrs := slices.DeleteFunc(slices.Compact(due), func(addr string) bool { return slices.Contains(asked, addr) })
		asked, due = append(asked, addrs...), nil
		within, cancel := context.WithTimeout(ctx, greetTimeout)
		s.eachAddress(within, addrs, func(addr string, at netip.AddrPort, askErr error) {
			var g protocol.Greeting
			if askErr == nil {
				askErr = protocol.Ask(within, s.linkTo(at), &protocol.Greet{}, &g)
			}
			lock.Lock()
			defer lock.Unlock()
			switch seed := slices.Contains(s.cfg.Seeds, addr); {
			case seed && errors.Is(askErr, transport.ErrOtherGroup):
				astray = fmt.Errorf("%s belongs to ring %s, but seed %s is on another: "+
					"correct the seed, or use an empty data directory to join that ring", past.DataDir, past.Ring, addr)
			case seed && protocol.Incompatible(askErr):
				astray = fmt.Errorf("seed %s: %w", addr, askErr)
			case askErr != nil || g.Settings.RingID != past.Ring || g.Node == self:
			case g.Node.ID == self.ID:
				err = fmt.Errorf("%s is a copy of the data directory of the node running at %s: "+
					"give each node its own, starting empty", past.DataDir, g.Node.Addr)
			default:
				met, seedMet = protocol.AddPeers(met, g.Node), seedMet || seed
				if i := protocol.IndexPeer(g.Neighbours, self.ID); i >= 0 {
					due = append(due, g.Neighbours[i].Addr) // where the ring thinks that we are
				}
			}
		})
		cancel()
	}
	if err == nil && !seedMet {
		err = astray
	}
	return met, err
}
