package httpapi_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/httpapi"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

// startReal returns a ring whose nodes have their own doors, on loopback. Its lease is long enough
// for a busy machine.
func startReal(t testing.TB, nodes int, change func(*node.Config)) *nodetest.Ring {
	return nodetest.Start(t, nodes, nodetest.Configure(func(_ int, cfg *node.Config) {
		cfg.HTTP, cfg.Lease = "127.0.0.1:0", 10*time.Second
		change(cfg)
	}))
}

func TestBeforeTheNodeHasJoined(t *testing.T) {
	virtual(t, func(t *testing.T) {
		d := listen(t, httpapi.Config{}, httpapi.Limits{})
		d.get("/healthz").wantBody("ok\n")
		d.get("/").want(200)
		d.get("/metrics").want(200, "\nringlet_ready 0\n")
		for _, path := range []string{"/readyz", "/v1/keys/k", "/v1/keys", "/v1/watch/k", "/v1/ring", "/v1/lookup/k"} {
			d.get(path).want(503, "not joined")
		}
		d.server.Open(nodetest.Start(t, 1).Node(0).Client())
		d.get("/readyz").wantBody("ok\n")
		d.get("/v1/keys/k").want(404)
	})
}

func selfSigned(t *testing.T) (server, client *tls.Config) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, NextProtos: []string{"h2", "http/1.1"}},
		&tls.Config{RootCAs: roots}
}

func TestANodeWithTLSASecretAndPprof(t *testing.T) {
	t.Parallel()
	secret := dht.NewSecret()
	serverTLS, clientTLS := selfSigned(t)
	r := startReal(t, 1, func(cfg *node.Config) { cfg.Secret, cfg.TLS, cfg.Pprof = secret, serverTLS, true })
	addr, key := r.Node(0).Doors().HTTP, "Authorization: Bearer "+dht.ClientKey(secret)
	d := connect(t, "https://"+addr, &http.Transport{TLSClientConfig: clientTLS, ForceAttemptHTTP2: true})

	eventually(t, "the node to be ready", func() bool { return d.get("/readyz").status == 200 })
	value := strings.Repeat("v", 200_000)
	d.do("PUT", "/v1/keys/k", value, key).want(204)
	d.get("/v1/keys/k", key).wantBody(value)
	d.get("/v1/keys/k", "Authorization: Bearer "+string(secret)).want(401)
	connect(t, "http://"+addr, &http.Transport{}).get("/healthz").want(400, "https://")

	d.get("/debug/pprof/", key).want(200, "heap")
	d.get("/debug/pprof/goroutine?debug=1", key).want(200, "httpapi")
	d.get("/debug/pprof/profile?seconds=301", key).want(400, "300")
	for _, path := range []string{"/debug/pprof/heap", "/debug/pprof/profile?seconds=1"} {
		profile, err := gzip.NewReader(strings.NewReader(d.get(path, key).want(200).body))
		must(t, err)
		_, err = io.Copy(io.Discard, profile)
		must(t, err)
	}
	if _, pattern := http.DefaultServeMux.Handler(d.request("GET", "/debug/pprof/", nil)); pattern != "" {
		t.Error("importing the node put the profiles on the default mux")
	}

	w := d.watch("/v1/watch/other", key)
	w.next()
	r.Stop(0)
	if rest, _ := io.ReadAll(w.in); strings.Contains(string(rest), "data:") {
		t.Errorf("the watch ended with %q", rest)
	}
}

// A halfClosed connection ends its input after one read, as `nc -N` does.
type halfClosed struct {
	net.Conn
	read bool
}

func (c *halfClosed) Read(p []byte) (int, error) {
	if c.read {
		return 0, io.EOF
	}
	c.read = true
	return c.Conn.Read(p)
}

func TestAClientThatHasClosedItsSendingSideIsServed(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 2)
		r.Net().SetDelay(time.Millisecond) // so that the end of the input is seen first
		d := openOn(t, r.Node(r.Holders("k")[1]), httpapi.Limits{})
		ask := func(request string) answer {
			near, far := net.Pipe()
			d.pipes.conns <- &halfClosed{Conn: far}
			w := &wire{t, near, bufio.NewReader(near)}
			w.write(request)
			return w.answer()
		}
		ask(head("PUT", "/v1/keys/k", "Content-Length: 1") + "v").want(204)
		ask(head("GET", "/v1/keys/k")).wantBody("v")
		ask(head("GET", "/v1/keys")).want(200, `"key":"k"`)
	})
}

// A failingListener is out of file descriptors once, and then broken.
type failingListener struct {
	net.Listener
	failed bool
	broken chan struct{}
}

func (l *failingListener) Accept() (net.Conn, error) {
	if !l.failed {
		l.failed = true
		return nil, &net.DNSError{Err: "too many open files", IsTemporary: true}
	}
	close(l.broken)
	return nil, io.ErrUnexpectedEOF
}

func (*failingListener) Close() error { return nil }

func TestTroubleGoesToTheNodesLog(t *testing.T) {
	var log bytes.Buffer
	l := &failingListener{broken: make(chan struct{})}
	server := httpapi.New(l, httpapi.Config{Log: zerolog.New(&log)})
	<-l.broken
	must(t, server.Close(t.Context()))
	if !strings.Contains(log.String(), `{"level":"warn","problem":"http: Accept error: lookup : too many open files`) {
		t.Fatalf("the log has %q", &log)
	}
}

// BenchmarkRequests measures the door and a node of one, with Go's HTTP client, on loopback.
func BenchmarkRequests(b *testing.B) {
	url := "http://" + startReal(b, 1, func(*node.Config) {}).Node(0).Doors().HTTP + "/v1/keys/k"
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	for _, request := range []struct{ method, body string }{{"PUT", strings.Repeat("v", 100)}, {"GET", ""}} {
		b.Run(request.method, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				req, err := http.NewRequest(request.method, url, strings.NewReader(request.body))
				must(b, err)
				resp, err := transport.RoundTrip(req)
				must(b, err)
				if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.Body.Close() != nil || resp.StatusCode >= 300 {
					b.Fatal(resp.Status, err)
				}
			}
		})
	}
}
