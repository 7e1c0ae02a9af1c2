// Package reach gets messages to peers, directly or through a third node, and notices the peers
// that answer neither way.
//
// Every message sent is a reason to expect word back. If none comes the peer is pinged, first
// directly and then through relays, and at last suspected. Suspicion carries no safety: it only
// tells the lease layer whose jury to ask.
package reach

import (
	"time"

	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Timings, as fractions of the lease period. They add up to well under one, so that a dead peer
// is suspected by the time that its lease runs out.
const (
	justHeard    = 20 // a message to a peer heard this lately is taken for a reply
	pingAfter    = 8  // of silence, and between pings
	suspectAfter = 3  // of unanswered pings
	firstContact = 2  // of silence from a peer that has yet to be connected to
	slowPing     = 2  // between pings to a suspect, or past a relay
)

const (
	relaysPerPing = 2
	pinnedFor     = 5   // lease periods
	forgetAfter   = 600 // lease periods without traffic
)

// A Watcher is the host.Network of the other cores.
type Watcher struct {
	env    host.Env
	relays func() []wire.Peer
	peers  host.Roster[peer]
	codec  wire.Codec
	busy   bool
}

type peer struct {
	wire.Peer
	relay wire.Peer // zero: the peer is reached directly

	// When each last happened, or zero.
	heard, sent, pinged, doubted time.Duration
	// Since when each has been so, or zero.
	awaited time.Duration // something was sent and nothing heard
	probed  time.Duration // a ping is unanswered
	// unheard means that the peer does not hear us, so only a pong ends the probing.
	unheard bool
	suspect bool
	// pinnedUntil keeps old records from replacing an address that a greeting has just shown.
	pinnedUntil time.Duration
}

// New returns a watcher that sends through env.Net, and finds third nodes among relays.
func New(env host.Env, relays func() []wire.Peer) *Watcher {
	return &Watcher{env: env, relays: relays}
}

// Send implements host.Network.
func (w *Watcher) Send(to wire.Peer, lane wire.Lane, m wire.Message) {
	p, now := w.peer(to), w.env.Now()
	p.sent = now
	if p.awaited == 0 && (p.heard == 0 || now-p.heard > w.env.Period/justHeard) {
		p.awaited = now
	}
	w.send(p, p.relay, lane, m)
}

// Heard notes that a message came from a peer, by any way.
func (w *Watcher) Heard(from wire.Peer) {
	p := w.peer(from)
	p.Addr, p.heard, p.awaited, p.suspect = from.Addr, w.env.Now(), 0, false
	if !p.unheard {
		p.probed = 0
	}
}

// Greeted notes the address that a peer gave when it answered a greeting.
func (w *Watcher) Greeted(from wire.Peer) {
	p := w.peer(from)
	p.Addr, p.pinnedUntil = from.Addr, w.env.Now()+pinnedFor*w.env.Period
}

// Introduce takes routing's word for the address of a peer that has not been heard from, which
// may have come back at a new one.
func (w *Watcher) Introduce(to wire.Peer) {
	if p := w.peers.Get(to.ID); p != nil && (p.suspect || p.heard == 0) && p.Addr != to.Addr {
		p.Addr = to.Addr
		w.send(p, wire.Peer{}, wire.Control, &Ping{})
	}
}

// Check pings a peer now, because somebody else cannot reach it.
func (w *Watcher) Check(to wire.Peer) {
	p, now := w.peer(to), w.env.Now()
	if p.sent = now; p.probed == 0 && now-p.heard > w.env.Period/pingAfter {
		w.probe(p, now)
	}
}

// Suspects reports whether the node has stopped answering.
func (w *Watcher) Suspects(id wire.NodeID) bool { return w.SilentFor(id) > 0 }

// SilentFor returns how long a suspect has not answered, and zero for any other node.
func (w *Watcher) SilentFor(id wire.NodeID) time.Duration {
	if p := w.peers.Get(id); p != nil && p.suspect {
		return w.env.Now() - max(p.probed, p.heard)
	}
	return 0
}

// HeardWithin reports whether a message came from the node in the last d.
func (w *Watcher) HeardWithin(id wire.NodeID, d time.Duration) bool {
	p := w.peers.Get(id)
	return p != nil && p.heard != 0 && w.env.Now()-p.heard < d
}

// Vouch returns a node that is reached directly and was heard from just now. If it was not, it
// checks, so that the answer may soon be yes.
func (w *Watcher) Vouch(id wire.NodeID) (wire.Peer, bool) {
	p := w.peers.Get(id)
	if p == nil {
		return wire.Peer{}, false
	}
	w.Check(p.Peer)
	return p.Peer, p.relay.ID == 0 && w.HeardWithin(id, w.env.Period/4)
}

// Busy reports whether a peer is being probed, which needs frequent ticks.
func (w *Watcher) Busy() bool { return w.busy }

// Tick pings the peers that are overdue.
func (w *Watcher) Tick() {
	now, period := w.env.Now(), w.env.Period
	w.busy = false
	for p := range w.peers.All() {
		wanted := p.sent >= p.pinged && now-p.pinged >= period/slowPing
		switch {
		case now-max(p.heard, p.sent) > forgetAfter*period:
			w.peers.Delete(p.ID)
		case p.suspect:
			if wanted {
				w.probe(p, now)
			}
		case p.probed != 0:
			w.busy = true
			if now-p.probed >= period/suspectAfter {
				w.giveUp(p)
			} else if now-p.pinged >= period/pingAfter {
				w.probe(p, now)
			}
		case p.awaited != 0 && now-p.awaited >= period/pingAfter && (p.heard != 0 || now-p.awaited >= period/firstContact):
			w.probe(p, now)
		case p.relay.ID != 0 && wanted:
			p.pinged = now
			w.send(p, wire.Peer{}, wire.Control, &Ping{})
		}
	}
}

// giveUp ends a probe that got no pong.
func (w *Watcher) giveUp(p *peer) {
	if p.unheard = false; p.heard >= p.probed {
		p.probed = 0
		return
	}
	p.suspect, p.relay = true, wire.Peer{}
	w.env.Log.Debug().Stringer("peer", p.Peer).Msg("peer does not answer")
}

// probe pings directly and, unless it is the first try, through other nodes too.
func (w *Watcher) probe(p *peer, now time.Duration) {
	w.send(p, wire.Peer{}, wire.Control, &Ping{})
	p.pinged, w.busy = now, w.busy || !p.suspect
	if p.probed == 0 {
		if p.probed = now; p.relay.ID == 0 && !p.unheard {
			return
		}
	}
	relays := w.relays()
	start, left := w.env.Rand.IntN(max(len(relays), 1)), relaysPerPing
	for i := 0; i < len(relays) && left > 0; i++ {
		relay := relays[(start+i)%len(relays)]
		if q := w.peers.Get(relay.ID); q != nil && q != p && q.heard != 0 && q.probed == 0 && q.relay.ID == 0 {
			w.send(p, relay, wire.Control, &Ping{})
			left--
		}
	}
}

// Handle takes a Ping or Pong that came through relay, which is zero if it came directly. It
// must come before Heard.
func (w *Watcher) Handle(from, relay wire.Peer, m wire.Message) {
	p := w.peer(from)
	switch m.(type) {
	case *Ping:
		w.send(p, relay, wire.Control, &Pong{})
		// It may not be hearing us. Once a period at most, or our pings would set off its own.
		if now := w.env.Now(); relay.ID != 0 && (p.doubted == 0 || now-p.doubted > w.env.Period) {
			p.unheard, p.doubted, p.probed = true, now, 0
			w.probe(p, now)
		}
	case *Pong:
		if relay.ID != 0 && p.probed == 0 {
			return // a quicker pong has settled the way
		}
		if relay.ID != p.relay.ID {
			w.env.Log.Debug().Stringer("peer", from).Str("relay", relay.Addr).Msg("way to peer changed")
		}
		p.relay, p.unheard, p.probed = relay, false, 0
	}
}

// Forward passes on a Relay that is meant for another node.
func (w *Watcher) Forward(from wire.Peer, m *Relay) {
	if m.From.ID == from.ID { // one hop only
		w.env.Net.Send(m.To, m.Lane, m)
	}
}

func (w *Watcher) send(p *peer, relay wire.Peer, lane wire.Lane, m wire.Message) {
	if relay.ID == 0 {
		w.env.Net.Send(p.Peer, lane, m)
		return
	}
	w.env.Net.Send(relay, lane, &Relay{From: w.env.Self, To: p.Peer, Lane: lane, Inner: m.Kind(), Body: w.codec.Append(nil, m)})
}

// peer returns the entry for a node. An address that the node itself gave beats hearsay, for as
// long as it works.
func (w *Watcher) peer(to wire.Peer) *peer {
	p := w.peers.Get(to.ID)
	if p == nil {
		p = &peer{Peer: to}
		w.peers.Set(to.ID, p)
	} else if (p.suspect || p.heard == 0) && w.env.Now() >= p.pinnedUntil {
		p.Addr = to.Addr
	}
	return p
}
