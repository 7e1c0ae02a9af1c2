package httpapi_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/httpapi"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// virtual runs a test beside the others, on a clock of its own.
func virtual(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits for a condition.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// pipes is a listener in memory, which unlike a socket lets a test's own clock run.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case c := <-p.conns:
		return c, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (*pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.conns <- far:
		return near, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// A door is a test's way to one server.
type door struct {
	t      *testing.T
	base   string
	client *http.Client
	server *httpapi.Server // nil if a node owns it
	pipes  *pipes
}

// connect returns a door to a server that is listening at base.
func connect(t *testing.T, base string, transport *http.Transport) *door {
	t.Cleanup(transport.CloseIdleConnections)
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &door{t: t, base: base, client: &http.Client{Transport: transport, CheckRedirect: noRedirects}}
}

// listen starts a server in memory that has no ring yet.
func listen(t *testing.T, cfg httpapi.Config, limits httpapi.Limits) *door {
	p := &pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
	d := connect(t, "http://127.0.0.1:7600", &http.Transport{DialContext: p.dial})
	d.pipes, d.server = p, httpapi.NewWithin(p, cfg, limits)
	t.Cleanup(func() { _ = d.server.Close(t.Context()) }) // that has ended, so whatever is left is cut off
	return d
}

// openOn returns a door in memory to a node.
func openOn(t *testing.T, n *node.Node, limits httpapi.Limits) *door {
	d := listen(t, httpapi.Config{Ready: n.Ready}, limits)
	d.server.Open(n.Client())
	return d
}

// open returns a door in memory to a ring of one node.
func open(t *testing.T, limits httpapi.Limits) *door {
	return openOn(t, nodetest.Start(t, 1).Node(0), limits)
}

// request takes headers as "Name: value".
func (d *door) request(method, path string, body io.Reader, headers ...string) *http.Request {
	d.t.Helper()
	req, err := http.NewRequestWithContext(d.t.Context(), method, d.base+path, body)
	must(d.t, err)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			req.Host = value
		} else {
			req.Header.Add(name, value)
		}
	}
	return req
}

type answer struct {
	t      *testing.T
	asked  string
	status int
	header http.Header
	body   string
}

func (d *door) do(method, path, body string, headers ...string) answer {
	d.t.Helper()
	return d.send(d.request(method, path, strings.NewReader(body), headers...))
}

func (d *door) get(path string, headers ...string) answer {
	d.t.Helper()
	return d.do("GET", path, "", headers...)
}

func (d *door) send(req *http.Request) answer {
	d.t.Helper()
	resp, err := d.client.Do(req)
	must(d.t, err)
	return read(d.t, fmt.Sprintf("%s %.80s %.80v", req.Method, req.URL, req.Header), resp)
}

func read(t *testing.T, asked string, resp *http.Response) answer {
	t.Helper()
	body, err := io.ReadAll(resp.Body)
	must(t, err)
	must(t, resp.Body.Close())
	return answer{t, asked, resp.StatusCode, resp.Header, string(body)}
}

// want checks the status, and that the body has some words.
func (a answer) want(status int, words ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("%s: got %d %.200q, want %d", a.asked, a.status, a.body, status)
	}
	for _, word := range words {
		if !strings.Contains(a.body, word) {
			a.t.Fatalf("%s: %.300q does not mention %q", a.asked, a.body, word)
		}
	}
	return a
}

func (a answer) wantBody(body string) answer {
	a.t.Helper()
	if a.want(200); a.body != body {
		a.t.Fatalf("%s: got %.80q, want %.80q", a.asked, a.body, body)
	}
	return a
}

func (a answer) wantHeader(name, value string) answer {
	a.t.Helper()
	if got := a.header.Get(name); got != value {
		a.t.Fatalf("%s: %s is %q, want %q", a.asked, name, got, value)
	}
	return a
}

func (a answer) etag() string { return a.header.Get("ETag") }

func decode[T any](a answer) (value T) {
	a.t.Helper()
	must(a.t, json.Unmarshal([]byte(a.want(200).wantHeader("Content-Type", "application/json").body), &value))
	return value
}

// metric returns the value of a series, named as /metrics prints it.
func (d *door) metric(series string) float64 {
	d.t.Helper()
	_, rest, _ := strings.Cut(d.get("/metrics").want(200, "\n"+series+" ").body, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	must(d.t, err)
	return value
}

// A wire is a connection on which a test writes HTTP by hand.
type wire struct {
	t *testing.T
	net.Conn
	in *bufio.Reader
}

// dial connects and sends text, and returns when the server has done what it can with that.
func (d *door) dial(text string) *wire {
	d.t.Helper()
	synctest.Wait() // for earlier requests to give back what they held
	c, err := d.pipes.dial(d.t.Context(), "", "")
	must(d.t, err)
	d.t.Cleanup(func() { _ = c.Close() })
	w := &wire{d.t, c, bufio.NewReader(c)}
	w.write(text)
	return w
}

func (w *wire) write(text string) {
	if text != "" {
		go func() { _, _ = io.WriteString(w, text) }() // the server may refuse before it has read all
	}
	synctest.Wait()
}

func (w *wire) answer() answer {
	w.t.Helper()
	resp, err := http.ReadResponse(w.in, nil)
	must(w.t, err)
	return read(w.t, "a request by hand", resp)
}

// rest returns all that arrives until the server hangs up.
func (w *wire) rest() string {
	w.t.Helper()
	must(w.t, w.SetReadDeadline(time.Now().Add(5*time.Minute)))
	rest, err := io.ReadAll(w.in)
	must(w.t, err)
	return string(rest)
}

func head(method, path string, headers ...string) string {
	return strings.Join(append([]string{method + " " + path + " HTTP/1.1", "Host: localhost"}, headers...), "\r\n") + "\r\n\r\n"
}
