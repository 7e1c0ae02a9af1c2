package proxy_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/proxy"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func TestMain(m *testing.M) {
	// The proxy must ignore this. It is set here since net/http reads the environment only once.
	_ = os.Setenv("HTTP_PROXY", "http://other")
	goleak.VerifyTestMain(m)
}

// A site is a test's servers, by name. Nothing else can be dialled from it.
type site struct {
	t      *testing.T
	pipes  bool // in place of sockets, for testing/synctest
	client *http.Transport

	lock    sync.Mutex
	hosts   map[string]net.Listener
	dialled []string
}

func onSockets(t *testing.T) *site { return newSite(t, false) }
func onPipes(t *testing.T) *site   { return newSite(t, true) }

func newSite(t *testing.T, pipes bool) *site {
	s := &site{t: t, pipes: pipes, hosts: map[string]net.Listener{}}
	s.client = &http.Transport{DialContext: s.dial, DisableCompression: true}
	t.Cleanup(s.client.CloseIdleConnections)
	return s
}

func (s *site) listen(host string) net.Listener {
	var l net.Listener = &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	if !s.pipes {
		l = must(net.Listen("tcp", "127.0.0.1:0"))
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	s.hosts[host] = l
	return l
}

func (s *site) dial(ctx context.Context, _, addr string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(addr)
	s.lock.Lock()
	listener := s.hosts[host]
	s.dialled = append(s.dialled, host)
	s.lock.Unlock()
	switch l := listener.(type) {
	case *net.TCPListener:
		return new(net.Dialer).DialContext(ctx, "tcp", l.Addr().String())
	case *pipeListener:
		near, far := net.Pipe()
		select {
		case l.conns <- far:
			return near, nil
		case <-l.closed:
		}
	}
	return nil, errors.New("connection refused")
}

// unplug refuses new connections to a host.
func (s *site) unplug(host string) {
	s.lock.Lock()
	defer s.lock.Unlock()
	delete(s.hosts, host)
}

func (s *site) hasDialled(host string) bool {
	s.lock.Lock()
	defer s.lock.Unlock()
	return slices.Contains(s.dialled, host)
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { l.once.Do(func() { close(l.closed) }); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// backend starts a server that gives its name in the header Backend. Handler, if any, answers for
// every path but /, which is for health checks.
func (s *site) backend(name string, handler http.HandlerFunc) *http.Server {
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Backend", name)
		if handler != nil && r.URL.Path != "/" {
			handler(w, r)
		}
	})}
	s.serve(server, s.listen(name))
	return server
}

func (s *site) serve(server *http.Server, l net.Listener) {
	go func() { _ = server.Serve(l) }()
	s.t.Cleanup(func() { _ = server.Close() })
}

func (s *site) proxy(name string, source proxy.Source, cfg proxy.Config) *proxy.Server {
	cfg.Dial = s.dial
	p := must(proxy.New(s.listen(name), cfg))
	p.OpenOn(source)
	s.t.Cleanup(func() {
		if err := p.Close(s.t.Context()); err != nil && !errors.Is(err, context.Canceled) { // it has ended by now
			s.t.Error(err)
		}
	})
	return p
}

// single starts the proxy "proxy" in front of the one backend "a".
func (s *site) single(handler http.HandlerFunc) *proxy.Server {
	s.backend("a", handler)
	p := s.proxy("proxy", inOrder("http://a"), proxy.Config{})
	awaitHealth(s.t, s.client, "proxy")
	return p
}

// awaitHealth waits until a proxy has a backend, since a busy machine may fail a first check.
func awaitHealth(t *testing.T, client http.RoundTripper, host string) {
	t.Helper()
	r := must(http.NewRequest("GET", "http://"+host, nil))
	for end := time.Now().Add(time.Minute); readAnswer(must(client.RoundTrip(r))).status == http.StatusServiceUnavailable; {
		if time.Sleep(10 * time.Millisecond); time.Now().After(end) {
			t.Fatal("the proxy has no healthy backend")
		}
	}
}

type answer struct {
	status        int
	backend, body string
}

// do makes a request, with headers given as names and values in turn.
func (s *site) do(method, url string, body io.Reader, headers ...string) answer {
	s.t.Helper()
	r := must(http.NewRequestWithContext(s.t.Context(), method, url, body))
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Add(pair[0], pair[1])
	}
	response, err := s.client.RoundTrip(r)
	if err != nil {
		s.t.Fatalf("%s %s: %v", method, url, err)
	}
	return readAnswer(response)
}

func readAnswer(r *http.Response) answer {
	defer func() { _ = r.Body.Close() }()
	return answer{r.StatusCode, r.Header.Get("Backend"), string(must(io.ReadAll(r.Body)))}
}

// routes returns the backend that a proxy gives each of so many users.
func (s *site) routes(proxyName string, users int) []string {
	s.t.Helper()
	routes := make([]string, users)
	for i := range routes {
		got := s.do("GET", "http://"+proxyName+"/page", nil, proxy.KeyHeader, user(i))
		if got.status != http.StatusOK {
			s.t.Fatalf("%s at %s: %v", user(i), proxyName, got)
		}
		routes[i] = got.backend
	}
	return routes
}

func user(i int) string { return fmt.Sprint("user-", i) }

// A rawConn is a client of "proxy" that writes its own requests.
type rawConn struct {
	net.Conn
	in *bufio.Reader
}

func (s *site) raw(text string) rawConn {
	conn := must(s.dial(s.t.Context(), "tcp", "proxy:80"))
	s.t.Cleanup(func() { _ = conn.Close() })
	c := rawConn{conn, bufio.NewReader(conn)}
	c.send(text)
	return c
}

func (c rawConn) send(text string) {
	must(io.WriteString(c, strings.ReplaceAll(text, "\n", "\r\n")))
}
func (c rawConn) response() *http.Response { return must(http.ReadResponse(c.in, nil)) }
func (c rawConn) answer() answer           { return readAnswer(c.response()) }

// A fakeRing is a ring that a test describes.
type fakeRing struct {
	lock    sync.Mutex
	ring    dht.Ring
	err     error
	surveys int
}

// inOrder returns a ring in which the first backend owns every key, and the others follow it.
func inOrder(backends ...string) *fakeRing {
	f := &fakeRing{ring: dht.Ring{Settled: true}}
	for i, backend := range backends {
		peer := wire.Peer{ID: wire.NodeID(i + 1), Addr: fmt.Sprintf("192.0.2.%d:7400", i+1)}
		f.ring.Nodes = append(f.ring.Nodes, dht.Node{Peer: peer, Backend: backend, Positions: []ring.Point{ring.Point(i)}})
	}
	return f
}

func (f *fakeRing) Status(context.Context) (status dht.Status, _ error) {
	status.Addr = "192.0.2.200:7400"
	return status, nil
}

func (f *fakeRing) Ring(context.Context) (dht.Ring, error) {
	f.lock.Lock()
	defer f.lock.Unlock()
	f.surveys++
	return f.ring, f.err
}

func (f *fakeRing) change(do func()) {
	f.lock.Lock()
	defer f.lock.Unlock()
	do()
}

// promptly is how soon a proxy must follow a change. Tests sleep only under testing/synctest.
const promptly = 5 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
