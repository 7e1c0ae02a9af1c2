package httpapi_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/node/httpapi"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func (d *door) wantRefusals(limit string, n float64) {
	d.t.Helper()
	if got := d.metric(`ringlet_http_refusals_total{limit="` + limit + `"}`); got != n {
		d.t.Fatalf("%v refusals for %s, want %v", got, limit, n)
	}
}

func TestProbesAnswerPastTheLimitOnConnections(t *testing.T) {
	virtual(t, func(t *testing.T) {
		d := open(t, httpapi.Limits{Connections: 2})
		first := d.dial("")
		d.dial("")
		d.get("/v1/keys/k").want(503, "2 connections")
		synctest.Wait()
		d.get("/readyz").want(200)
		synctest.Wait()
		for range httpapi.SpareConnections {
			d.dial("")
		}
		if _, err := d.dial("").Write([]byte("G")); !errors.Is(err, io.ErrClosedPipe) {
			t.Fatalf("got %v, want a hang-up", err)
		}
		first.write(head("GET", "/v1/keys/k"))
		first.answer().want(404)

		time.Sleep(11 * time.Second) // the silent ones time out
		d.wantRefusals("connections", 2)
	})
}

func TestBodiesTakeMemoryAsTheyArrive(t *testing.T) {
	virtual(t, func(t *testing.T) {
		const mib = 1 << 20
		d := open(t, httpapi.Limits{BodyBytes: mib})
		d.do("PUT", "/v1/keys/large", strings.Repeat("x", mib/2)).want(204)
		upload := d.dial(head("PUT", "/v1/keys/k", "Content-Length: 16777216") + "only this")
		if held := d.metric("ringlet_http_body_bytes"); held != 0 {
			t.Fatalf("%v bytes are held for a length that is only claimed", held)
		}
		upload.write(strings.Repeat("x", mib/2))
		d.do("PUT", "/v1/keys/other", strings.Repeat("x", mib/8)).want(503, "body bytes")
		d.get("/v1/keys/large").want(503, "body bytes")
		d.get("/v1/watch/large").want(503, "body bytes")
		d.do("PUT", "/v1/keys/small", "v").want(204)
		d.get("/v1/keys/small").wantBody("v")

		must(t, upload.Close())
		synctest.Wait()
		d.get("/v1/keys/large").want(200)
		d.watch("/v1/watch/large").next()
		synctest.Wait()
		if held := d.metric("ringlet_http_body_bytes"); held != 0 {
			t.Fatalf("%v bytes are still held", held)
		}
		d.wantRefusals("body bytes", 3)
	})
}

func TestLargeHeadsShareALimit(t *testing.T) {
	virtual(t, func(t *testing.T) {
		d := open(t, httpapi.Limits{HeadBytes: 300 << 10})
		large := func(kib int) string { return head("GET", "/v1/keys/k", "Padding: "+strings.Repeat("x", kib<<10)) }
		d.dial(large(280)).answer().want(431)
		time.Sleep(time.Second) // net/http lingers before it hangs up
		d.dial(head("GET", "/v1/keys/k", strings.Repeat("a:\r\n", 5000)+"z:")).answer().want(503, "headers")

		unfinished := d.dial(strings.TrimSuffix(large(200), "\r\n"))
		d.dial(large(200)).answer().want(503, "headers")
		d.do("PUT", "/v1/keys/lines", strings.Repeat("\n", 100_000)).want(204)
		unfinished.write("\r\n")
		unfinished.answer().want(404)
		synctest.Wait()
		d.dial(large(200)).answer().want(404)
		d.wantRefusals("header bytes", 2)
	})
}

func TestWatchesListingsAndLookupsAreLimited(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 3)
		r.Net().SetDelay(time.Millisecond) // so that a request stays under way while the clock stands
		d := openOn(t, r.Node(r.Holders("k")[2]), httpapi.Limits{Watches: 1, Listings: 1, Lookups: 1})
		w := d.watch("/v1/watch/k")
		d.get("/v1/watch/k").want(503, "1 watches")
		must(t, w.body.Close())
		synctest.Wait()
		d.watch("/v1/watch/k").next()

		for path, limit := range map[string]string{"/v1/keys": "1 listings", "/v1/lookup/k": "1 lookups"} {
			first := d.dial(head("GET", path))
			d.get(path).want(503, limit)
			first.answer().want(200)
			d.get(path).want(200)
		}
	})
}

func TestSlowClientsTimeOut(t *testing.T) {
	virtual(t, func(t *testing.T) {
		d := open(t, httpapi.Limits{})
		const stride = 64 << 10
		d.do("PUT", "/v1/keys/large", strings.Repeat("x", 4*stride)).want(204)
		for _, text := range []string{
			"", "GET /v1/ke", // and then silence
			head("GET", "/v1/keys/large"), head("GET", "/v1/watch/k"), // and then no reading
			head("PUT", "/nowhere", "Content-Length: 10"), // a body that nobody reads never comes
		} {
			d.dial(text)
		}
		idle := d.dial(head("GET", "/healthz"))
		idle.answer().want(200)
		trickle := d.dial(head("PUT", "/v1/keys/k", "Content-Length: 100"))
		steadyWriter := d.dial(head("PUT", "/v1/keys/k", fmt.Sprint("Content-Length: ", 4*stride)))
		steadyReader := d.dial(head("GET", "/v1/keys/large", "Connection: close"))
		var received strings.Builder
		for i := range 8 {
			time.Sleep(12 * time.Second)
			steadyWriter.write(strings.Repeat("x", stride/2))
			_, err := io.CopyN(&received, steadyReader, stride/2)
			must(t, err)
			switch i {
			case 0:
				trickle.write("x")
			case 2:
				trickle.answer().want(408, "too slowly")
			}
		}
		if _, body, _ := strings.Cut(received.String()+steadyReader.rest(), "\r\n\r\n"); len(body) != 4*stride {
			t.Fatalf("a steady reader got %d bytes of %d", len(body), 4*stride)
		}
		steadyWriter.answer().want(204)
		must(t, steadyWriter.Close())
		synctest.Wait()
		if open := d.metric("ringlet_http_connections"); open != 2 {
			t.Fatalf("%v connections are open, want the idle one and this one", open)
		}
		idle.rest()
	})
}

func TestCloseFinishesRequestsAndEndsWatches(t *testing.T) {
	virtual(t, func(t *testing.T) {
		d := open(t, httpapi.Limits{})
		w := d.watch("/v1/watch/other")
		w.next()
		unused, upload := d.dial(""), d.dial(head("PUT", "/v1/keys/k", "Content-Length: 4")+"ha")
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		closed := make(chan error)
		go func() { closed <- d.server.Close(ctx) }()
		w.wantEnd()
		upload.write("lf")
		upload.answer().want(204)
		must(t, <-closed)
		if _, err := unused.Write([]byte("G")); err == nil {
			t.Fatal("a connection outlived the server")
		}
	})
}

func TestCloseCutsOffWhatOutlastsItsContext(t *testing.T) {
	virtual(t, func(t *testing.T) {
		d := open(t, httpapi.Limits{})
		d.dial(head("PUT", "/v1/keys/k", "Content-Length: 4"))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		if err := d.server.Close(ctx); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Second {
			t.Fatalf("got %v after %v of the test's clock", err, time.Since(began))
		}
	})
}
