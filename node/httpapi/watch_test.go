package httpapi_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/node/httpapi"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

type event struct {
	name        string
	Present     bool
	Version     uint64 `json:"version,string"`
	Value       string
	ValueBase64 []byte `json:"value_base64"`
	ExpiresAt   string `json:"expires_at"`
	Status      int
	Error       string
}

type watcher struct {
	t          *testing.T
	body       io.Closer
	in         *bufio.Reader
	keepAlives int
}

func (d *door) watch(path string, headers ...string) *watcher {
	d.t.Helper()
	resp, err := d.client.Do(d.request("GET", path, nil, headers...))
	must(d.t, err)
	d.t.Cleanup(func() { _ = resp.Body.Close() })
	if kind := resp.Header.Get("Content-Type"); resp.StatusCode != 200 || kind != "text/event-stream" {
		d.t.Fatalf("GET %s: %s, %s", path, resp.Status, kind)
	}
	return &watcher{t: d.t, body: resp.Body, in: bufio.NewReader(resp.Body)}
}

func (w *watcher) next() (e event) {
	w.t.Helper()
	for hasData := false; ; {
		line, err := w.in.ReadString('\n')
		must(w.t, err)
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case line == "\n" && hasData:
			return e
		case line == "\n":
		case field == "":
			if w.keepAlives++; w.keepAlives > 20 {
				w.t.Fatal("no event comes")
			}
		case field == "event":
			e.name = value
		case field == "data" && !hasData && !strings.Contains(line, "\r"):
			hasData = true
			must(w.t, json.Unmarshal([]byte(value), &e))
		default:
			w.t.Fatalf("unexpected line %.80q", line)
		}
	}
}

func (w *watcher) wantEnd() {
	w.t.Helper()
	if rest, err := io.ReadAll(w.in); err != nil || len(rest) > 0 {
		w.t.Fatalf("got %q, %v; want a clean end", rest, err)
	}
}

func TestWatchCarriesAnyBytes(t *testing.T) {
	virtual(t, func(t *testing.T) {
		d := open(t, httpapi.Limits{})
		w := d.watch("/v1/watch/a//b")
		if e := w.next(); e.Present {
			t.Fatalf("got %+v, want an absent key first", e)
		}
		for _, value := range []string{"", "a\n\ndata: {}\r\n\r", "\xff\x00\n", strings.Repeat("€\x01", 9000), strings.Repeat("\xfe", 9001)} {
			tag := d.do("PUT", "/v1/keys/a//b", value).etag()
			if e := w.next(); !e.Present || e.Value+string(e.ValueBase64) != value || fmt.Sprintf(`"%d"`, e.Version) != tag {
				t.Fatalf("got %.80v, want %.20q at %s", fmt.Sprint(e), value, tag)
			}
		}
		d.do("PUT", "/v1/keys/a//b?ttl=1s", "brief").want(204)
		if put, expiry := w.next(), w.next(); put.ExpiresAt == "" || expiry.Present {
			t.Fatalf("got %+v and %+v, want a value with a lifetime and then none", put, expiry)
		}
		d.do("HEAD", "/v1/watch/a//b", "").wantBody("")
	})
}

func TestAQuietWatchOutlastsEveryTimeout(t *testing.T) {
	virtual(t, func(t *testing.T) {
		n := nodetest.Start(t, 1).Node(0)
		w := openOn(t, n, httpapi.Limits{}).watch("/v1/watch/k")
		w.next()
		time.AfterFunc(130*time.Second, func() {
			if _, err := n.Client().Put(t.Context(), "k", []byte("at last")); err != nil {
				t.Error(err)
			}
		})
		if e := w.next(); e.Value != "at last" || w.keepAlives != 8 {
			t.Fatalf("got %+v after %d keep-alives, want the value after 8", e, w.keepAlives)
		}
	})
}

func TestASlowWatcherSkipsToTheLatest(t *testing.T) {
	virtual(t, func(t *testing.T) {
		d := open(t, httpapi.Limits{})
		w := d.watch("/v1/watch/k")
		for range 50 {
			d.do("POST", "/v1/keys/k?incr=1", "").want(200)
		}
		events := 1
		for w.next().Value != "50" {
			events++
		}
		if events > 5 {
			t.Fatalf("%d events were queued for a watcher that did not read", events)
		}
	})
}

// A watch that is started at any node carries on through joins and failures.
func TestF26WatchAtAnyNodeCarriesOnThroughJoinsAndFailures(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 4)
		watchers := map[int]*watcher{}
		for i := range 4 {
			watchers[i] = openOn(t, r.Node(i), httpapi.Limits{}).watch("/v1/watch/k")
			watchers[i].next()
		}
		change := func(value string) {
			t.Helper()
			_, _ = r.Client().Get(t.Context(), "k") // finds the primary: a write to a dead one has an unknown outcome
			version, err := r.Client().Put(t.Context(), "k", []byte(value))
			must(t, err)
			for i, w := range watchers {
				if e := w.next(); e.Value != value || e.Version != version {
					t.Fatalf("node %d got %+v, want %q at version %d", i, e, value, version)
				}
			}
		}
		change("first")
		r.Add(1)
		change("during a join")
		r.Settle()
		change("after a join")
		for _, lose := range []func(...int){r.Kill, r.Stop} {
			primary := r.Holders("k")[0]
			lose(primary)
			delete(watchers, primary)
			r.Settle()
			if slices.Contains(r.Holders("k"), primary) {
				t.Fatal("the key has not moved")
			}
			change(fmt.Sprint("without node ", primary))
		}
	})
}
