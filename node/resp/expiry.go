package resp

import (
	"math"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
)

// A unit is a way to say when a key expires.
type unit uint8

const (
	noUnit unit = iota
	seconds
	milliseconds
	unixSeconds
	unixMilliseconds
)

const (
	// lastExpiry ends the year 9999, in Unix milliseconds. A ring keeps no later time.
	lastExpiry = 253402300800_000 - 1
	// longestTTL is a century in milliseconds, well within a time.Duration.
	longestTTL = 100 * 365 * 24 * 3600 * 1000
)

// option returns the expiry at an amount of the unit, or Valkey's error if it overflows.
func (u unit) option(amount int64, command string) (dht.Option, error) {
	if u == seconds || u == unixSeconds {
		if amount > math.MaxInt64/1000 || amount < math.MinInt64/1000 {
			return dht.Option{}, invalidExpiry(command)
		}
		amount *= 1000
	}
	if (u == seconds || u == milliseconds) && amount > 0 {
		if amount <= longestTTL { // so that the primary's clock counts it
			return dht.TTL(time.Duration(amount) * time.Millisecond), nil
		}
		if amount += time.Now().UnixMilli(); amount < 0 {
			return dht.Option{}, invalidExpiry(command)
		}
	}
	return dht.ExpiresAt(time.UnixMilli(min(max(amount, 1), lastExpiry))), nil
}

func invalidExpiry(command string) refusal {
	return refusef("ERR invalid expire time in '%s' command", command)
}

// A lifetimeChoice is what the options of SET or GETEX say about the lifetime.
type lifetimeChoice struct {
	unit   unit
	amount []byte
	bare   bool // the option without an amount: KEEPTTL or PERSIST
}

// take reads the option of this lower-case name, and reports whether it is one that may stand here.
// An option may be repeated, but not joined by another.
func (l *lifetimeChoice) take(name []byte, bare string, a *args) bool {
	var u unit
	switch string(name) {
	case bare:
		l.bare = true
		return l.unit == noUnit
	case "ex":
		u = seconds
	case "px":
		u = milliseconds
	case "exat":
		u = unixSeconds
	case "pxat":
		u = unixMilliseconds
	default:
		return false
	}
	if l.bare || l.unit != noUnit && l.unit != u || a.left == 0 {
		return false
	}
	l.unit, l.amount = u, a.next()
	return true
}

// option returns the expiry, if an amount was given.
func (l lifetimeChoice) option(command string) (dht.Option, error) {
	if l.unit == noUnit {
		return dht.Option{}, nil
	}
	amount, ok := parseInt(l.amount)
	switch {
	case !ok:
		return dht.Option{}, errNotInteger
	case amount <= 0:
		return dht.Option{}, invalidExpiry(command)
	}
	return l.unit.option(amount, command)
}

func (c *conn) getEx(a args) error {
	key := a.next()
	var life lifetimeChoice
	for a.left > 0 {
		var w word
		if !life.take(w.fold(a.next()), "persist", &a) {
			return errSyntax
		}
	}
	switch expiry, err := life.option("getex"); {
	case err != nil:
		return err
	case life.bare:
		c.queue(key, dht.Op{Kind: dht.OpExpire}, answerValue).with(dht.Previous()).with(dht.IfLifetime())
	case life.unit != noUnit:
		c.queue(key, dht.Op{Kind: dht.OpExpire}, answerValue).with(dht.Previous()).with(expiry)
	default:
		c.queue(key, dht.Op{Kind: dht.OpGet}, answerValue)
	}
	return nil
}

func (c *conn) persist(a args) error {
	c.queue(a.next(), dht.Op{Kind: dht.OpExpire}, answerDone).with(dht.IfLifetime())
	return nil
}

// expire handles EXPIRE and its relatives.
func expire(name string, unit unit) handler {
	return func(c *conn, a args) error {
		key := a.next()
		amount, notInteger := a.nextInt()
		var nx, xx, gt, lt bool
		for a.left > 0 {
			switch option := a.next(); {
			case is(option, "nx"):
				nx = true
			case is(option, "xx"):
				xx = true
			case is(option, "gt"):
				gt = true
			case is(option, "lt"):
				lt = true
			default:
				return refusef("ERR Unsupported option %s", excerpt(option, maxQuoted))
			}
		}
		switch {
		case nx && (xx || gt || lt):
			return refusal("ERR NX and XX, GT or LT options at the same time are not compatible")
		case gt && lt:
			return refusal("ERR GT and LT options at the same time are not compatible")
		case notInteger != nil:
			return notInteger
		}
		expiry, err := unit.option(amount, name)
		if err != nil {
			return err
		}
		s := c.queue(key, dht.Op{Kind: dht.OpExpire}, answerDone).with(expiry)
		if nx {
			s.with(dht.IfNoLifetime())
		} else if xx {
			s.with(dht.IfLifetime())
		}
		if gt {
			s.with(dht.IfLater())
		} else if lt {
			s.with(dht.IfSooner())
		}
		return nil
	}
}
