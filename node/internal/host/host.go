// Package host is all that the cores know of the outside: a clock, a network and a disk.
//
// A core has no goroutines and does no I/O. Its owner calls it one event at a time, and it acts
// only through these interfaces, so a seeded simulation can drive the code that ships.
package host

import (
	"math/rand/v2"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Env is what a core is given.
type Env struct {
	Self   wire.Peer
	Period time.Duration // of a lease; every other timing derives from it
	Clock  Clock
	Net    Network
	Disk   Disk
	Rand   *rand.Rand
	Log    zerolog.Logger
	// Counters are shared by all of a node's cores.
	Counters *protocol.Counters
}

// Now reads the monotonic clock.
func (e *Env) Now() time.Duration { return e.Clock.Now().Mono }

// Jitter returns a random duration from half of d to d.
func (e *Env) Jitter(d time.Duration) time.Duration {
	return d - time.Duration(e.Rand.Int64N(int64(d/2)+1))
}

// Time is a reading of both of a node's clocks.
type Time struct {
	Mono time.Duration // since some instant of this run; always above zero
	Wall time.Duration // since the Unix epoch; may jump
}

// A Clock tells the time.
type Clock interface {
	Now() Time
}

// A Network carries one-way messages. It may lose, delay, repeat or reorder them.
type Network interface {
	// Send encodes m before it returns. It never blocks and never calls back into a core.
	Send(to wire.Peer, lane wire.Lane, m wire.Message)
}

// A Disk keeps entries, in order, across restarts.
type Disk interface {
	// Save encodes entry before it returns. A crash may lose it until a later Sync is done.
	Save(entry wire.Message)
	// Sync calls then, as an event, once everything saved so far is safe. Calls keep their
	// order. It may call then before it returns.
	Sync(then func())
}

// NoDisk is the Disk of a node that keeps nothing.
type NoDisk struct{}

// Save implements Disk.
func (NoDisk) Save(wire.Message) {}

// Sync implements Disk.
func (NoDisk) Sync(then func()) { then() }
