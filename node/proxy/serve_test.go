package proxy_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/websocket"

	"github.com/ringlet-dht/ringlet/node/proxy"
)

const get = "GET /x HTTP/1.1\nHost: proxy\n\n"

func TestSlowStreamArrivesAsItIsWritten(t *testing.T) {
	for _, length := range []string{"", "6"} {
		synctest.Test(t, func(t *testing.T) {
			s := onPipes(t)
			s.single(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if w.Header()["Content-Type"] = nil; length != "" {
					w.Header().Set("Content-Length", length)
				}
				for range 2 {
					fmt.Fprint(w, "<p>")
					w.(http.Flusher).Flush()
					time.Sleep(3 * time.Minute) // longer than a client may stall
				}
			})
			start := time.Now()
			response := s.raw("POST /x HTTP/1.1\nHost: proxy\nContent-Length: 2\n\nhi").response()
			must(io.ReadFull(response.Body, make([]byte, 3)))
			expect(t, "the first part took", time.Since(start), 0)
			expect(t, "guessed type", response.Header.Get("Content-Type"), "")
			expect(t, "the rest", readAnswer(response).body, "<p>")
			time.Sleep(3 * time.Minute)
		})
	}
}

func TestBodiesStreamBothWaysAtOnce(t *testing.T) {
	s := onSockets(t)
	s.single(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		for part := make([]byte, 4); ; {
			if _, err := io.ReadFull(r.Body, part); err != nil {
				return
			}
			_, _ = w.Write(part)
			w.(http.Flusher).Flush()
		}
	})
	c := s.raw("POST /x HTTP/1.1\nHost: proxy\nTransfer-Encoding: chunked\n\n4\nping\n")
	response := c.response()
	c.send("4\npong\n0\n\n")
	expect(t, "echo", readAnswer(response).body, "pingpong")
}

func TestEarlyAnswerEndsTheConnection(t *testing.T) {
	s := onSockets(t)
	s.proxy("proxy", inOrder(), proxy.Config{})
	c := s.raw("POST /x HTTP/1.1\nHost: proxy\nContent-Length: 1000\n\nonly the start")
	response := c.response()
	expect(t, "closes", response.Close, true)
	expect(t, "answer", readAnswer(response), answer{503, "", "no node of the ring offers a backend\n"})
	expect(t, "what follows", string(must(io.ReadAll(c.in))), "")
}

func TestWebSocketLastsUntilTheProxyCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := onPipes(t)
		s.backend("a", websocket.Handler(func(ws *websocket.Conn) { _, _ = io.Copy(ws, ws) }).ServeHTTP)
		p := s.proxy("proxy", inOrder("http://a"), proxy.Config{MaxConnections: 1})
		ws := must(websocket.NewClient(must(websocket.NewConfig("ws://proxy/chat", "http://proxy")), s.raw("").Conn))
		for _, message := range []string{"hello", "again"} {
			must(io.WriteString(ws, message))
			got := make([]byte, len(message))
			must(io.ReadFull(ws, got))
			expect(t, "echo", string(got), message)
			time.Sleep(10 * time.Minute)
		}
		expect(t, "it counts as a connection", s.raw(get).answer().status, 503)
		expect(t, "close", p.Close(t.Context()), nil)
		_, err := ws.Read(make([]byte, 1))
		expect(t, "afterwards", err, io.EOF)
	})
}

func TestCloseLetsRequestsFinishUntilItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := onPipes(t)
		p := s.single(func(w http.ResponseWriter, r *http.Request) {
			if time.Sleep(time.Second); r.URL.Path == "/endless" {
				<-r.Context().Done()
			}
		})
		short, endless := s.raw(get), s.raw("GET /endless HTTP/1.1\nHost: proxy\n\n")
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		closed := make(chan error)
		go func() { closed <- p.Close(ctx) }()
		expect(t, "short", short.answer().status, 200)
		expect(t, "close", <-closed, context.DeadlineExceeded)
		expect(t, "endless", string(must(io.ReadAll(endless))), "")
	})
}

func TestCloseBeforeOpenFreesThePort(t *testing.T) {
	l := onPipes(t).listen("proxy")
	p := must(proxy.New(l, proxy.Config{}))
	expect(t, "close", p.Close(t.Context()), nil)
	p.OpenOn(inOrder("http://a"))
	_, err := l.Accept()
	expect(t, "accept", err, net.ErrClosed)
}

func TestSlowClientsAreDropped(t *testing.T) {
	for request, limit := range map[string]time.Duration{
		"GET /x HTTP/1.1\nHost: pro":                               10 * time.Second,
		"PUT /x HTTP/1.1\nHost: proxy\nContent-Length: 9\n\nhalf":  time.Minute,
		"POST /x HTTP/1.1\nHost: proxy\nContent-Length: 9\n\nhalf": time.Minute,
		get: 2 * time.Minute, // idle afterwards
	} {
		synctest.Test(t, func(t *testing.T) {
			s := onPipes(t)
			s.single(echo)
			start := time.Now()
			must(io.ReadAll(s.raw(request)))
			if took := time.Since(start); took < limit || took > limit+2*time.Second {
				t.Errorf("%q was dropped after %v, want %v", request, took, limit)
			}
		})
	}
}

func TestClientThatStopsReadingFreesItsBackend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, freed := onPipes(t), make(chan time.Time, 1)
		s.single(func(w http.ResponseWriter, _ *http.Request) {
			// Without a length, a timer of ReverseProxy's may wait on a mutex, which stops synctest's clock.
			w.Header().Set("Content-Length", "1000000000")
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<16))
			}
			freed <- time.Now()
		})
		start := time.Now()
		s.raw(get).response()
		expect(t, "freed after", (<-freed).Sub(start), time.Minute)
	})
}

func TestConnectionsPastTheLimitAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := onPipes(t)
		s.backend("a", nil)
		s.proxy("proxy", inOrder("http://a"), proxy.Config{MaxConnections: 2})
		first, second := s.raw(get), s.raw(get)
		expect(t, "third", s.raw(get).answer(), answer{503, "", "the proxy is at its limit of 2 connections\n"})
		expect(t, "within the limit", first.answer().status+second.answer().status, 400)
		_ = first.Close()
		synctest.Wait()
		expect(t, "in place of the first", s.raw(get).answer().status, 200)

		start := time.Now()
		for range 128 {
			s.raw("")
		}
		must(io.ReadAll(must(s.dial(t.Context(), "tcp", "proxy:80"))))
		expect(t, "far past the limit, closed after", time.Since(start), 0)
	})
}

func TestHeadersHaveALimit(t *testing.T) {
	s := onSockets(t)
	s.single(nil)
	for size, want := range map[int]int{60 << 10: 200, 70 << 10: 431} {
		expect(t, fmt.Sprint(size), s.raw("GET /x HTTP/1.1\nHost: proxy\nCookie: "+strings.Repeat("x", size)+"\n\n").response().StatusCode, want)
	}
}
