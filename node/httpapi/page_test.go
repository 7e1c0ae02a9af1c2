package httpapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/httpapi"
)

// markup must show as these very characters, and make no element.
const markup = `<i>a&amp;b</i>"'`

// TestInChromium is one test, since starting the browser is most of its cost.
func TestInChromium(t *testing.T) {
	b := startBrowser(t)
	plain := startReal(t, 1, func(*node.Config) {}).Node(0).Doors().HTTP
	showsALiveRing(t, b)
	showsFiftyNodes(t, b, plain)
	b.wantNoComplaints()
	keepsOtherPagesOut(t, b, plain)
}

func showsALiveRing(t *testing.T, b *browser) {
	secret := dht.NewSecret()
	r := startReal(t, 3, func(cfg *node.Config) { cfg.Secret, cfg.Zone = secret, markup })
	b.visit("http://anyone:" + dht.ClientKey(secret) + "@" + r.Node(0).Doors().HTTP + "/")
	b.await(`[$('#state').textContent, $$('#nodes .serving').length, $$('#dots circle').length]`, `["settled",3,3]`)
	b.await(`Math.round($$('#arcs .primary').reduce((sum, arc) => sum + arc.getTotalLength(), 0) / (2 * Math.PI * 266) * 100)`, "100")
	b.await(fmt.Sprintf(`$('#nodes .zone').textContent === %q`, markup), "true")

	for _, key := range []string{"..", "a/b?c#d+é " + markup} {
		b.lookUp(key)
		location, err := r.Node(0).Client().Lookup(t.Context(), key)
		must(t, err)
		b.await(fmt.Sprintf(`$('#found').textContent.includes(%q)`, location.Point), "true")
		b.await(`$$('#found .holder > :first-child').map(name => name.lastChild.data).sort().join()`,
			`"`+strings.Join(slices.Sorted(slices.Values(location.Holders)), ",")+`"`)
	}
	b.await(`[$$('i').length, $$('#dots .holder').length, $$('#walk .needle').length]`, "[0,3,1]")
	b.await(`performance.getEntriesByType('resource').every(file => new URL(file.name).origin === location.origin)`, "true")
	b.screenshot("three")

	r.Stop(2)
	b.await(`[$$('#nodes tr').length, $$('#found .holder').length, $$('#arcs .short').length > 0]`, "[2,2,true]")
	b.screenshot("two")
	r.Kill(0, 1)
	b.await(`$('#state').textContent`, `"no answer"`)
}

// showsFiftyNodes puts a made-up survey and lookup in front of a real door's page.
func showsFiftyNodes(t *testing.T, b *browser, door string) {
	r := httpapi.MadeUpRing(50)
	r.Unsettled = "192.0.2.8:7400 is leaving"
	r.Nodes[7].Leaving, r.Nodes[3].Addr = true, markup
	for i, arc := range r.Nodes[7].Arcs {
		if arc.Role == protocol.Primary {
			r.Nodes[7].Arcs[i].Move = "handing over to " + markup
		}
	}
	location := dht.Location{Point: r.Nodes[30].Arcs[0].To, Primary: r.Nodes[30].Addr, Holders: []string{r.Nodes[30].Addr, markup, r.Nodes[44].Addr}}
	for _, i := range []int{21, 39, 30} {
		location.Path = append(location.Path, protocol.Hop{Peer: r.Nodes[i].Peer, Via: protocol.ViaFinger})
	}
	r.Nodes = slices.Delete(r.Nodes, 11, 12)
	picture, err := httpapi.Picture(r)
	must(t, err)
	mux := http.NewServeMux()
	mux.Handle("/", &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: door}) },
		Transport: &http.Transport{DisableKeepAlives: true},
	})
	mux.HandleFunc("/page/picture", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(picture) })
	mux.HandleFunc("/v1/lookup/", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(location) })
	front := httptest.NewServer(mux)
	defer front.Close()

	b.visit(front.URL)
	b.await(`[$$('#nodes tr').length, $$('#nodes .silent').length, $$('#arcs .primary').length, $$('#moves li').length]`, "[50,1,800,1]")
	b.await(`[$('#state').textContent.endsWith('% unavailable'), $$('#arcs .unavailable').length > 0, $$('#arcs .moving').length > 0]`, "[true,true,true]")
	b.lookUp("user:42")
	b.await(`[$$('#walk .hop').length, $$('#found .hop').length, $$('i').length]`, "[3,3,0]")
	const dotsApart = `$$('#dots circle').map(dot => dot.getBoundingClientRect()).every((dot, i, all) =>
		dot.width > 16 && all.slice(i + 1).every(other => Math.hypot(dot.x - other.x, dot.y - other.y) > dot.width))`
	b.await(dotsApart, "true")
	b.screenshot("fifty")

	b.await(`$$('#nodes tr')[5].focus(), $$('#arcs .primary:not(.dim)').length`, "16")
	b.look(1280, 720, "dark")
	b.await(`getComputedStyle(document.body).backgroundColor`, `"rgb(18, 22, 28)"`)
	b.screenshot("fifty-dark")
	b.look(400, 900, "light")
	b.await(`document.documentElement.scrollWidth <= innerWidth`, "true")
	b.screenshot("fifty-narrow")
	b.visit("about:blank")
}

// keepsOtherPagesOut checks the guards against the headers that a real browser sends.
func keepsOtherPagesOut(t *testing.T, b *browser, door string) {
	d := connect(t, "http://"+door, &http.Transport{})
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><a href="%s/">the ring</a>`, d.base)
	}))
	defer site.Close()
	b.visit(site.URL)
	b.await(`$('a').textContent`, `"the ring"`)
	b.await(fmt.Sprintf(`fetch('%s/v1/keys/n?incr=1', {method: 'POST', mode: 'no-cors'}).then(() => true, () => true)`, d.base), "true")
	d.get("/v1/keys/n").want(404)
	b.await(`$('a')?.click(), true`, "true")
	b.await(`$$('#nodes .serving').length`, "1")
	b.screenshot("one")

	b.visit(strings.Replace(d.base, "127.0.0.1", "site.example", 1) + "/v1/ring")
	b.await(`document.body.textContent.includes('must be an IP address')`, "true")
}
