package resp

import (
	"crypto/tls"
	"errors"
	"net"
	"time"
)

// errQuit ends a connection once its replies are written.
var errQuit = errors.New("quit")

// A conn is one client's connection. Only its own goroutine uses it, except where a method says so.
type conn struct {
	server *Server
	socket net.Conn
	id     int64
	opened time.Time

	session session
	in      input
	backlog backlog
	parser  parser
	batch   *batch // nil unless operations are queued
	tally   tally
	longest int // about the longest value that was read lately
	out     writer
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, opened: time.Now(), parser: parser{limit: s.maxMessage}}
	c.in.server, c.out.server, c.out.conn = s, s, c
	c.resetSession()
	return c
}

func (c *conn) serve() {
	defer func() {
		c.dropBatch()
		c.backlog.release()
		c.in.release()
		c.out.release()
	}()
	err := c.handshake()
	for err == nil {
		err = c.round()
	}
	switch reply, broken := errors.AsType[protocolError](err); {
	case err == errHTTP:
		c.server.log.Warn().Stringer("from", c.socket.RemoteAddr()).
			Msg("closed a connection that sent HTTP to the Redis port: a wrong address, or a web page's attack")
		c.cut()
		return
	case broken:
		c.reply().error(reply.Error())
	}
	if c.finish() != nil {
		c.cut()
		return
	}
	linger(c.socket)
	_ = c.socket.Close() // there is nobody to tell
}

// handshake is done first because the short deadlines of read would break it.
func (c *conn) handshake() error {
	secure, ok := c.socket.(*tls.Conn)
	if !ok {
		return nil
	}
	_ = secure.SetDeadline(c.opened.Add(c.server.cfg.Timeout)) // on failure, so does the handshake
	if c.server.closing.Load() {
		return errQuit
	}
	return secure.Handshake()
}

// round waits for input, and answers all the commands that are then whole.
func (c *conn) round() error {
	err := c.fill()
	if err == nil {
		err = c.dispatchAll()
	}
	if reason, ok := errors.AsType[refusal](err); ok {
		err = c.skip(reason)
	}
	if err != nil {
		return err
	}
	return c.finish()
}

func (c *conn) dispatchAll() error {
	var count int64
	defer func() { c.server.processed.Add(count) }()
	for c.out.err == nil {
		command, n, err := c.parser.parse(c.in.unread(), !c.session.authenticated)
		if n == 0 {
			return err
		}
		c.in.consume(n)
		if command.left == 0 {
			continue
		}
		count++
		err = c.dispatch(command)
		if reason, ok := errors.AsType[refusal](err); ok {
			c.reply().error(string(reason))
		} else if err != nil {
			return err
		}
	}
	return c.out.err
}

// reply returns the writer, after answering the queued operations, whose replies come first. So a
// command that writes its own reply is a barrier.
func (c *conn) reply() *writer {
	c.runBatch()
	return &c.out
}

// finish answers all that is queued, and gives back the memory that this took.
func (c *conn) finish() error {
	c.reply().flush()
	c.dropBatch()
	c.out.release()
	return c.out.err
}

// skip refuses the command that the parser is in, and discards the rest of it, so that the connection
// can go on. Clients expect no reply while they are sending, so it comes at the end, or in a pause.
func (c *conn) skip(reason refusal) error {
	left, size := c.parser.left, c.parser.at
	if left == 0 {
		return protocolError("no room for this inline request now")
	}
	if err := c.finish(); err != nil {
		return err
	}
	c.parser.restart()
	c.in.skipping, c.in.owed = true, reason
	c.session.uncached = false
	for {
		n := min(size, len(c.in.unread()))
		c.in.start += n
		if size -= n; size == 0 && left == 0 {
			break
		}
		if size == 0 {
			length, n, err := parseBulkHeader(c.in.unread())
			if err != nil {
				return err
			}
			if n > 0 {
				size, left = n+length+2, left-1
				continue
			}
		}
		if err := c.fill(); err != nil {
			return err
		}
	}
	c.in.skipping = false
	c.in.consume(0)
	c.in.ready = true
	return c.payRefusal()
}

// payRefusal sends the reply to the command that is being skipped, unless that is done.
func (c *conn) payRefusal() error {
	if c.in.owed != "" {
		c.out.error(string(c.in.owed))
		c.in.owed = ""
	}
	return c.finish()
}
