package resp

import (
	"errors"
	"os"
	"time"
)

const (
	// stallAfter is how long a write may block before the connection reads ahead.
	stallAfter = 5 * time.Millisecond
	chunkSize  = 16 << 10

	errBacklog protocolError = "too many commands were sent before reading replies; the rest were not executed"
)

// A backlog is input that was read ahead while the client was not reading replies. Many clients send a
// whole pipeline before they read, so without it each side would wait for the other. Holding commands
// instead of replies means that memory follows what the client has sent.
type backlog struct {
	chunks     []chunk
	overflowed bool // input after the chunks was discarded

	timer      *time.Timer // starts readAhead
	stop, done chan struct{}
}

type chunk struct {
	bytes []byte
	loan  loan
}

// send writes to the client, reading ahead if that blocks.
func (c *conn) send(p []byte) error {
	b := &c.backlog
	for len(p) > 0 {
		c.extendWrite()
		if b.timer == nil {
			b.stop, b.done = make(chan struct{}), make(chan struct{})
			b.timer = time.AfterFunc(stallAfter, c.readAhead)
		} else {
			b.timer.Reset(stallAfter)
		}
		n, err := c.socket.Write(p[:min(len(p), writeStep)])
		if !b.timer.Stop() {
			close(b.stop)
			c.interruptRead()
			<-b.done
			b.stop = make(chan struct{})
		}
		if err != nil {
			return err
		}
		p = p[n:]
	}
	return nil
}

func (c *conn) extendWrite() {
	_ = c.socket.SetWriteDeadline(time.Now().Add(c.server.cfg.Timeout)) // on failure, so does the write
}

// readAhead has a goroutine of its own, and owns the backlog until send stops it.
func (c *conn) readAhead() {
	b := &c.backlog
	defer func() { b.done <- struct{}{} }()
	if !c.session.authenticated {
		return
	}
	var waste []byte
	for starved := time.Duration(0); ; {
		_ = c.socket.SetReadDeadline(time.Time{}) // on failure, so does the read
		// Only now, or that could undo the deadline by which send interrupts.
		select {
		case <-b.stop:
			return
		default:
		}
		var n int
		var err error
		switch {
		case !b.overflowed && c.extendBacklog():
			starved = 0
			last := &b.chunks[len(b.chunks)-1].bytes
			n, err = c.socket.Read((*last)[len(*last):cap(*last)])
			*last = (*last)[:len(*last)+n]
		case !b.overflowed && starved < min(patience, c.server.cfg.Timeout/2):
			// A client that reads as well, only slowly, is merely held back.
			select {
			case <-b.stop:
			case <-time.After(pollInterval):
				starved += pollInterval
			}
		default:
			// This one will read nothing, not even the error, until it has sent everything.
			if waste == nil {
				waste = make([]byte, allowance)
			}
			n, err = c.socket.Read(waste)
			b.overflowed = b.overflowed || n > 0
		}
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return // the next read meets it again
		}
	}
}

// extendBacklog sees to it that the last chunk has room. One connection gets half of the budget at most.
func (c *conn) extendBacklog() bool {
	b := &c.backlog
	n := len(b.chunks)
	if n > 0 && len(b.chunks[n-1].bytes) < cap(b.chunks[n-1].bytes) {
		return true
	}
	if int64(n)*chunkSize >= c.server.cfg.MaxBuffered/2 {
		return false
	}
	l, ok := loan{c.server.budget.large, chunkSize}.take()
	if ok {
		b.chunks = append(b.chunks, chunk{make([]byte, 0, chunkSize), l})
		c.extendWrite() // a client that is still sending has not stalled
	}
	return ok
}

// read moves bytes out of the backlog, if it has any.
func (b *backlog) read(into []byte) (total int, err error) {
	for len(b.chunks) > 0 && total < len(into) {
		first := &b.chunks[0]
		n := copy(into[total:], first.bytes)
		total += n
		if first.bytes = first.bytes[n:]; len(first.bytes) == 0 {
			first.loan.repay()
			*first = chunk{}
			if b.chunks = b.chunks[1:]; len(b.chunks) == 0 {
				b.chunks = nil
			}
		}
	}
	if total == 0 && b.overflowed {
		return 0, errBacklog
	}
	return total, nil
}

func (b *backlog) release() {
	for i := range b.chunks {
		b.chunks[i].loan.repay()
	}
	b.chunks = nil
}
