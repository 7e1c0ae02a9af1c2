package proxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// loopHeader lists the proxies that a request has been through (RFC 8586). Via would do, but makes
// some servers stop compressing.
const loopHeader = "Cdn-Loop"

// lingerTimeout is how long the rest of a body is awaited once its request has been answered.
const lingerTimeout = time.Second

func (p *Server) serve(w http.ResponseWriter, r *http.Request) {
	c := &client{ResponseWriter: w, control: *http.NewResponseController(w), life: r.Context()}
	defer func() {
		if c.unwatch != nil {
			c.unwatch()
			p.release()
		} else {
			c.finish()
		}
	}()
	if r.ContentLength != 0 {
		// Otherwise the server would discard some of the body once a backend began to answer.
		_ = c.control.EnableFullDuplex()
		c.body = &upload{source: r.Body, control: &c.control}
		r = r.WithContext(r.Context()) // the server needs its own Body back
		r.Body = c.body
	}
	switch {
	case visitOf(r).excess:
		c.Header().Set("Connection", "close")
		refuse(c, http.StatusServiceUnavailable, fmt.Sprintf("the proxy is at its limit of %d connections", p.cfg.MaxConnections))
	case r.Method == http.MethodConnect:
		c.Header().Set("Connection", "close") // what follows is not HTTP
		refuse(c, http.StatusNotImplemented, "this is a reverse proxy, which does not take CONNECT")
	case r.URL.Opaque != "" || r.URL.Path != "" && r.URL.Path[0] != '/':
		refuse(c, http.StatusBadRequest, "the request's path must start with /")
	case slices.ContainsFunc(r.Header[loopHeader], func(v string) bool { return strings.Contains(v, p.name) }):
		refuse(c, http.StatusLoopDetected, "the request has come back to this proxy: a backend must not be a proxy of its own ring")
	default:
		p.reverse.ServeHTTP(c, r)
	}
}

// fail answers a request that no backend did. The cause names servers, so it goes only to the log.
func (p *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	switch c := w.(*client); {
	case c.unwatch != nil: // no longer HTTP
	case c.body != nil && c.body.failed.Load():
		refuse(w, http.StatusBadRequest, "the request's body was malformed, cut short or too slow")
	case r.Context().Err() != nil:
		panic(http.ErrAbortHandler) // the client has gone, or is being cut off
	case errors.Is(err, errNoBackend), errors.Is(err, errNoneHealthy):
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusServiceUnavailable, err.Error())
	default:
		p.trouble.Warn().Err(err).Msg("a request got no answer from a backend")
		if timedOut(err) {
			refuse(w, http.StatusGatewayTimeout, "the backend did not answer in time")
		} else {
			refuse(w, http.StatusBadGateway, "the backend gave no usable answer")
		}
	}
}

func refuse(w http.ResponseWriter, status int, reason string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(reason)+1))
	w.WriteHeader(status)
	fmt.Fprintln(w, reason)
}

// A client is the near side of one request. It holds each step to stallTimeout, where the server's
// own timeouts would limit the whole, and so end long streams. Setting a deadline fails only on a
// closed connection, which the next step reports.
type client struct {
	http.ResponseWriter
	control  http.ResponseController
	life     context.Context
	extended time.Time
	body     *upload     // nil without one
	unwatch  func() bool // set once the connection is hijacked
}

func (c *client) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *client) WriteHeader(status int) {
	if header := c.Header(); status >= http.StatusOK {
		if _, typed := header["Content-Type"]; !typed {
			header["Content-Type"] = nil // or the server would guess one
		}
		if c.body != nil && !c.body.complete.Load() {
			header.Set("Connection", "close") // the rest must not be taken for another request
		}
	}
	c.extend()
	c.ResponseWriter.WriteHeader(status)
}

// Write holds nothing back, even of a body of known length. A short response still takes one packet.
func (c *client) Write(data []byte) (int, error) {
	c.extend()
	n, err := c.ResponseWriter.Write(data)
	if err == nil {
		err = c.control.Flush()
	}
	return n, err
}

// Hijack hands the connection over for a WebSocket. The server forgets it then, so it is closed
// from here when the proxy stops.
func (c *client) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := c.control.Hijack()
	if err == nil {
		c.unwatch = context.AfterFunc(c.life, func() { _ = conn.Close() })
	}
	return conn, buffered, err
}

// extend renews the deadline for writing, but not twice in a second, which spares most responses
// all but one call.
func (c *client) extend() {
	if c.extended.IsZero() || time.Since(c.extended) >= time.Second {
		c.extended = time.Now()
		_ = c.control.SetWriteDeadline(c.extended.Add(stallTimeout))
	}
}

// finish limits what the server does after the handler: read the rest of the body, and write the
// end of the response.
func (c *client) finish() {
	if c.body != nil && !c.body.complete.Load() {
		_ = c.control.SetReadDeadline(time.Now().Add(lingerTimeout))
		_ = c.body.source.Close()
	}
	c.extend()
}

// An upload is a request's body. The transport reads it on a goroutine of its own.
type upload struct {
	source   io.ReadCloser
	control  *http.ResponseController
	complete atomic.Bool
	failed   atomic.Bool
}

func (u *upload) Read(data []byte) (int, error) {
	if u.complete.Load() {
		return 0, io.EOF // a deadline would now cancel the request, however busy its response
	}
	_ = u.control.SetReadDeadline(time.Now().Add(stallTimeout))
	n, err := u.source.Read(data)
	if err == io.EOF {
		u.complete.Store(true)
	} else if err != nil {
		u.failed.Store(true)
	}
	return n, err
}

func (u *upload) Close() error { return nil }
