package sim

import (
	"github.com/ringlet-dht/ringlet/dht/history"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/lease"
	"github.com/ringlet-dht/ringlet/node/internal/replica"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A checker asserts the invariants after every event. They hold within each era: an operator's
// recover gives up the older one by name.
//
// It looks at each key's point and at each position, so at some point of every arc.
type checker struct {
	world  *world
	probes []*probe
	// judged has each node's last incarnation on which anybody knows of a verdict. A member counts
	// as live until then, which asks more than the invariants do.
	judged map[wire.NodeID]uint64
	news   bool // of a verdict, since the last check
}

// A probe is one point that the checker watches.
type probe struct {
	point ring.Point
	views []view // by machine, as of its last event

	// For the point of a key.
	key       []byte
	counter   bool
	lastRead  history.Value
	confirmed map[protocol.Era]uint64 // the highest version that a caller has seen
	deleted   uint64                  // the highest version of any delete, acknowledged or not
}

// A view is how one machine stands on a point.
type view struct {
	member  protocol.Member
	record  protocol.Members // nil unless it is a holder
	epoch   protocol.Epoch
	serving bool
}

func (c *checker) watch(point ring.Point, key []byte) *probe {
	p := &probe{point: point, key: key, confirmed: map[protocol.Era]uint64{}}
	c.probes = append(c.probes, p)
	return p
}

// saved learns of verdicts and deletes from what nodes save and send.
func (c *checker) saved(m wire.Message) {
	if member, ok := lease.Judges(m); ok {
		c.judge(member)
	}
	if entry, ok := m.(*replica.Stored); ok && entry.Deletes {
		for _, p := range c.probes {
			if p.point == entry.Point {
				p.deleted = max(p.deleted, entry.Version)
			}
		}
	}
}

func (c *checker) judge(m protocol.Member) {
	if m.Incarnation > c.judged[m.ID] {
		c.judged[m.ID], c.news = m.Incarnation, true
	}
}

func (c *checker) live(m protocol.Member) bool { return m.Incarnation > c.judged[m.ID] }

// check looks at everything that an event on m can have changed.
func (c *checker) check(m *machine) {
	if len(c.probes) == 0 {
		return
	}
	c.checkLease(m)
	if c.news {
		c.news = false
		for _, other := range c.world.machines {
			c.checkLease(other)
		}
	}
	// Records and keys cannot change without being saved.
	var member protocol.Member
	changed := m.core == nil || m.disk.touched
	if m.disk.touched = false; m.core != nil {
		member = m.core.Member()
	}
	for _, p := range c.probes {
		for len(p.views) < len(c.world.machines) {
			p.views = append(p.views, view{})
		}
		if v := &p.views[m.index]; !changed && v.member.Is(member) {
			if v.serving = m.core.Serving(p.point); v.serving {
				c.checkServers(p, m)
			}
			continue
		}
		before, v := p.views[m.index], m.view(p.point)
		p.views[m.index] = v
		if v.record != nil && (before.record == nil || before.epoch != v.epoch) {
			c.checkRecords(p, m)
		}
		if v.serving {
			c.checkServers(p, m)
		}
		c.checkCopy(p, m)
	}
}

func (m *machine) view(point ring.Point) (v view) {
	if m.core == nil {
		return v
	}
	v.member, v.serving = m.core.Member(), m.core.Serving(point)
	if v.record, v.epoch = m.core.Record(point); !v.record.Has(v.member) {
		v.record = nil
	}
	return v
}

// checkLease asserts that a member with a verdict never holds a lease.
func (c *checker) checkLease(m *machine) {
	if m.core != nil && !c.live(m.core.Member()) && m.core.LeaseHeld() {
		c.world.violate("lease: %v holds a lease in incarnation %d, on which there is a verdict", m, m.core.Member().Incarnation)
	}
}

// checkCopy asserts I1: every live holder has every acknowledged write.
func (c *checker) checkCopy(p *probe, m *machine) {
	if m.index >= len(p.views) {
		return
	}
	v := &p.views[m.index]
	if p.key == nil || v.record == nil || !c.live(v.member) {
		return
	}
	has := p.deleted // if it has no value, the best that it can have is the last delete
	if e, found := m.core.Table().Get(p.point, p.key); found {
		has = e.Version
	}
	if want := p.confirmed[v.epoch.Ballot.Era]; has < want {
		c.world.violate("I1: live holder %v has version %d of %s, but a caller has seen %d", m, has, p.key, want)
	}
}

// checkRecords asserts I2: any two live holders of a point list each other.
func (c *checker) checkRecords(p *probe, m *machine) {
	mine := p.views[m.index]
	for i, theirs := range p.views {
		if theirs.record == nil || theirs.epoch.Ballot.Era != mine.epoch.Ballot.Era || !c.live(mine.member) || !c.live(theirs.member) {
			continue
		}
		if !mine.record.Has(theirs.member) || !theirs.record.Has(mine.member) {
			c.world.violate("I2: live holders of %v do not list each other: %v has %v, %v has %v",
				p.point, m, mine.record, c.world.machines[i], theirs.record)
		}
	}
}

// checkServers asserts I3: at most one member serves a point at a time.
func (c *checker) checkServers(p *probe, m *machine) {
	for i := range p.views {
		other := c.world.machines[i]
		if other != m && p.views[i].serving && p.views[i].epoch.Ballot.Era == p.views[m.index].epoch.Ballot.Era &&
			m.core.LeaseHeld() && other.core.LeaseHeld() {
			c.world.violate("I3: %v and %v both serve %v", m, other, p.point)
		}
	}
}

// confirm notes that m has shown a caller this version of a key, by a read or an acknowledgement.
func (c *checker) confirm(p *probe, m *machine, version uint64) {
	_, epoch := m.core.Record(p.point)
	p.confirmed[epoch.Ballot.Era] = max(p.confirmed[epoch.Ballot.Era], version)
	for _, holder := range c.world.machines {
		if holder != m {
			c.checkCopy(p, holder)
		}
	}
	m.disk.touched = true // it is in the middle of its event, and is checked after it
}
