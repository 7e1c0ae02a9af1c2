package node

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node/internal/core"
	"github.com/ringlet-dht/ringlet/node/internal/wait"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	nearlyFull = 0.9 // of the memory limit
	// A trouble is logged when two checks in a row find it. They are more lease periods apart than a
	// failover takes.
	checkPeriods = 4
)

// diagnose needs the engine's lock.
func (n *Node) diagnose() *protocol.Diagnosis {
	d := new(protocol.Diagnosis)
	if c := n.engine.core; c != nil {
		d.Status = c.Status()
		d.Troubles = ringTroubles(&d.Status)
	} else if d.Peer = n.endpoint.Self(); !n.stopping.Load() {
		d.Troubles = append(d.Troubles, trouble(protocol.WaitingForSeeds,
			"%v; check that its seeds (%s) run, and --seed and --expect", n.seeker.WaitsOn(), listed(n.cfg.Seeds)))
	}
	d.Troubles = append(d.Troubles, n.linkTroubles()...)
	if granted, wanted := n.endpoint.SocketBuffer(); granted < wanted {
		d.Troubles = append(d.Troubles, trouble(protocol.SmallUDPBuffers,
			"the system gave %d bytes, which slows large transfers; set net.core.rmem_max and net.core.wmem_max to %d, and restart the node", granted, wanted))
	}
	return d
}

// ringTroubles returns those that a node's status shows.
func ringTroubles(s *protocol.Status) (troubles []protocol.Trouble) {
	if s.Joined && !s.Standing.Held && !s.Leaving {
		jurors := slices.DeleteFunc(slices.Clone(s.Standing.Jury), func(p wire.Peer) bool { return p.ID == s.ID })
		troubles = append(troubles, trouble(protocol.NoLease,
			"this node serves nothing until more of its jury answer (%s); check those nodes and the network, or if they are gone for good run `dhtnode recover`", listedPeers(jurors)))
	}
	var awaited []wire.Peer
	arcs, share := 0, 0.0
	for _, arc := range s.Arcs {
		if len(arc.Awaited) > 0 {
			arcs, share, awaited = arcs+1, share+arc.Share(), protocol.AddPeers(awaited, arc.Awaited...)
		}
	}
	if arcs > 0 {
		troubles = append(troubles, trouble(protocol.ArcsUnavailable,
			"%d of this node's arcs, %.1f%% of the ring, wait for %s; if that outlasts a failover, bring those nodes back, or if they are gone for good run `dhtnode recover`",
			arcs, 100*share, listedPeers(awaited)))
	}
	// A cache is meant to be full.
	if full := float64(s.Memory) / float64(s.MaxMemory); s.MaxMemory > 0 && full >= nearlyFull && !s.Cache {
		troubles = append(troubles, trouble(protocol.MemoryNearlyFull,
			"keys take %.0f%% of the limit, at which writes are refused; delete some, raise --max-memory, or add nodes", 100*full))
	}
	return troubles
}

// linkTroubles leaves out the silence of a node that this one only remembers, which may have left
// the ring long since.
func (n *Node) linkTroubles() (troubles []protocol.Trouble) {
	for _, failure := range n.endpoint.Troubles() {
		if t := linkTrouble(failure); t.Kind != protocol.SeedUnreachable || n.seeker.IsSeed(failure.Addr) {
			troubles = append(troubles, t)
		}
	}
	return troubles
}

func linkTrouble(t transport.Trouble) protocol.Trouble {
	kind := protocol.SeedUnreachable
	switch {
	case errors.Is(t.Err, transport.ErrWrongSecret):
		kind = protocol.WrongSecret
	case errors.Is(t.Err, transport.ErrOtherGroup):
		kind = protocol.OtherRing
	case errors.Is(t.Err, transport.ErrVersion):
		kind = protocol.OtherVersion
	case errors.Is(t.Err, transport.ErrCrowded):
		kind = protocol.TooManyClients
	}
	if t.Dialled {
		return trouble(kind, "cannot connect to %s: %v", t.Addr, t.Err)
	}
	return trouble(kind, "refused a connection from %s: %v", t.Addr, t.Err)
}

func trouble(kind protocol.TroubleKind, format string, args ...any) protocol.Trouble {
	return protocol.Trouble{Kind: kind, Message: wire.Clip(fmt.Sprintf(format, args...), wire.MaxText)}
}

func listedPeers(peers []wire.Peer) string {
	var addrs []string
	for _, p := range peers {
		addrs = append(addrs, p.Addr)
	}
	slices.Sort(addrs)
	return listed(addrs)
}

func listed(addrs []string) string {
	const most = 8
	if len(addrs) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(addrs[:most], ", "), len(addrs)-most)
	}
	return cmp.Or(strings.Join(addrs, ", "), "no other node")
}

// logTroubles says when a trouble has come to stay, and when it is over, for as long as the node
// lives. The transport logs refused connections and small buffers itself.
func (n *Node) logTroubles(period time.Duration) {
	seen := map[protocol.TroubleKind]int{} // in how many checks in a row
	for wait.For(n.life, checkPeriods*period) {
		var status protocol.Status
		n.engine.do(func(c *core.Core) { status = c.Outline() })
		troubles := append(ringTroubles(&status), n.linkTroubles()...)
		for _, kind := range []protocol.TroubleKind{protocol.SeedUnreachable, protocol.NoLease, protocol.ArcsUnavailable, protocol.MemoryNearlyFull} {
			if i := slices.IndexFunc(troubles, func(t protocol.Trouble) bool { return t.Kind == kind }); i >= 0 {
				if seen[kind]++; seen[kind] == 2 {
					n.cfg.Log.Warn().Str("trouble", string(kind)).Str("detail", troubles[i].Message).Msg("trouble")
				}
				continue
			}
			if seen[kind] >= 2 {
				n.cfg.Log.Info().Str("trouble", string(kind)).Msg("a trouble is over")
			}
			seen[kind] = 0
		}
	}
}
