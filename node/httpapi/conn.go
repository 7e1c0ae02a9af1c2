package httpapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// lineCost is about how much memory net/http needs for a header line, beside its bytes.
const lineCost = 128

// A listener counts its connections, and hangs up on those that are past even the spare ones.
type listener struct {
	net.Listener
	server *Server
}

func (l listener) Accept() (net.Conn, error) {
	s := l.server
	for {
		accepted, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if s.connections.take(1) {
			spare := s.connections.used.Load() > s.limits.connections
			return &conn{Conn: accepted, server: s, spare: spare, head: share{of: &s.heads}}, nil
		}
		s.metrics.refusals.WithLabelValues(limitConnections).Inc()
		_ = accepted.Close() // it was never used
	}
}

// A conn adds two limits that net/http lacks: on the memory of all request heads together, and on
// how slowly an answer may be read, which unlike a limit on its whole time suits a watch too.
type conn struct {
	net.Conn
	server *Server
	spare  bool // past the limit, so it gets one answer
	// life ends with the connection, or when Close cuts it off. A request's own context also ends
	// when the client has only closed its sending side, and still waits for the answer.
	life context.Context
	end  context.CancelFunc

	// net/http orders these: its only read on another goroutine is made while a request is active.
	active bool  // the request's head has been read
	head   share // held until the request ends
	// used calls off the closing of a connection that has yet to bring a request.
	used func() bool
}

type connKey struct{}

func withConn(ctx context.Context, accepted net.Conn) context.Context {
	c := accepted.(*conn)
	c.life, c.end = context.WithCancel(ctx)
	return context.WithValue(ctx, connKey{}, c)
}

func connOf(r *http.Request) *conn { return r.Context().Value(connKey{}).(*conn) }

// enter follows the connection through its states.
func (c *conn) enter(state http.ConnState) {
	switch state {
	case http.StateNew:
		c.server.running.Add(1)
		// Clients open connections ahead of need, and Shutdown would wait 5 s for such a one.
		c.used = context.AfterFunc(c.server.serving, func() { _ = c.Close() })
	case http.StateActive:
		c.active = true
		c.used()
	case http.StateIdle:
		c.active = false
		c.head.release()
	default:
		c.used()
		c.end()
		c.head.release()
		c.server.connections.give(1)
		c.server.running.Done()
	}
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.active {
		return n, err
	}
	if err != nil {
		c.explainHandshake(err)
	}
	if !c.head.grow(n + lineCost*headLines(p[:n])) {
		const refusal = "unavailable: the memory for large request headers is in use; try again"
		c.server.metrics.refusals.WithLabelValues(limitHeads).Inc()
		answerRaw(c, http.StatusServiceUnavailable, refusal)
		return 0, errors.Join(io.EOF, c.Close())
	}
	return n, err
}

// headLines counts lines up to the blank one that ends a head, since a body may follow it.
func headLines(p []byte) int {
	if end := bytes.LastIndex(p, []byte("\r\n\r\n")); end >= 0 {
		p = p[:end]
	}
	return bytes.Count(p, []byte("\n"))
}

// explainHandshake does for a failed TLS handshake what net/http would, if it saw the tls.Conn.
func (c *conn) explainHandshake(err error) {
	secure, ok := c.Conn.(*tls.Conn)
	if !ok || secure.ConnectionState().HandshakeComplete {
		return
	}
	c.server.cfg.Log.Debug().Err(err).Stringer("from", c.RemoteAddr()).Msg("a TLS handshake failed on the HTTP port")
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok && record.Conn != nil {
		answerRaw(record.Conn, http.StatusBadRequest, "this port speaks TLS: use https://")
	}
}

// answerRaw is for a connection that is about to be closed, so a failure changes nothing.
func answerRaw(w io.Writer, status int, text string) {
	fmt.Fprintf(w, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s\n",
		status, http.StatusText(status), len(text)+1, text)
}

func (c *conn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if err = c.SetWriteDeadline(time.Now().Add(strideTimeout)); err == nil {
			var n int
			n, err = c.Conn.Write(p[written:min(written+stride, len(p))])
			written += n
		}
	}
	return written, err
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}
