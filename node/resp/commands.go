package resp

import (
	"fmt"
	"strings"

	"github.com/ringlet-dht/ringlet/dht"
)

// A handler carries out a command, given the arguments after its name. It queues operations, writes a
// reply, or returns a refusal as the reply. Any other error ends the connection.
type handler func(c *conn, a args) error

// A command is a row of the table of commands.
type command struct {
	name string
	// arity counts the name as well, as in Valkey. If negative, it is minus the least count.
	arity int
	flags flags
	run   handler
}

type flags uint8

const (
	reads    flags = 1 << iota
	writes         // and may read
	oneKey         // the first argument is a key
	allKeys        // every argument is
	keyPairs       // every other argument is
	noAuth         // allowed before authentication
	control        // runs even inside MULTI
	refused        // known only in order to be refused by name
)

func commandTable() map[string]*command {
	const read, write = reads | oneKey, writes | oneKey
	table := map[string]*command{}
	for _, cmd := range append([]command{
		{"get", 2, read, simple(dht.OpGet, answerValue)},
		{"strlen", 2, read, simple(dht.OpStat, answerLength)},
		{"getrange", 4, read, (*conn).getRange},
		{"substr", 4, read, (*conn).getRange},
		{"type", 2, read, simple(dht.OpStat, answerType)},
		{"mget", -2, reads | allKeys, eachKey(dht.OpGet, answerValues)},
		{"exists", -2, reads | allKeys, eachKey(dht.OpStat, answerExisting)},
		{"touch", -2, reads | allKeys, eachKey(dht.OpStat, answerExisting)},

		{"set", -3, write, (*conn).set},
		{"setnx", 3, write, (*conn).setNX},
		{"setex", 4, write, setFor("setex", seconds)},
		{"psetex", 4, write, setFor("psetex", milliseconds)},
		{"getset", 3, write, (*conn).getSet},
		{"getdel", 2, write, (*conn).getDel},
		{"getex", -2, write, (*conn).getEx},
		{"delifeq", 3, write, (*conn).delIfEq},
		{"append", 3, write, withValue(dht.OpAppend, answerLength)},
		{"setrange", 4, write, (*conn).setRange},
		{"incr", 2, write, add(1)},
		{"decr", 2, write, add(-1)},
		{"incrby", 3, write, add(1)},
		{"decrby", 3, write, add(-1)},
		{"incrbyfloat", 3, write, withValue(dht.OpIncrFloat, answerFloat)},
		{"mset", -3, writes | keyPairs, eachKey(dht.OpPut, answerAllOK)},
		{"del", -2, writes | allKeys, eachKey(dht.OpDelete, answerDeleted)},
		{"unlink", -2, writes | allKeys, eachKey(dht.OpDelete, answerDeleted)},

		{"expire", -3, write, expire("expire", seconds)},
		{"pexpire", -3, write, expire("pexpire", milliseconds)},
		{"expireat", -3, write, expire("expireat", unixSeconds)},
		{"pexpireat", -3, write, expire("pexpireat", unixMilliseconds)},
		{"persist", 2, write, (*conn).persist},
		{"ttl", 2, read, simple(dht.OpStat, answerTTL)},
		{"pttl", 2, read, simple(dht.OpStat, answerPTTL)},
		{"expiretime", 2, read, simple(dht.OpStat, answerExpireTime)},
		{"pexpiretime", 2, read, simple(dht.OpStat, answerPExpireTime)},

		{"scan", -2, reads, (*conn).scan},
		{"keys", 2, reads, (*conn).keys},
		{"dbsize", 1, reads, (*conn).dbSize},
		{"flushall", -1, writes, (*conn).flushAll},
		{"flushdb", -1, writes, (*conn).flushAll},

		{"hello", -1, noAuth, (*conn).hello},
		{"auth", -2, noAuth, (*conn).auth},
		{"quit", -1, noAuth | control, (*conn).quit},
		{"reset", 1, noAuth | control, (*conn).reset},
		{"ping", -1, 0, (*conn).ping},
		{"echo", 2, 0, (*conn).ping},
		{"select", 2, 0, (*conn).selectDB},
		{"client", -2, 0, (*conn).client},
		{"command", -1, 0, (*conn).command},
		{"config", -2, 0, (*conn).config},
		{"info", -1, 0, (*conn).info},
		{"time", 1, 0, (*conn).time},
		{"readonly", 1, 0, (*conn).agree},
		{"readwrite", 1, 0, (*conn).agree},
		{"unwatch", 1, 0, (*conn).agree},
	}, refusedCommands()...) {
		table[cmd.name] = &cmd
	}
	return table
}

