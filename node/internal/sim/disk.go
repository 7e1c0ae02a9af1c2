package sim

import (
	"math"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// An encoded message or disk entry.
type encoded struct {
	kind wire.Kind
	body []byte
}

func (w *world) encode(m wire.Message) encoded {
	return encoded{m.Kind(), w.codec.Append(make([]byte, 0, 96), m)}
}

// A disk is a machine's host.Disk. One that is not durable keeps nothing and never waits.
type disk struct {
	machine *machine
	durable bool
	latency time.Duration // of a sync, at most

	entries  []encoded
	safe     int  // so many entries would survive a crash
	first    int  // so many have been forgotten
	touched  bool // since the last check
	cleaning bool
	idleAt   time.Duration // when the last sync ends
	waiting  []func()
}

// Save implements host.Disk.
func (d *disk) Save(entry wire.Message) {
	w := d.machine.world
	w.checker.saved(entry)
	d.touched = true
	if d.durable {
		d.entries = append(d.entries, w.encode(entry))
	}
}

// Sync implements host.Disk.
func (d *disk) Sync(then func()) {
	if d.safe == len(d.entries) && len(d.waiting) == 0 {
		then()
		return
	}
	m, w := d.machine, d.machine.world
	boot, saved := m.boot, len(d.entries)
	d.idleAt = max(d.idleAt, w.now+w.between(0, d.latency))
	d.waiting = append(d.waiting, then)
	w.after(d.idleAt-w.now, func() {
		m.do(boot, func() {
			next := d.waiting[0]
			d.safe, d.waiting = saved, d.waiting[1:]
			next()
		})
	})
}

// clean does what the real disk's cleaner does: it has everything saved again, a little at a
// time, and then forgets the entries from before.
func (d *disk) clean() {
	m, w := d.machine, d.machine.world
	if !d.durable || d.cleaning {
		return
	}
	d.cleaning = true
	boot, old := m.boot, 0
	var sweep func(after ring.Point)
	sweep = func(after ring.Point) {
		if last, wrapped := m.core.SaveKeys(after, 1); !wrapped {
			w.after(w.between(0, period/5), func() { m.do(boot, func() { sweep(last) }) })
			return
		}
		d.Sync(func() { d.first, d.cleaning = old, false })
	}
	m.do(boot, func() {
		old = len(d.entries)
		m.core.SaveState()
		sweep(math.MaxUint64)
	})
}

// crash keeps what was synced, and any amount of what followed.
func (d *disk) crash() {
	d.safe += d.machine.world.rand.IntN(len(d.entries) - d.safe + 1)
	d.entries, d.waiting, d.idleAt, d.cleaning = d.entries[:d.safe], nil, 0, false
}
