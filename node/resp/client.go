package resp

import (
	"fmt"
	"time"
)

const errCaching refusal = "ERR client-side caching is not supported: Ringlet sends no invalidations. " +
	"Turn it off in the client (DisableCache in valkey-go)"

func (c *conn) client(a args) error {
	return c.subcommand("client", a,
		command{"id", 2, 0, (*conn).clientID},
		command{"info", 2, 0, (*conn).clientInfo},
		command{"getname", 2, 0, (*conn).clientGetName},
		command{"setname", 3, 0, (*conn).clientSetName},
		command{"setinfo", 4, 0, (*conn).clientSetInfo},
		command{"capa", -3, 0, (*conn).agree},
		command{"no-evict", 3, 0, (*conn).clientNoEvict},
		command{"tracking", -3, 0, (*conn).clientTracking},
		command{"caching", 3, 0, (*conn).clientCaching},
		command{name: "getredir", arity: 2},
		command{name: "import-source", arity: 3},
		command{name: "kill", arity: -3},
		command{name: "list", arity: -2},
		command{"no-touch", 3, refused, always(unsupported("client no-touch", "every read counts as a use"))},
		command{name: "pause", arity: -3},
		command{"reply", 3, refused, always(unsupported("client reply", "every command is answered"))},
		command{name: "trackinginfo", arity: 2},
		command{name: "unblock", arity: -3},
		command{name: "unpause", arity: 2},
	)
}

func (c *conn) clientID(args) error {
	c.reply().integer(c.id)
	return nil
}

func (c *conn) clientInfo(args) error {
	s := &c.session
	c.reply().verbatim(fmt.Sprintf(
		"id=%d addr=%s laddr=%s name=%s age=%d idle=0 flags=N db=0 sub=0 psub=0 ssub=0 multi=-1 "+
			"cmd=client|info user=default resp=%d lib-name=%s lib-ver=%s\n",
		c.id, c.socket.RemoteAddr(), c.socket.LocalAddr(), s.name, time.Since(c.opened)/time.Second,
		c.protocol(), s.library, s.version))
	return nil
}

func (c *conn) clientGetName(args) error {
	if c.session.name == "" {
		c.reply().null()
	} else {
		c.reply().text(c.session.name)
	}
	return nil
}

func (c *conn) clientSetName(a args) error { return c.setLabel(&c.session.name, "Client names", a) }

func (c *conn) clientSetInfo(a args) error {
	switch what := a.next(); {
	case is(what, "lib-name"):
		return c.setLabel(&c.session.library, string(what), a)
	case is(what, "lib-ver"):
		return c.setLabel(&c.session.version, string(what), a)
	default:
		return refusef("ERR Unrecognized option '%s'", excerpt(what, maxQuoted))
	}
}

func (c *conn) setLabel(field *string, what string, a args) error {
	text, err := label(what, a.next())
	if err != nil {
		return err
	}
	*field = text
	return c.agree(a)
}

// clientNoEvict has nothing to do, as no client is ever evicted.
func (c *conn) clientNoEvict(a args) error {
	if mode := a.next(); !is(mode, "on") && !is(mode, "off") {
		return errSyntax
	}
	return c.agree(a)
}

// clientTracking accepts only the mode in which a client caches nothing without asking first.
// valkey-go does not connect without it.
func (c *conn) clientTracking(a args) error {
	mode := a.next()
	on, optIn := is(mode, "on"), false
	if !on && !is(mode, "off") {
		return errSyntax
	}
	for on && a.left > 0 {
		if option := a.next(); is(option, "optin") {
			optIn = true
		} else if !is(option, "noloop") {
			return errCaching
		}
	}
	if on && !optIn {
		return errCaching
	}
	c.session.tracking = on
	return c.agree(a)
}

// clientCaching is refused, and so is the command that it announces: a client may cache that one's
// reply without looking at this one's.
func (c *conn) clientCaching(args) error {
	c.session.uncached = c.session.tracking
	return errCaching
}
