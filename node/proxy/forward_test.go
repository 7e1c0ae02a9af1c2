package proxy_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/proxy"
)

func TestKeyIsHeaderThenCookieThenQueryThenPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, source := onPipes(t), inOrder("http://header", "http://cookie", "http://query", "http://path")
		for i, key := range []string{"h", "c", "q q", "/p p"} {
			source.ring.Nodes[i].Positions[0] = ring.HashString(key)
			s.backend(strings.TrimPrefix(source.ring.Nodes[i].Backend, "http://"), nil)
		}
		s.proxy("proxy", source, proxy.Config{Cookie: "id", Query: "user"})
		s.proxy("plain", source, proxy.Config{})
		const url = "http://proxy/p%20p?x=1&user=q+q"
		expect(t, "all", s.do("GET", url, nil, "x-ring-key", "h", "Cookie", "id=c").backend, "header")
		expect(t, "empty header", s.do("GET", url, nil, "X-Ring-Key", "", "Cookie", "other=1; id=c").backend, "cookie")
		expect(t, "empty cookie", s.do("GET", url, nil, "Cookie", "id=").backend, "query")
		expect(t, "none", s.do("GET", "http://proxy/p%20p?x=1", nil).backend, "path")
		expect(t, "not configured", s.do("GET", "http://plain/p%20p?user=q+q", nil, "Cookie", "id=c").backend, "path")
	})
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

func TestRequestThatWasNeverSentGoesToTheNextBackend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := onPipes(t)
		a, b := s.backend("a", nil), s.backend("b", nil)
		s.backend("c", echo)
		s.proxy("proxy", inOrder("http://a", "http://b", "http://a:80/", "http://c"), proxy.Config{})
		expect(t, "at first", s.routes("proxy", 1)[0], "a")
		_, _ = a.Close(), b.Close()
		synctest.Wait() // no time passes, so no health check sees it
		body := strings.Repeat("large ", 50_000)
		for _, sent := range []io.Reader{strings.NewReader(body), io.MultiReader(strings.NewReader(body))} { // the second is chunked
			got := s.do("POST", "http://proxy/x", sent)
			expect(t, "whole at the third backend", got == answer{200, "c", body}, true)
		}
	})
}

func TestRequestThatWasSentIsRepeatedOnlyIfSafe(t *testing.T) {
	for _, c := range []struct {
		method   string
		size     int
		crashers int
		want     string // the backend that answers, if any
	}{
		{"GET", 0, 1, "b"}, {"DELETE", 0, 1, "b"}, {"PUT", 64 << 10, 1, "b"},
		{"PUT", 64<<10 + 1, 1, ""}, {"POST", 0, 1, ""}, {"POST", 10, 1, ""}, {"PATCH", 10, 1, ""},
		{"GET", 0, 2, ""}, // it may be what crashes them
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := onPipes(t)
				var reached atomic.Bool
				for i, name := range []string{"a", "b", "c"} {
					s.backend(name, func(w http.ResponseWriter, r *http.Request) {
						if i >= c.crashers {
							reached.Store(true)
							echo(w, r)
							return
						}
						_, _ = io.Copy(io.Discard, r.Body)
						s.unplug(name)
						panic(http.ErrAbortHandler)
					})
				}
				s.proxy("proxy", inOrder("http://a", "http://b", "http://c"), proxy.Config{})
				synctest.Wait()
				body := strings.Repeat("x", c.size)
				got := s.do(c.method, "http://proxy/x", strings.NewReader(body))
				expect(t, "sent to a sound backend", reached.Load(), c.want != "")
				if c.want == "" {
					expect(t, "answer", got, answer{502, "", "the backend gave no usable answer\n"})
				} else {
					expect(t, "answered whole", got == answer{200, c.want, body}, true)
				}
			})
		})
	}
}

func TestRequestThatBreaksConnectionsDoesNotGoThroughThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := onPipes(t)
		var received atomic.Int64
		s.single(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/fatal" {
				received.Add(1)
				panic(http.ErrAbortHandler)
			}
			time.Sleep(time.Millisecond)
		})
		var clients []rawConn
		for range 20 { // at once, so that as many connections to the backend are kept
			clients = append(clients, s.raw(get))
		}
		for _, c := range clients {
			expect(t, "sound request", c.answer().status, 200)
		}
		synctest.Wait()
		clients[0].send("GET /fatal HTTP/1.1\nHost: proxy\n\n")
		expect(t, "fatal request", clients[0].answer().status, 502)
		expect(t, "times received", received.Load(), 3)
		clients[0].send(get)
		expect(t, "the next request", clients[0].answer().status, 200)
	})
}

func TestBackendsErrorsAndSilenceAreNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := onPipes(t)
		s.backend("a", func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/silent" {
				<-r.Context().Done()
			}
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		s.backend("b", nil)
		s.proxy("proxy", inOrder("http://a", "http://b"), proxy.Config{})
		expect(t, "error", s.do("GET", "http://proxy/error", nil), answer{503, "a", ""})
		start := time.Now()
		expect(t, "silence", s.do("GET", "http://proxy/silent", nil).status, 504)
		expect(t, "waited", time.Since(start), 5*time.Minute)
	})
}

func TestRequestCannotChooseItsServer(t *testing.T) {
	s := onSockets(t)
	s.backend("other", nil)
	s.single(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, " ", r.RequestURI, r.Header["Authorization"])
	})
	for request, want := range map[string]answer{
		"GET /x HTTP/1.1\nHost: other":                  {200, "a", "other /x[]"},
		"GET https://u:p@other/x HTTP/1.1\nHost: proxy": {200, "a", "other /x[]"},
		"GET //other/x HTTP/1.1\nHost: proxy":           {200, "a", "proxy //other/x[]"},
		"GET /a%2Fb/../c?d=1;e=%zz HTTP/1.1\nHost: h":   {200, "a", "h /a%2Fb/../c?d=1;e=%zz[]"},
		"GET /a%2Fb|c%3F HTTP/1.1\nHost: h":             {200, "a", "h /a%2Fb%7Cc%3F[]"},
		"GET /x HTTP/1.0":                               {200, "a", "a /x[]"},
		"GET http:other HTTP/1.1\nHost: proxy":          {400, "", "the request's path must start with /\n"},
		"CONNECT other:80 HTTP/1.1\nHost: other:80":     {501, "", "this is a reverse proxy, which does not take CONNECT\n"},
	} {
		expect(t, request, s.raw(request+"\n\n").answer(), want)
	}
	expect(t, "dialled the other server", s.hasDialled("other"), false)
}

func TestClientCannotForgeItsOrigin(t *testing.T) {
	s := onSockets(t)
	s.single(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Cdn-Loop")
		fmt.Fprint(w, r.Header)
	})
	got := s.raw(`GET /x HTTP/1.1
Host: shop.example
Connection: X-Forwarded-For, Upgrade, HTTP2-Settings
Upgrade: h2c
HTTP2-Settings: AAMAAABk
Forwarded: for=192.0.2.1
X-Forwarded-For: 192.0.2.1
x_forwarded_for: 192.0.2.1
X-Forwarded-Host: forged
X-Forwarded-Proto: https
X-Forwarded-Port: 443
X-Real-IP: 192.0.2.1
X-Other: kept

`).answer()
	expect(t, "headers", got.body, "map[X-Forwarded-For:[127.0.0.1] X-Forwarded-Host:[shop.example] X-Forwarded-Proto:[http] X-Other:[kept]]")
}

func TestProxyThatIsItsOwnBackendDoesNotLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := onPipes(t)
		s.backend("a", nil)
		s.proxy("proxy", inOrder("http://proxy", "http://a"), proxy.Config{})
		time.Sleep(promptly)
		expect(t, "itself", s.do("GET", "http://proxy/x", nil), answer{200, "a", ""})
	})
}

func TestBackendOverTLS(t *testing.T) {
	s := onSockets(t)
	backend := &httptest.Server{Listener: s.listen("example.com"), Config: &http.Server{Handler: http.HandlerFunc(echo), ErrorLog: log.New(io.Discard, "", 0)}}
	backend.StartTLS() // with a certificate for that name
	t.Cleanup(backend.Close)
	roots := x509.NewCertPool()
	roots.AddCert(backend.Certificate())
	s.proxy("proxy", inOrder("https://example.com"), proxy.Config{BackendTLS: &tls.Config{RootCAs: roots}})
	s.proxy("distrustful", inOrder("https://example.com"), proxy.Config{BackendTLS: &tls.Config{RootCAs: x509.NewCertPool()}})
	awaitHealth(t, s.client, "proxy")
	expect(t, "trusted", s.do("POST", "http://proxy/x", strings.NewReader("hi")), answer{200, "", "hi"})
	expect(t, "not trusted", s.do("GET", "http://distrustful/x", nil).status, 503)
}
