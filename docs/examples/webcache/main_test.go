package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/node"
)

// start runs the example until the test ends.
func start(t *testing.T, o options) (n *node.Node, addr string) {
	ctx, stop := context.WithCancel(context.Background())
	ready, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- run(ctx, o, func(started *node.Node, at string) { n, addr = started, at; close(ready) })
	}()
	t.Cleanup(stop)
	select {
	case <-ready:
	case err := <-ended:
		t.Fatal(err)
	}
	t.Cleanup(func() { n.Kill(); stop(); <-ended })
	return n, addr
}

func TestPageFetchedByOneIsAHitAtAnother(t *testing.T) {
	var fetches atomic.Int64
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/private":
			w.Header().Set("Cache-Control", "max-age=60, Private")
		case "/large":
			fmt.Fprint(w, strings.Repeat("x", 2*maxPage))
		}
		fmt.Fprint(w, "fetch ", fetches.Add(1))
	}))
	defer origin.Close()
	o := options{origin: origin.URL, http: "127.0.0.1:0", listen: "127.0.0.1:0", ttl: time.Hour}
	n, first := start(t, o)
	o.seed = n.Addr()
	_, second := start(t, o)
	get := func(addr, path string) (outcome, body string) {
		response, err := origin.Client().Get("http://" + addr + path)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		text, err := io.ReadAll(response.Body)
		if err != nil {
			t.Fatal(err)
		}
		return response.Header.Get("X-Cache"), string(text)
	}

	for i, end := 0, time.Now().Add(time.Minute); ; i++ { // a busy ring may miss
		path := fmt.Sprint("/page?n=", i)
		miss, fetched := get(first, path)
		hit, cached := get(second, path)
		item, err := n.Client().Get(t.Context(), origin.URL+path)
		if left := time.Until(item.ExpiresAt); miss == "miss" && hit == "hit" && cached == fetched && left > 0 && left <= time.Hour {
			break
		}
		if time.Now().After(end) {
			t.Fatalf("%s %q, then %s %q, which expires at %v (%v)", miss, fetched, hit, cached, item.ExpiresAt, err)
		}
	}
	for path, least := range map[string]int{"/private": 1, "/large": 2*maxPage + 1} {
		for range 2 {
			if outcome, body := get(first, path); outcome != "miss" || len(body) < least {
				t.Errorf("%s: a %s of %d bytes", path, outcome, len(body))
			}
		}
	}
}
