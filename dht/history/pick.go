package history

import (
	"math/rand/v2"
	"time"
)

// MaxLifetime is the longest lifetime that a [Caller] gives a value. It is short, so that some
// values expire before the next write replaces them.
const MaxLifetime = 400 * time.Millisecond

// A Role is what a key is used for.
type Role uint8

// The roles.
const (
	// Register takes Get, Put and Delete.
	Register Role = iota
	// Counter takes Incr and Count.
	Counter
	// Mutex takes Lock and Hold.
	Mutex
)

// RoleOf shares roles out among numbered keys. Of each eight, one is a counter, and one is a lock
// if the store has locks.
func RoleOf(key int, store Store) Role {
	_, locks := store.(Locker)
	switch {
	case key%8 == 3:
		return Counter
	case key%8 == 7 && locks:
		return Mutex
	}
	return Register
}

// Read returns the plainest call that shows what a key of this role holds.
func (r Role) Read(key string) Op {
	return Op{Key: key, Kind: [...]Kind{Register: Get, Counter: Count, Mutex: Lock}[r]}
}

// Write returns the plainest call that changes a key of this role.
func (r Role) Write(key string) Op {
	return Op{Key: key, Kind: [...]Kind{Register: Put, Counter: Incr, Mutex: Lock}[r]}
}

// Pick returns a random call on a register, yet to be made: half are gets, and the rest puts and
// deletes, some if absent and some if the version is the one last returned to any caller.
func (r *Recorder) Pick(rng *rand.Rand, caller int, key string) Op {
	if rng.IntN(2) == 0 {
		return Op{Key: key, Caller: caller, Kind: Get}
	}
	return r.pickWrite(rng, caller, key)
}

func (r *Recorder) pickWrite(rng *rand.Rand, caller int, key string) Op {
	op := Op{Key: key, Caller: caller, Kind: Put}
	_, version := r.last(key)
	switch n := rng.IntN(50); {
	case n < 7:
		op.Condition = IfAbsent
	case n < 17:
		op.Condition, op.Expect = IfVersion, version
	case n < 22:
		op.Kind = Delete
	case n < 25:
		op.Kind, op.Condition, op.Expect = Delete, IfVersion, version
	}
	if op.Condition == IfVersion && version == 0 {
		op.Condition = Always
	}
	return op
}

// PickWrite returns a random write to a key of this role, yet to be made. On a register, writes
// come with every condition that the store takes, and with and without lifetimes.
func (c *Caller) PickWrite(key string, role Role) Op {
	if role != Register {
		return role.Write(key)
	}
	op := c.history.pickWrite(c.rng, c.number, key)
	value, _ := c.history.last(key)
	switch n := c.rng.IntN(10); {
	case op.Condition == IfAbsent:
	case n < 2 && value != 0 && c.Store.ComparesValues():
		op.Condition, op.Expect = IfValue, uint64(value)
	case n == 2 && op.Kind == Put:
		op.Condition, op.Expect = IfPresent, 0
	}
	if op.Kind == Put && c.rng.IntN(3) == 0 {
		op.Lifetime = time.Duration(1+c.rng.Int64N(MaxLifetime.Milliseconds())) * time.Millisecond
	}
	return op
}
