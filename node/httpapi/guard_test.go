package httpapi_test

import (
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/node/httpapi"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

// guarded are paths of every endpoint but the probes.
func guarded() []string {
	return []string{"/", "/page/page.js", "/page/picture", "/metrics", "/v1/ring", "/v1/keys", "/v1/keys/k", "/v1/watch/k", "/v1/lookup/k", "/debug/pprof/"}
}

func basic(userAndPassword string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(userAndPassword))
}

func TestEverythingButProbesNeedsTheKey(t *testing.T) {
	virtual(t, func(t *testing.T) {
		ready := func() error { return errors.New("waiting for 127.0.0.9") }
		d := listen(t, httpapi.Config{Key: "sesame", Pprof: true, Ready: ready}, httpapi.Limits{})
		d.server.Open(nodetest.Start(t, 1).Node(0).Client())
		d.do("PUT", "/v1/keys/k", "v", "Authorization: Bearer sesame").want(204)
		d.do("DELETE", "/v1/keys/k", "").want(401, "dhtnode secret --client").wantHeader("WWW-Authenticate", `Basic realm="Ringlet"`)
		for _, path := range guarded() {
			for _, wrong := range []string{"Accept: */*", "Authorization: Bearer", "Authorization: Bearer sesam", "Authorization: sesame", basic("sesame:")} {
				d.do("HEAD", path, "", wrong).want(401)
			}
			for _, right := range []string{"Authorization: bearer sesame", basic(":sesame"), basic("anyone:sesame")} {
				d.do("HEAD", path, "", right, "Host: ring.example:7600").want(200)
			}
		}
		d.get("/healthz").want(200)
		if a := d.get("/readyz").want(503); a.body != "not ready\n" {
			t.Errorf("a stranger is told %q", a.body)
		}
		d.get("/readyz", basic(":sesame")).want(503, "waiting for")
	})
}

func TestPagesFromElsewhereAreRefused(t *testing.T) {
	virtual(t, func(t *testing.T) {
		d := open(t, httpapi.Limits{})
		for _, foreign := range []string{
			"Origin: https://site.example", "Origin: http://127.0.0.1:3000", "Origin: null",
			"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site",
			"Host: site.example:7600|Origin: http://site.example:7600|Sec-Fetch-Site: same-origin",
			"Host: localhost.site.example", "Host: 127.0.0.1.site.example", "Host: notlocalhost",
		} {
			headers := strings.Split(foreign, "|")
			d.do("POST", "/v1/keys/k?incr=1", "", headers...).want(403)
			for _, path := range guarded() {
				d.get(path, headers...).want(403)
			}
		}
		for _, own := range []string{
			"Host: localhost:7600", "Host: LOCALHOST.", "Host: ring.localhost", "Host: [::1]:7600", "Host: 192.0.2.1",
			"Origin: http://127.0.0.1:7600", "Sec-Fetch-Site: same-origin", "Sec-Fetch-Site: none",
		} {
			d.get("/v1/keys/k", own).want(404)
		}
		link := []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}
		d.get("/", link...).want(200)
		d.get("/v1/keys/k", link...).want(403)
		d.get("/healthz", "Origin: https://site.example").want(403)
		d.get("/readyz", "Host: ringlet-0.ringlet.example").want(200)
		d.dial("OPTIONS /readyz HTTP/1.0\r\n\r\n").answer().want(200)
	})
}

func TestAValueIsNeverAPage(t *testing.T) {
	virtual(t, func(t *testing.T) {
		d := open(t, httpapi.Limits{})
		d.do("PUT", "/v1/keys/index.html", "<!doctype html><p>hello", "Content-Type: text/html").want(204)
		d.get("/v1/keys/index.html", "Accept: text/html").want(200).
			wantHeader("Content-Type", "application/octet-stream").
			wantHeader("X-Content-Type-Options", "nosniff").
			wantHeader("Cross-Origin-Resource-Policy", "same-origin").
			wantHeader("Content-Security-Policy", "sandbox; default-src 'none'; frame-ancestors 'none'")
	})
}
