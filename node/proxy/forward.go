package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"github.com/ringlet-dht/ringlet/dht/ring"
)

// Limits on retries.
const (
	maxTries = 5 // backends for one request
	// maxDeliveries is lower, since the request itself may be what brings a backend down.
	maxDeliveries = 2
	// maxSends is how many connections to one backend a request may use. After a kept connection
	// breaks, http.Transport would by itself try each of the others.
	maxSends  = 3
	maxReplay = 64 << 10 // of a body that is kept to be sent again
)

var (
	errNoBackend   = errors.New("no node of the ring offers a backend")
	errNoneHealthy = errors.New("no backend passes its health check")
	errBroken      = fmt.Errorf("%d connections in a row broke before an answer", maxSends)
)

// rewrite prepares a request for any backend. It keeps the client's Host.
func (p *Server) rewrite(r *httputil.ProxyRequest) {
	header := r.Out.Header
	for name := range header {
		if namesOrigin(name) {
			delete(header, name)
		}
	}
	r.SetXForwarded()
	header[loopHeader] = append(slices.Clip(r.In.Header[loopHeader]), p.name)
	// Through a tunnel of HTTP/2 a client could send requests with any headers.
	if upgrade := header["Upgrade"]; len(upgrade) > 0 && strings.Contains(strings.ToLower(upgrade[0]), "h2") {
		delete(header, "Upgrade")
		delete(header, "Connection")
	}
	r.Out.URL.RawQuery = r.In.URL.RawQuery // with what Go cannot parse, such as semicolons
	r.Out.URL.User = nil
	keepEscapes(r.Out.URL)
}

// keepEscapes encodes the bytes that a path may not have bare, such as "|". Given one of those,
// net/url would encode the decoded path afresh, in which %2F has become a slash.
func keepEscapes(u *url.URL) {
	if u.RawPath == "" {
		return
	}
	parts := strings.Split(u.RawPath, "%")
	for i, part := range parts {
		parts[i] = (&url.URL{Path: part, RawPath: part}).EscapedPath()
	}
	u.RawPath = strings.Join(parts, "%")
}

// namesOrigin reports whether a header is one by which backends learn who asked, and how. CGI and
// its heirs read an underscore as a hyphen.
func namesOrigin(name string) bool {
	if !strings.HasPrefix(name, "X") { // ReverseProxy has removed Forwarded
		return false
	}
	name = strings.ReplaceAll(name, "_", "-")
	const prefix = "X-Forwarded-"
	return strings.EqualFold(name[:min(len(name), len(prefix))], prefix) || strings.EqualFold(name, "X-Real-Ip")
}

// router is the http.RoundTripper that chooses the backend.
type router Server

// RoundTrip changes r, which is ReverseProxy's own copy.
func (p *router) RoundTrip(r *http.Request) (*http.Response, error) {
	table := p.backends.table.Load()
	if err := table.usable(); err != nil {
		return nil, err
	}
	if err := keepBody(r); err != nil {
		return nil, err
	}
	// Without a connection nothing can have been sent. The trace is this request's own, and adding
	// a second would cost more than all the rest of the routing.
	trace := httptrace.ContextClientTrace(r.Context())
	if trace == nil {
		trace = &httptrace.ClientTrace{}
		r = r.WithContext(httptrace.WithClientTrace(r.Context(), trace))
	}
	visit := visitOf(r)
	trace.GotConn = visit.countSend

	point := ring.HashString(p.cfg.key(r))
	target := table.owner(point)
	for tries, deliveries := 1, 0; ; tries++ {
		r.URL.Scheme, r.URL.Host, visit.sends = target.Scheme, target.Host, 0
		response, err := p.transport.RoundTrip(r)
		if err == nil {
			return response, nil
		}
		connected := visit.sends > 0
		if connected {
			deliveries++
		}
		err = fmt.Errorf("%s: %w", target, err)
		owners := table.owners(point, tries+1)
		spent := tries == maxTries || deliveries == maxDeliveries || len(owners) == tries
		if spent || r.Context().Err() != nil || connected && !repeatable(r, err) {
			return nil, err
		}
		p.trouble.Debug().Err(err).Msg("trying the next backend")
		target = owners[tries]
		r = r.Clone(r.Context()) // the transport may not have let go of the last
		if r.GetBody != nil {
			r.Body, _ = r.GetBody()
		}
	}
}

// limitSends is the transport's Proxy function, since that is asked before each of its own tries.
func limitSends(r *http.Request) (*url.URL, error) {
	if visit := visitOf(r); visit != nil && visit.sends == maxSends {
		return nil, errBroken
	}
	return nil, nil
}

// repeatable reports whether a request that a backend may have received can be sent to another.
// After a timeout the first may still be at work on it.
func repeatable(r *http.Request, err error) bool {
	return idempotent(r.Method) && (r.Body == nil || r.GetBody != nil) && !timedOut(err)
}

func timedOut(err error) bool {
	cause, ok := errors.AsType[net.Error](err)
	return ok && cause.Timeout()
}

func idempotent(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}

// keepBody makes a request's body outlast a try. A small one of an idempotent request is read into
// memory. Any other is streamed, and is whole after a try only if that never connected.
func keepBody(r *http.Request) error {
	if r.Body == nil {
		return nil
	}
	if !idempotent(r.Method) || r.ContentLength < 0 || r.ContentLength > maxReplay || r.Header["Expect"] != nil {
		r.Body = io.NopCloser(r.Body)
		return nil
	}
	body := bytes.NewBuffer(make([]byte, 0, r.ContentLength+bytes.MinRead))
	_, err := body.ReadFrom(r.Body)
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body.Bytes())), nil }
	r.Body, _ = r.GetBody()
	return err
}
