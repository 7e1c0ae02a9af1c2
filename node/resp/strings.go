package resp

import (
	"math"

	"github.com/ringlet-dht/ringlet/dht"
)

// simple handles a command that is one operation on its only argument.
func simple(kind dht.Kind, answer answer) handler {
	return func(c *conn, a args) error {
		c.queue(a.next(), dht.Op{Kind: kind}, answer)
		return nil
	}
}

// withValue handles a command that is one operation on a key and a value.
func withValue(kind dht.Kind, answer answer) handler {
	return func(c *conn, a args) error {
		c.queue(a.next(), dht.Op{Kind: kind, Value: a.next()}, answer)
		return nil
	}
}

// eachKey handles a command that does the same to each of its keys.
func eachKey(kind dht.Kind, answer answer) handler {
	return func(c *conn, a args) error {
		keys := a.left
		if kind == dht.OpPut {
			if keys%2 != 0 {
				return wrongArity("mset")
			}
			keys /= 2
		}
		if answer == answerValues && !c.widen(keys) {
			c.runBatch() // so that as many of its failures as can be are known before its reply starts
		}
		for a.left > 0 && c.out.err == nil {
			if c.tally.err != nil {
				c.runBatch() // which ends the tally if it is that of the command before
			}
			if c.tally.err != nil {
				// An earlier batch of this command failed, and each further one might take as long.
				c.endTally(answer, keys)
				break
			}
			key, op := a.next(), dht.Op{Kind: kind}
			if kind == dht.OpPut {
				op.Value = a.next()
			}
			c.queue(key, op, answer).keys = keys
		}
		return nil
	}
}

func (c *conn) set(a args) error {
	key, value := a.next(), a.next()
	var life lifetimeChoice
	var condition string
	var option dht.Option
	answer := answerOK
	for a.left > 0 {
		var w word
		switch name := w.fold(a.next()); {
		case string(name) == "get":
			answer = answerValue
		case string(name) == "nx" && (condition == "" || condition == "nx"):
			condition, option = "nx", dht.IfAbsent()
		case string(name) == "xx" && (condition == "" || condition == "xx"):
			condition, option = "xx", dht.IfPresent()
		case string(name) == "ifeq" && condition == "" && a.left > 0:
			condition, option = "ifeq", dht.IfValue(a.next())
		case !life.take(name, "keepttl", &a):
			return errSyntax
		}
	}
	expiry, err := life.option("set")
	if err != nil {
		return err
	}
	s := c.queue(key, dht.Op{Kind: dht.OpPut, Value: value}, answer)
	if condition != "" {
		s.with(option)
	}
	if life.bare {
		s.with(dht.KeepLifetime())
	} else if life.unit != noUnit {
		s.with(expiry)
	}
	if answer == answerValue {
		s.with(dht.Previous())
	}
	return nil
}

func (c *conn) setNX(a args) error {
	c.queue(a.next(), dht.Op{Kind: dht.OpPut, Value: a.next()}, answerDone).with(dht.IfAbsent())
	return nil
}

// setFor handles SETEX and PSETEX.
func setFor(name string, unit unit) handler {
	return func(c *conn, a args) error {
		key := a.next()
		expiry, err := lifetimeChoice{unit: unit, amount: a.next()}.option(name)
		if err == nil {
			c.queue(key, dht.Op{Kind: dht.OpPut, Value: a.next()}, answerOK).with(expiry)
		}
		return err
	}
}

func (c *conn) getSet(a args) error {
	c.queue(a.next(), dht.Op{Kind: dht.OpPut, Value: a.next()}, answerValue).with(dht.Previous())
	return nil
}

func (c *conn) getDel(a args) error {
	c.queue(a.next(), dht.Op{Kind: dht.OpDelete}, answerValue).with(dht.Previous())
	return nil
}

func (c *conn) delIfEq(a args) error {
	c.queue(a.next(), dht.Op{Kind: dht.OpDelete}, answerDone).with(dht.IfValue(a.next()))
	return nil
}

// add handles INCR, DECR, INCRBY and DECRBY.
func add(sign int64) handler {
	return func(c *conn, a args) (err error) {
		key, n := a.next(), int64(1)
		if a.left > 0 {
			if n, err = a.nextInt(); err != nil {
				return err
			}
		}
		if sign < 0 && n == math.MinInt64 {
			return refusal("ERR decrement would overflow")
		}
		c.queue(key, dht.Op{Kind: dht.OpIncr, N: sign * n}, answerSum)
		return nil
	}
}

func (c *conn) getRange(a args) error {
	key := a.next()
	from, err := a.nextInt()
	if err != nil {
		return err
	}
	to, err := a.nextInt()
	if err != nil {
		return err
	}
	s := c.queue(key, dht.Op{Kind: dht.OpGet}, answerRange)
	s.from, s.to = from, to
	return nil
}

func (c *conn) setRange(a args) error {
	key := a.next()
	offset, err := a.nextInt()
	switch value := a.next(); {
	case err != nil:
		return err
	case offset < 0:
		return refusal("ERR offset is out of range")
	case len(value) == 0: // which neither makes the key nor pads it
		c.queue(key, dht.Op{Kind: dht.OpStat}, answerLength)
	case offset > int64(dht.MaxValueSize-len(value)):
		return errLongString
	default:
		c.queue(key, dht.Op{Kind: dht.OpSetRange, N: offset, Value: value}, answerLength)
	}
	return nil
}
