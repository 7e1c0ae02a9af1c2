// Command webcache is a read-through cache in front of a web server. Each process embeds a node,
// and together they hold one cache: a page that any of them fetched is a hit at all.
//
//	go run ./docs/examples/webcache -origin http://127.0.0.1:9000 -http 127.0.0.1:8080 -listen 127.0.0.1:7400
//	go run ./docs/examples/webcache -origin http://127.0.0.1:9000 -http 127.0.0.1:8081 -listen 127.0.0.1:7401 -seed 127.0.0.1:7400
//	curl -i 127.0.0.1:8080/    # X-Cache: miss
//	curl -i 127.0.0.1:8081/    # X-Cache: hit
package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
)

const (
	maxPage = 1 << 20
	// patience is how long a request waits for the ring, which must not make the site slower.
	patience = 250 * time.Millisecond
)

type options struct {
	origin, http, listen, seed string
	ttl                        time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.origin, "origin", "", "the `URL` of the server to cache")
	flag.StringVar(&o.http, "http", "127.0.0.1:8080", "where to serve")
	flag.StringVar(&o.listen, "listen", node.DefaultListen, "the node's address")
	flag.StringVar(&o.seed, "seed", "", "another node's address, unless this is the first")
	flag.DurationVar(&o.ttl, "ttl", time.Minute, "how long a page is kept")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, o, func(_ *node.Node, addr string) { log.Printf("serving http://%s", addr) }); err != nil {
		log.Fatal(err)
	}
}

// run serves until ctx ends.
func run(ctx context.Context, o options, ready func(n *node.Node, addr string)) (err error) {
	origin, err := url.Parse(o.origin)
	if err != nil || origin.Host == "" || o.ttl <= 0 {
		return fmt.Errorf("want an -origin such as http://127.0.0.1:9000 and a -ttl above zero, not %q and %v", o.origin, o.ttl)
	}
	// A full ring in cache mode evicts the pages that were least recently used.
	n, err := node.Start(ctx, node.Config{
		Listen: o.listen, Seeds: strings.Fields(o.seed), Memory: true, Mode: node.Cache, MaxMemory: 256 << 20,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.Close(context.WithoutCancel(ctx))) }() // hands its pages over

	l, err := net.Listen("tcp", o.http)
	if err != nil {
		return err
	}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(origin)
			r.Out.Header.Del("Accept-Encoding") // so that one copy suits every client
		},
		Transport: cache{n.Client(), o.ttl},
	}}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	ready(n, l.Addr().String())
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// cache is an http.RoundTripper that keeps whole responses on the ring, by URL.
type cache struct {
	ring *dht.Client
	ttl  time.Duration
}

func (c cache) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet || r.Header["Authorization"] != nil || r.Header["Cookie"] != nil {
		return http.DefaultTransport.RoundTrip(r)
	}
	if response, err := c.load(r); err == nil { // any error is a miss
		response.Header.Set("X-Cache", "hit")
		return response, nil
	}
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if shareable(response) {
		if err := c.store(r, response); err != nil {
			log.Printf("a page was not cached: %v", err)
		}
	}
	response.Header.Set("X-Cache", "miss")
	return response, nil
}

func (c cache) load(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	item, err := c.ring.Get(ctx, r.URL.String())
	if err != nil {
		return nil, err
	}
	return http.ReadResponse(bufio.NewReader(bytes.NewReader(item.Value)), r)
}

// store keeps a response unless it is too large, and leaves it to be read from the start.
func (c cache) store(r *http.Request, response *http.Response) error {
	rest := response.Body
	body, err := io.ReadAll(io.LimitReader(rest, maxPage+1))
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), rest), rest}
	if err != nil || len(body) > maxPage {
		return err
	}
	page, err := httputil.DumpResponse(response, true)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	_, err = c.ring.Put(ctx, r.URL.String(), page, dht.TTL(c.ttl))
	return err
}

// shareable reports whether a response is the same for everyone.
func shareable(r *http.Response) bool {
	header := func(name string) string { return strings.ToLower(strings.Join(r.Header[name], ",")) }
	control, vary := header("Cache-Control"), header("Vary")
	return r.StatusCode == http.StatusOK && header("Set-Cookie") == "" && (vary == "" || vary == "accept-encoding") &&
		!strings.Contains(control, "private") && !strings.Contains(control, "no-store") && !strings.Contains(control, "no-cache") &&
		!strings.HasPrefix(header("Content-Type"), "text/event-stream")
}
