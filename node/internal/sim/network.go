package sim

import (
	"time"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A network carries messages between machines. Left alone, it keeps each lane of each link in order.
type network struct {
	world *world
	links map[[2]int]*link

	delay                  time.Duration // at most, for a message that is not late
	loss, repeat, lateness float64       // chances, for each message

	// intercept, if set, sees each message as it is sent, and keeps it from the network by
	// returning true.
	intercept func(*packet) bool
	sent      int
	bytes     int
}

// A link is one direction between two machines.
type link struct {
	cuts    int              // faults that are dropping its messages
	heardAt string           // where the far end was when the near one last heard from it
	busyTil [3]time.Duration // by lane: nothing sent from now on arrives before this
}

type packet struct {
	from, to *machine
	sender   wire.Peer // from, as it was
	lane     wire.Lane
	message  wire.Message // valid only while it is being intercepted
	encoded
}

func (n *network) link(from, to *machine) *link {
	key := [2]int{from.index, to.index}
	l := n.links[key]
	if l == nil {
		l = &link{}
		n.links[key] = l
	}
	return l
}

// Send implements host.Network.
func (m *machine) Send(to wire.Peer, lane wire.Lane, message wire.Message) {
	w, n := m.world, &m.world.network
	w.checker.saved(message)
	p := &packet{m, w.byID[to.ID], m.peer, lane, message, w.encode(message)}
	if p.to == nil || p.to == m {
		w.violate("%v sent %T to %v", m, message, to)
		return
	}
	// A node is found at its present address, or over a connection that it made since it moved.
	if to.Addr != p.to.peer.Addr && n.link(m, p.to).heardAt != p.to.peer.Addr {
		return
	}
	n.sent++
	n.bytes += len(p.body)
	if w.trace != nil && lane != wire.Control {
		w.say("%v > %v %T %+v", m, p.to, message, message)
	}
	if n.intercept == nil || !n.intercept(p) {
		n.carry(p)
	}
}

func (n *network) carry(p *packet) {
	w, l := n.world, n.link(p.from, p.to)
	if l.cuts > 0 || w.chance(n.loss) {
		return
	}
	if w.chance(n.repeat) {
		w.after(w.between(0, 3*period), p.deliver)
	}
	if w.chance(n.lateness) {
		w.after(w.between(0, 3*period), p.deliver)
		return
	}
	l.busyTil[p.lane] = max(l.busyTil[p.lane], w.now+w.between(n.delay/10, n.delay))
	w.after(l.busyTil[p.lane]-w.now, p.deliver)
}

func (p *packet) deliver() {
	to := p.to
	to.do(to.boot, func() {
		if p.sender != p.from.peer {
			return // its connection ended when it moved
		}
		to.world.network.link(to, p.from).heardAt = p.sender.Addr
		if err := to.core.Receive(p.sender, p.kind, p.body); err != nil {
			to.world.violate("%v cannot read a message of kind %d from %v: %v", to, p.kind, p.from, err)
		}
	})
}

// cut drops everything from one machine to another, until the result is called.
func (n *network) cut(from, to *machine) (heal func()) {
	l := n.link(from, to)
	l.cuts++
	return func() { l.cuts = max(l.cuts-1, 0) }
}

// stall holds back one lane of a link for a time, without losing anything.
func (n *network) stall(from, to *machine, lane wire.Lane, d time.Duration) {
	l := n.link(from, to)
	l.busyTil[lane] = max(l.busyTil[lane], n.world.now+d)
}

// heal ends every fault of the network. Messages that are on their way still arrive.
func (n *network) heal() {
	n.loss, n.repeat, n.lateness, n.intercept = 0, 0, 0, nil
	for _, l := range n.links {
		l.cuts = 0
	}
}
