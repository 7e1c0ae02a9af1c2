// Package chord is the routing core: it finds the nodes that should hold a point.
//
// It is Chord with Zave's corrections, for nodes that stand on several positions. A Router has
// no goroutines, I/O or clock of its own. Its owner calls it one event at a time, and the same
// events always give the same messages. Routing carries no safety: a wrong answer costs a hop
// or a move.
//
// The stretch between two consecutive positions of this node is a gap. The invariants are:
//   - A list holds other nodes only, nearest first, each at its nearest position.
//   - The positions at both ends of a gap know of someone in it, or neither does.
//   - A list is its first node followed by what that node last reported. So each entry has one
//     source, the neighbour that watches it, and a dead entry cannot circulate.
//   - Whoever was sent a report is pinged until both sides agree or it is dropped.
//   - A dropped node is not believed on hearsay while its ban lasts.
package chord

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/host"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Limits on a Config.
const (
	MaxPositions  = protocol.MaxPositions
	MaxSuccessors = 32
	MaxZones      = protocol.MaxReplicas
)

// maxPeers limits the peers that are watched at once, and those that are banned.
const maxPeers = 4096

// A Node is a peer and its failure domain.
type Node struct {
	wire.Peer
	Zone string `json:"zone,omitempty"`
}

// An Entry is one position of a node.
type Entry struct {
	Point ring.Point `json:"point"`
	Node
}

// Config is what a Router needs.
type Config struct {
	Self      Node
	Positions []ring.Point // from 1 to MaxPositions

	// Successors is how many other nodes a successor list names: 8 if zero, at most
	// MaxSuccessors. More follow if it takes them to reach Zones.
	Successors int
	// Zones is how many zones a position and its successor list reach, if the ring has so many:
	// 3 if zero, at most MaxZones.
	Zones int
	// Period is the lease period, from which the other timings derive: a second if zero.
	Period time.Duration
	// Idle is the time between checks while nothing changes: half a Period if zero.
	Idle time.Duration
	// Pace is about how many updates may be sent in a tenth of a Period: any number if zero.
	Pace int

	Clock host.Clock
	Net   host.Network
	Rand  *rand.Rand
	Log   zerolog.Logger
}

// state is this node's part in the ring.
type state uint8

const (
	outside   state = iota // neither Found nor Join was called
	joining                // looking its positions up; nobody is told of them yet
	member                 // standing on its positions
	withdrawn              // standing nowhere, but still finding and showing the way
)

// A Router is one node's view of the ring. It is not safe for concurrent use.
type Router struct {
	cfg   Config
	state state
	term  term

	positions  []position // sorted by point
	changes    uint64
	neighbours []Node // cache; nil when stale
	greeted    map[wire.NodeID]bool

	serial     uint64   // of the last update
	touched    []int    // positions whose reports may have changed
	outbox     []parcel // updates to send when this event ends
	paced      int      // updates sent since pacedSince
	pacedSince time.Duration

	watches host.Roster[watch]
	bans    host.Roster[ban]
	lost    lostPeers

	lookups    []*lookup // sorted by id
	lastLookup uint64
	via        wire.Peer // the way in, while joining
	placing    int       // lookups of all our positions that are under way
	audits     int       // lookups of one of our positions that are under way
	fingers    fingerWork

	lastTick time.Duration
	nextIdle time.Duration
	idleTurn int
	lastIdle wire.NodeID // the peer pinged last in the idle round
}

// New returns a router that is in no ring until Found or Join is called. It panics if the
// number of positions is out of range.
func New(cfg Config) *Router {
	if len(cfg.Positions) == 0 || len(cfg.Positions) > MaxPositions {
		panic("chord: a node needs from 1 to 1024 positions")
	}
	if cfg.Successors <= 0 {
		cfg.Successors = 8
	}
	cfg.Successors = min(cfg.Successors, MaxSuccessors)
	if cfg.Zones <= 0 {
		cfg.Zones = 3
	}
	cfg.Zones = min(cfg.Zones, MaxZones)
	if cfg.Period <= 0 {
		cfg.Period = time.Second
	}
	if cfg.Idle <= 0 {
		cfg.Idle = cfg.Period / 2
	}
	r := &Router{
		cfg:        cfg,
		term:       term(cfg.Rand.Uint32()) &^ 1,
		lastLookup: uint64(cfg.Rand.Uint32()), // so that answers meant for an earlier run miss
		greeted:    map[wire.NodeID]bool{},
	}
	for _, point := range slices.Compact(slices.Sorted(slices.Values(cfg.Positions))) {
		r.positions = append(r.positions, position{point: point})
	}
	return r
}

// Handle takes a message from another node.
func (r *Router) Handle(from wire.Peer, m wire.Message) {
	if from.ID == 0 || from.ID == r.cfg.Self.ID {
		return
	}
	switch m := m.(type) {
	case *ping:
		r.onPing(from, m)
	case *pong:
		r.onPong(from, m)
	case *update:
		r.onUpdate(from, m)
	case *doubt:
		r.suspect(m.Node)
	case *leave:
		r.onLeave(from, m)
	case *query:
		r.onQuery(from, m)
	case *answer:
		r.onAnswer(from, m)
	}
	r.flush()
}

// Tick lets time pass. Call it every Period/4, and every Period/40 while it reports busy.
func (r *Router) Tick() (busy bool) {
	now := r.now()
	if r.lastTick != 0 && now-r.lastTick > r.cfg.Period*3/4 {
		r.wake()
	}
	r.lastTick = now

	r.tickWatches(now)
	r.tickLookups(now)
	r.fillFingers()
	// A routine check is normally answered before the next tick, so it does not count as busy.
	busy = r.watches.Len() > 0 || len(r.lookups) > 0 || r.fingers.missing && r.state == member
	if r.state == member || r.state == withdrawn {
		r.tickLost(now)
		r.tickIdle(now)
	}
	r.flush()
	return busy || r.Behind()
}

// tickIdle spends the budget of a quiet node: one check every Idle, of each kind in turn.
func (r *Router) tickIdle(now time.Duration) {
	if now < r.nextIdle {
		return
	}
	r.nextIdle = max(r.nextIdle+r.cfg.Idle, now+r.cfg.Idle/2)
	r.expireBans(now)
	r.idleTurn++
	switch {
	case r.state == member && r.idleTurn%32 == 0:
		r.auditOwnRing()
	case r.state == member && r.idleTurn%4 == 2 && r.refreshFinger():
	default:
		r.pingNext()
	}
}

func (r *Router) now() time.Duration { return r.cfg.Clock.Now().Mono }

// patience is how long a peer may take to reply before it is asked again, or another is.
func (r *Router) patience() time.Duration { return r.cfg.Period / 4 }

func (r *Router) send(to wire.Peer, m wire.Message) { r.cfg.Net.Send(to, wire.Control, m) }

// enter moves to another state, and starts a new term when that withdraws or returns.
func (r *Router) enter(s state) {
	if (s == withdrawn) != r.term.withdrawn() {
		r.term++
	}
	r.state = s
	r.changes++
}
