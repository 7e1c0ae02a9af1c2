package resp

import (
	"errors"
	"os"
	"time"

	"github.com/ringlet-dht/ringlet/internal/fair"
)

const (
	errStalled  protocolError = "timed out waiting for the rest of a command"
	errStranger protocolError = "timed out waiting for authentication"
)

// input is what a client has sent. Its buffer grows with the bytes that arrive, never with the lengths
// that they claim, and shrinks when the client is quiet.
type input struct {
	buffer
	start    int  // of what is unread
	lastRead int  // how many bytes came last time
	ready    bool // the unread bytes have not been parsed yet

	since    time.Time // when the client last made headway with a command; zero between commands
	received int       // since then

	skipping bool
	owed     refusal // the reply to the command that is being skipped, until it is sent
}

func (in *input) unread() []byte { return in.bytes[in.start:] }

// consume passes over a whole command.
func (in *input) consume(n int) {
	in.start += n
	in.since, in.received = time.Time{}, 0
}

// fill adds to the input, and moves it: no argument may be in use.
func (c *conn) fill() (err error) {
	in := &c.in
	if in.ready {
		in.ready = false
		return nil
	}
	if err := c.fitInput(); err != nil {
		return err
	}
	for {
		free := in.bytes[len(in.bytes):cap(in.bytes)]
		if in.lastRead, err = c.backlog.read(free); in.lastRead == 0 && err == nil {
			in.lastRead, err = c.read(free)
		}
		if in.lastRead > 0 {
			in.bytes = in.bytes[:len(in.bytes)+in.lastRead]
			if in.received += in.lastRead; in.received >= readStep {
				in.since, in.received = time.Time{}, 0
			}
			return nil // an error will come again
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if err := c.payRefusal(); err != nil {
			return err
		}
		if len(in.bytes) < idleBuffer {
			in.tryResize(idleBuffer)
		}
	}
}

// fitInput drops what has been read, and makes room for more.
func (c *conn) fitInput() error {
	in := &c.in
	size, filled := cap(in.bytes), in.room() == 0
	if in.start > 0 {
		in.bytes, in.start = in.bytes[:copy(in.bytes, in.unread())], 0
	}
	switch held := len(in.bytes); {
	case held == size && size >= pooledBuffer:
		// Having sent this much, a client is lent the rest at once. If all borrowed in steps,
		// each could be left waiting for the others.
		return in.resize(min(max(2*size, c.parser.need+maxHeader), c.parser.limit+maxHeader))
	case held == size:
		return in.resize(2 * size)
	case size > busyBuffer && c.parser.need <= size/4 && held <= size/4:
		in.tryResize(max(2*held, allowance))
	case filled && size < busyBuffer && c.session.authenticated:
		in.tryResize(2 * size)
	case size > allowance && held == 0 && in.lastRead < size/8:
		in.tryResize(size / 2)
	}
	return nil
}

// read waits for bytes from the client. It returns os.ErrDeadlineExceeded when there is a pause in
// which to tidy up, and another error when the connection must end.
func (c *conn) read(into []byte) (int, error) {
	in, now := &c.in, time.Now()
	var deadline time.Time
	var late error
	if !c.session.authenticated {
		deadline, late = c.session.began.Add(c.server.cfg.Timeout), errStranger
	} else if len(in.bytes) > 0 || in.skipping {
		if in.since.IsZero() {
			in.since = now
		}
		deadline, late = in.since.Add(c.server.cfg.Timeout), errStalled
	}
	if late != nil && !now.Before(deadline) {
		return 0, late
	}
	untidy := in.owed != "" || cap(in.bytes) > idleBuffer && len(in.bytes) < idleBuffer
	if pause := now.Add(idleAfter); untidy && (late == nil || pause.Before(deadline)) {
		deadline = pause
	}
	_ = c.socket.SetReadDeadline(deadline) // on failure, so does the read
	// Only now, or this deadline could replace the one by which Close interrupts.
	if c.server.closing.Load() {
		return 0, errQuit
	}
	return fair.Read(c.socket, into)
}

// interruptRead makes a read that is under way return. Any goroutine may call it.
func (c *conn) interruptRead() {
	_ = c.socket.SetReadDeadline(time.Unix(1, 0)) // on failure it is closed, which does the same
}
