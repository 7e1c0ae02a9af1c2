package dht

import (
	"fmt"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
)

// A write takes one of the value conditions at most, and OpExpire any of the lifetime conditions.
const (
	valueConditions    = protocol.IfAbsent | protocol.IfPresent | protocol.IfVersion | protocol.IfValue
	lifetimeConditions = protocol.IfLifetime | protocol.IfNoLifetime | protocol.IfLater | protocol.IfSooner
)

// An Option changes what a write does. A condition that does not hold makes it fail with ErrConflict.
type Option struct {
	name      string
	flag      protocol.Flags
	version   uint64
	expected  string
	atMost    int
	lifetime  lifetime
	ttl       time.Duration
	expiresAt int64 // Unix milliseconds; zero is never
}

// A lifetime is the way in which an Option says when a value expires.
type lifetime uint8

const (
	unstated lifetime = iota
	relative
	absolute
)

// endOfTime is the start of the year 10000 in Unix seconds. RFC 3339, and so a dump, ends there.
const endOfTime = 253402300800

// IfAbsent is the condition that the key has no value.
func IfAbsent() Option { return Option{name: "if-absent", flag: protocol.IfAbsent} }

// IfPresent is the condition that the key has a value.
func IfPresent() Option { return Option{name: "if-present", flag: protocol.IfPresent} }

// IfVersion is the condition that the key has a value of this version.
func IfVersion(version uint64) Option {
	return Option{name: "if-version", flag: protocol.IfVersion, version: version}
}

// IfValue is the condition that the key has this value. With the new value it may have 16 MiB.
func IfValue(value []byte) Option {
	return Option{name: "if-value", flag: protocol.IfValue, expected: string(value)}
}

// IfLifetime is the condition, for Expire, that the value has a lifetime.
func IfLifetime() Option { return Option{name: "if-lifetime", flag: protocol.IfLifetime} }

// IfNoLifetime is the condition, for Expire, that the value has no lifetime.
func IfNoLifetime() Option { return Option{name: "if-no-lifetime", flag: protocol.IfNoLifetime} }

// IfLater is the condition that Expire puts the expiry off. No lifetime counts as the longest.
func IfLater() Option { return Option{name: "if-later", flag: protocol.IfLater} }

// IfSooner is the condition that Expire brings the expiry forward.
func IfSooner() Option { return Option{name: "if-sooner", flag: protocol.IfSooner} }

// IfAtMost makes any operation fail with ErrLongValue, and the value's length in its Result, if the
// key's value has more than n bytes. It bounds the memory that a batch of reads can take.
func IfAtMost(n int) Option { return Option{name: "if-at-most", flag: protocol.IfAtMost, atMost: n} }

// KeepLifetime makes a Put leave the key's expiry as it is, instead of clearing it.
func KeepLifetime() Option { return Option{name: "keep-lifetime", flag: protocol.KeepLifetime} }

// Previous makes the Result of OpPut, OpDelete or OpExpire carry the value from before it.
func Previous() Option { return Option{name: "previous", flag: protocol.Previous} }

// TTL makes the value expire after d, by the clock of the key's primary. A later Put without it
// clears the lifetime.
func TTL(d time.Duration) Option { return Option{name: "lifetime", lifetime: relative, ttl: d} }

// ExpiresAt makes the value expire at t, cut to the millisecond, by the clock of the key's primary.
// The zero time means never, as in an Item. With a time that has passed, the write leaves the key
// without a value. It cannot be combined with TTL, and must be before the year 10000.
func ExpiresAt(t time.Time) Option {
	o := Option{name: "lifetime", lifetime: absolute}
	switch {
	case t.IsZero():
	case t.Unix() < 0:
		o.expiresAt = 1
	case t.Unix() >= endOfTime:
		o.expiresAt = endOfTime * 1000
	default:
		o.expiresAt = max(t.UnixMilli(), 1)
	}
	return o
}

func (o *Option) apply(kind Kind, req *protocol.Request) error {
	switch {
	case o.flag == protocol.IfAtMost:
		req.AtMost = o.atMost
	case o.flag&^kinds[kind].takes != 0, o.lifetime != unstated && !kinds[kind].lifetime:
		return fmt.Errorf("%w: %v takes no %s", ErrInvalid, kind, o.name)
	case o.flag.Has(valueConditions) && req.Flags.Has(valueConditions):
		return fmt.Errorf("%w: a write takes one condition of if-absent, if-present, if-version and if-value", ErrInvalid)
	case o.lifetime == relative && o.ttl <= 0:
		return fmt.Errorf("%w: a lifetime must be above zero, not %v", ErrInvalid, o.ttl)
	case o.expiresAt >= endOfTime*1000:
		return fmt.Errorf("%w: an expiry time must be before the year 10000", ErrInvalid)
	case len(o.expected)+len(req.Value) > MaxValueSize:
		return fmt.Errorf("%w: the expected value and the new one may have 16 MiB together; use if-version instead", ErrTooLarge)
	case o.lifetime == relative:
		req.TTL = o.ttl
	case o.lifetime == absolute:
		req.ExpiresAt = o.expiresAt
	case o.flag.Has(valueConditions):
		req.Version, req.Expected = o.version, []byte(o.expected)
	}
	req.Flags |= o.flag
	if keeps := req.Flags.Has(protocol.KeepLifetime); req.TTL != 0 && req.ExpiresAt != 0 || keeps && (req.TTL != 0 || req.ExpiresAt != 0) {
		return fmt.Errorf("%w: a write takes either a lifetime or an expiry time, or keeps the old one", ErrInvalid)
	}
	return nil
}
