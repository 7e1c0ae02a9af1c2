package resp

import (
	"crypto/sha256"
	"crypto/subtle"
	"math"
	"time"
)

// redisVersion is what libraries are told, to choose commands by. Valkey tells them the same.
const redisVersion = "7.2.4"

const (
	errNoAuth    refusal = "NOAUTH Authentication required."
	errWrongPass refusal = "WRONGPASS invalid username-password pair or user is disabled."
)

// A session is what a client has said about itself and its connection.
type session struct {
	began         time.Time // from when the client has Config.Timeout to authenticate
	authenticated bool
	name          string
	library       string
	version       string // of the library

	tracking bool    // CLIENT TRACKING ON OPTIN was accepted
	uncached bool    // the client would cache the next reply, so that command is refused
	skipped  refusal // the reply to each command, after a refused MULTI
}

func (c *conn) resetSession() {
	began := c.session.began
	if began.IsZero() || c.session.authenticated { // a stranger gets no more time by RESET
		began = time.Now()
	}
	c.session = session{began: began, authenticated: c.server.cfg.Password == ""}
	c.out.resp3 = false
}

func (c *conn) login(user, password []byte) error {
	digest := sha256.Sum256(password)
	right := subtle.ConstantTimeCompare(digest[:], c.server.password[:]) == 1
	if string(user) != "default" || !right && c.server.cfg.Password != "" {
		c.server.log.Warn().Stringer("from", c.socket.RemoteAddr()).
			Msg("a Redis client failed to authenticate; it needs the user default, and the key from `dhtnode secret --client`")
		return errWrongPass
	}
	c.session.authenticated = true
	return nil
}

func (c *conn) auth(a args) error {
	user := []byte("default")
	switch {
	case a.left > 2:
		return errSyntax
	case a.left == 2:
		user = a.next()
	case c.server.cfg.Password == "":
		return refusal("ERR AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
	}
	if err := c.login(user, a.next()); err != nil {
		return err
	}
	return c.agree(a)
}

func (c *conn) hello(a args) (err error) {
	version, name := c.protocol(), c.session.name
	if a.left > 0 {
		if version, err = a.nextInt(); err != nil {
			return refusal("ERR Protocol version is not an integer or out of range")
		}
		if version != 2 && version != 3 {
			return refusal("NOPROTO unsupported protocol version")
		}
	}
	var user, password []byte
	for a.left > 0 {
		switch option := a.next(); {
		case is(option, "auth") && a.left >= 2:
			user, password = a.next(), a.next()
		case is(option, "setname") && a.left >= 1:
			if name, err = label("Client names", a.next()); err != nil {
				return err
			}
		default:
			return refusef("ERR Syntax error in HELLO option '%s'", excerpt(option, maxQuoted))
		}
	}
	if user != nil {
		if err := c.login(user, password); err != nil {
			return err
		}
	}
	if !c.session.authenticated {
		return refusal("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
			"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and " +
			"select the RESP protocol version at the same time")
	}
	w := c.reply() // earlier commands are answered in the old protocol
	c.session.name, w.resp3 = name, version == 3
	w.pairs(7)
	w.texts("server", "ringlet", "version", redisVersion, "proto")
	w.integer(version)
	w.text("id")
	w.integer(c.id)
	w.texts("mode", "standalone", "role", "master", "modules")
	w.array(0)
	return nil
}

func (w *writer) texts(values ...string) {
	for _, value := range values {
		w.text(value)
	}
}

func (c *conn) protocol() int64 {
	if c.out.resp3 {
		return 3
	}
	return 2
}

// label checks a name that a client gives itself, which CLIENT INFO shows among other fields.
func label(what string, text []byte) (string, error) {
	if len(text) > maxName {
		return "", refusef("ERR %s cannot be longer than %d bytes.", what, maxName)
	}
	for _, b := range text {
		if b <= ' ' || b > '~' {
			return "", refusef("ERR %s cannot contain spaces, newlines or special characters.", what)
		}
	}
	return string(text), nil
}

// agree answers a command that needs nothing done.
func (c *conn) agree(args) error {
	c.reply().ok()
	return nil
}

func (c *conn) quit(args) error {
	c.reply().ok()
	return errQuit
}

func (c *conn) reset(args) error {
	c.reply().status("RESET")
	c.resetSession()
	return nil
}

// ping handles ECHO too.
func (c *conn) ping(a args) error {
	switch a.left {
	case 0:
		c.reply().status("PONG")
	case 1:
		c.reply().bulk(a.next())
	default:
		return wrongArity("ping")
	}
	return nil
}

func (c *conn) selectDB(a args) error {
	switch n, err := a.nextInt(); {
	case err != nil:
		return err
	case n < math.MinInt32 || n > math.MaxInt32:
		return refusef("ERR value is out of range, value must between %d and %d", math.MinInt32, math.MaxInt32)
	case n != 0:
		return refusal("ERR DB index is out of range")
	}
	return c.agree(a)
}