// dispatch runs a command, after the checks that Valkey makes, in its order.
func (c *conn) dispatch(a args) error {
	var w word
	name := a.next()
	lower := w.fold(name)
	cmd := c.server.commands[string(lower)]
	uncached := c.session.uncached
	c.session.uncached = false
	switch {
	case cmd == nil && (string(lower) == "post" || string(lower) == "host:"):
		return errHTTP
	case !c.session.authenticated && (cmd == nil || cmd.flags&noAuth == 0):
		return errNoAuth
	case cmd == nil:
		return unknownCommand(name, a)
	case !fits(cmd.arity, 1+a.left):
		return wrongArity(cmd.name)
	case cmd.name == "multi" && uncached:
		c.session.skipped = errCaching
		return errCaching
	case cmd.flags&control != 0:
	case c.session.skipped != "":
		return c.session.skipped
	case uncached:
		return errCaching
	case len(a.encoded) > dht.MaxKeySize && cmd.hasLongKey(a):
		return errLongKey // before a command with several keys has written any
	}
	return cmd.run(c, a)
}

func fits(arity, count int) bool { return count == arity || arity < 0 && count >= -arity }

// isKey reports whether the argument at an index, counted from after the name, is a key.
func (cmd *command) isKey(i int) bool {
	return cmd.flags&allKeys != 0 || cmd.flags&oneKey != 0 && i == 0 || cmd.flags&keyPairs != 0 && i%2 == 0
}

func (cmd *command) hasLongKey(a args) bool {
	for i := 0; a.left > 0; i++ {
		if len(a.next()) > dht.MaxKeySize && cmd.isKey(i) {
			return true
		}
	}
	return false
}

// maxQuoted is how much of a client's input an error repeats.
const maxQuoted = 128

// unknownCommand has Valkey's exact words, by which clients choose what to try instead.
func unknownCommand(name []byte, a args) refusal {
	var quoted []byte
	for a.left > 0 && len(quoted) < maxQuoted {
		quoted = fmt.Appendf(quoted, "'%s' ", excerpt(a.next(), maxQuoted-len(quoted)))
	}
	return refusef("ERR unknown command '%s', with args beginning with: %s", excerpt(name, maxQuoted), quoted)
}

func wrongArity(name string) refusal {
	return refusef("ERR wrong number of arguments for '%s' command", name)
}

func refusef(format string, a ...any) refusal { return refusal(fmt.Sprintf(format, a...)) }

// subcommand runs the one of choices that the next argument names. Their arities count from the parent.
func (c *conn) subcommand(parent string, a args, choices ...command) error {
	name := a.next()
	for _, sub := range choices {
		switch {
		case !is(name, sub.name):
		case !fits(sub.arity, 2+a.left):
			return wrongArity(parent + "|" + sub.name)
		case sub.run == nil:
			return unsupported(parent+" "+sub.name, whyAdmin)
		default:
			return sub.run(c, a)
		}
	}
	upper := strings.ToUpper(parent)
	if !is(name, "help") {
		return refusef("ERR unknown subcommand '%s'. Try %s HELP.", excerpt(name, maxQuoted), upper)
	}
	help := upper + " subcommands:"
	for _, sub := range choices {
		if sub.run != nil && sub.flags&refused == 0 {
			help += " " + strings.ToUpper(sub.name)
		}
	}
	c.reply().array(1)
	c.out.status(help)
	return nil
}
