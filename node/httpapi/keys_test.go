package httpapi_test

import (
	"fmt"
	"io"
	"maps"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node/httpapi"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func TestAKeyIsTheRestOfThePath(t *testing.T) {
	virtual(t, func(t *testing.T) {
		n := nodetest.Start(t, 1).Node(0)
		d := openOn(t, n, httpapi.Limits{})
		longest := strings.Repeat("\xff", dht.MaxKeySize)
		for path, key := range map[string]string{
			"": "", "/": "/", "a//b": "a//b", "..": "..", "./x/../y/": "./x/../y/", "c%2Fd": "c/d", "%252F": "%2F",
			"a+b%20c": "a+b c", "%3F%23;": "?#;", "%00%ff%0d%0a": "\x00\xff\r\n", "ключ": "ключ", url.PathEscape(longest): longest,
		} {
			value := "of " + path
			d.get("/v1/keys/" + path).want(404)
			tag := d.do("PUT", "/v1/keys/"+path, value).want(204).etag()
			item, err := n.Client().Get(t.Context(), key)
			if err != nil || string(item.Value) != value || tag != fmt.Sprintf(`"%d"`, item.Version) {
				t.Fatalf("%.20q = %.20q at version %d, %v; ETag %s", key, item.Value, item.Version, err, tag)
			}
			d.get("/v1/keys/"+path).wantBody(value).wantHeader("ETag", tag)
			d.do("HEAD", "/v1/keys/"+path, "").wantBody("").wantHeader("ETag", tag).wantHeader("Content-Length", fmt.Sprint(len(value)))
			d.do("PUT", "/v1/keys/"+path, "").want(204)
			d.get("/v1/keys/" + path).wantBody("")
			d.do("DELETE", "/v1/keys/"+path, "").want(204)
			d.do("DELETE", "/v1/keys/"+path, "").want(404)
		}
		d.get("/v1/keys/"+url.PathEscape(longest)+"x").want(413, "64 KiB")
	})
}

func TestValuesUpToTheLimit(t *testing.T) {
	virtual(t, func(t *testing.T) {
		d := open(t, httpapi.Limits{})
		chunked := func(value string) answer {
			return d.send(d.request("PUT", "/v1/keys/k", io.MultiReader(strings.NewReader(value))))
		}
		largest := strings.Repeat("0123456789abcde\xff", dht.MaxValueSize/16)
		tag := d.do("PUT", "/v1/keys/k", largest).want(204).etag()
		d.get("/v1/keys/k").wantBody(largest).wantHeader("ETag", tag)
		d.get("/v1/keys/k", "If-None-Match: "+tag).want(304)
		chunked(largest[:100_001]).want(204)
		chunked(largest+"x").want(413, "16 MiB")
		d.dial(head("PUT", "/v1/keys/k", "Content-Length: 16777217", "Expect: 100-continue")).answer().want(413, "16 MiB")

		cut := d.dial(head("PUT", "/v1/keys/k", "Content-Length: 10") + "half")
		must(t, cut.Close())
		time.Sleep(time.Second)
		d.get("/v1/keys/k").wantBody(largest[:100_001])
	})
}

func TestConditions(t *testing.T) {
	virtual(t, func(t *testing.T) {
		d := open(t, httpapi.Limits{})
		// Each case has the statuses of GET, PUT, POST and DELETE. TAG is the ETag of the key, or was.
		for headers, want := range map[string]struct{ present, absent [4]int }{
			`If-Match: *`:                      {[4]int{200, 204, 200, 204}, [4]int{404, 412, 412, 412}},
			`If-Match: TAG`:                    {[4]int{200, 204, 200, 204}, [4]int{404, 412, 412, 412}},
			`If-Match: "0"`:                    {[4]int{412, 412, 412, 412}, [4]int{404, 412, 412, 412}},
			`If-Match: W/TAG`:                  {[4]int{412, 412, 412, 412}, [4]int{404, 412, 412, 412}},
			`If-Match: "0", "a,b",TAG`:         {[4]int{200, 204, 200, 204}, [4]int{404, 412, 412, 412}},
			`If-Match: "0"|If-Match: TAG`:      {[4]int{200, 204, 200, 204}, [4]int{404, 412, 412, 412}},
			`If-Match: `:                       {[4]int{412, 412, 412, 412}, [4]int{404, 412, 412, 412}},
			`If-None-Match: *`:                 {[4]int{304, 412, 412, 412}, [4]int{404, 204, 200, 404}},
			`If-None-Match: "0", W/TAG`:        {[4]int{304, 412, 412, 412}, [4]int{404, 204, 200, 404}},
			`If-None-Match: "0"`:               {[4]int{200, 204, 200, 204}, [4]int{404, 204, 200, 404}},
			`If-Match: TAG|If-None-Match: TAG`: {[4]int{304, 412, 412, 412}, [4]int{404, 412, 412, 412}},
			`If-Match: *|If-None-Match: "0"`:   {[4]int{200, 204, 200, 204}, [4]int{404, 412, 412, 412}},
			`If-Match: 7`:                      {[4]int{400, 400, 400, 400}, [4]int{400, 400, 400, 400}},
		} {
			for i, method := range []string{"GET", "PUT", "POST", "DELETE"} {
				for present, status := range map[bool]int{true: want.present[i], false: want.absent[i]} {
					tag := d.do("PUT", "/v1/keys/k", "1").etag()
					if !present {
						d.do("DELETE", "/v1/keys/k", "").want(204)
					}
					path, body := "/v1/keys/k", map[string]string{"PUT": "2"}[method]
					if method == "POST" {
						path += "?incr=1"
					}
					before := d.get("/v1/keys/k").etag()
					d.do(method, path, body, strings.Split(strings.ReplaceAll(headers, "TAG", tag), "|")...).want(status)
					if changed := d.get("/v1/keys/k").etag() != before; changed != (method != "GET" && status < 300) {
						t.Errorf("%s with %s gave %d, and changed the key: %v", method, headers, status, changed)
					}
				}
			}
		}
	})
}

func TestOneOfManyWritersWinsAListOfTags(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 2)
		d := openOn(t, r.Node(r.Holders("k")[1]), httpapi.Limits{}) // a round trip away, so that all read before any writes
		tag := d.do("PUT", "/v1/keys/k", "").etag()
		statuses := make([]int, 8)
		var writers sync.WaitGroup
		for i := range statuses {
			writers.Go(func() { statuses[i] = d.do("PUT", "/v1/keys/k", "", `If-Match: "0", `+tag).status })
		}
		writers.Wait()
		if got := fmt.Sprint(statuses); strings.Count(got, "204") != 1 || strings.Count(got, "412") != 7 {
			t.Fatalf("got %s, want one 204 and 412 for the others", got)
		}
	})
}

func TestLifetimesAndCounters(t *testing.T) {
	virtual(t, func(t *testing.T) {
		d := open(t, httpapi.Limits{})
		d.do("PUT", "/v1/keys/n?ttl=2s", "40").want(204)
		tag := d.do("POST", "/v1/keys/n?incr=2", "").wantBody("42").etag()
		expiry, err := time.Parse(time.RFC3339, d.get("/v1/keys/n").wantBody("42").wantHeader("ETag", tag).header.Get("X-Ring-Expires-At"))
		if left := time.Until(expiry); err != nil || left < 1900*time.Millisecond || left > 2100*time.Millisecond {
			t.Fatalf("expires in %v, %v; want 2s", left, err)
		}
		time.Sleep(3 * time.Second)
		d.get("/v1/keys/n").want(404)
		d.do("POST", "/v1/keys/n?incr=-5", "").wantBody("-5")
		d.do("POST", "/v1/keys/n?incr=-9223372036854775808", "").want(409)
		d.do("PUT", "/v1/keys/n", "text").want(204)
		d.do("POST", "/v1/keys/n?incr=1", "").want(409)
	})
}

func TestMistakesAreNamedAndChangeNothing(t *testing.T) {
	virtual(t, func(t *testing.T) {
		d := open(t, httpapi.Limits{})
		d.do("PUT", "/v1/keys/k?ttl=30", "v").want(400, "30s")
		d.do("PUT", "/v1/keys/k?ttl=-1s", "v").want(400, "above zero")
		d.do("PUT", "/v1/keys/k?ttl=1s&ttl=2s", "v").want(400, "more than once")
		d.do("PUT", "/v1/keys/k?tll=1s", "v").want(400, `"tll"`)
		d.do("PUT", "/v1/keys/k?ttl=%zz", "v").want(400, "query")
		d.do("PUT", "/v1/keys/k", "v", "Content-Range: bytes 0-0/2").want(400, "Content-Range")
		d.do("POST", "/v1/keys/k", "v").want(400, "?incr=N", "PUT")
		d.do("POST", "/v1/keys/k?incr=1.5", "").want(400, "whole number")
		d.do("PATCH", "/v1/keys/k", "v").want(405).wantHeader("Allow", "GET, HEAD, PUT, POST, DELETE")
		d.do("DELETE", "/v1/keys?prefix=", "").want(405)
		d.get("/v1/keys?limit=0").want(400, "1 to 10000")
		d.get("/v1/keys?cursor=next").want(400, "cursor")
		d.get("/v1/lookup/a?key=b").want(400, "both")
		d.get("/k").want(404, "/v1/keys/")
		d.get("/debug/pprof/heap").want(404)
		d.get("/v1/keys").wantBody(`{"keys":[]}` + "\n")
	})
}

type listing struct {
	Keys []struct {
		Key       string `json:"key"`
		KeyBase64 []byte `json:"key_base64"`
		Version   uint64 `json:"version,string"`
	}
	Cursor string
}

func TestListing(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 2)
		doors := []*door{openOn(t, r.Node(0), httpapi.Limits{}), openOn(t, r.Node(1), httpapi.Limits{})}
		var ops []dht.Op
		for i := range 1500 {
			ops = append(ops, dht.Op{Kind: dht.OpPut, Key: fmt.Sprint("other/", i)})
		}
		for i := range 20 {
			ops = append(ops, dht.Op{Kind: dht.OpPut, Key: fmt.Sprint("a b/", []string{"\"\n", "\xff"}[i%2], i)},
				dht.Op{Kind: dht.OpPut, Key: fmt.Sprint("long/", strings.Repeat("é", 30_000), i)})
		}
		versions := map[string]uint64{}
		for i, result := range r.Node(0).Client().Batch(t.Context(), ops) {
			must(t, result.Err)
			versions[ops[i].Key] = result.Version
		}
		for query, want := range map[string]string{
			"prefix=a%20b/&limit=7": "[7 7 6]", "prefix=other": "[1000 500]", "prefix=long": "[18 2]", "prefix=none": "[0]",
			"prefix=&limit=": "[1000 540]", "limit=700": "[700 700 140]",
		} {
			var sizes []int
			unseen := maps.Clone(versions)
			for cursor := ""; cursor != "" || sizes == nil; { // each page from another node
				page := decode[listing](doors[len(sizes)%2].get("/v1/keys?" + query + "&cursor=" + cursor))
				sizes, cursor = append(sizes, len(page.Keys)), page.Cursor
				for _, entry := range page.Keys {
					key := entry.Key + string(entry.KeyBase64)
					if entry.Version != unseen[key] {
						t.Fatalf("%s: %.20q is unknown, repeated or of the wrong version", query, key)
					}
					delete(unseen, key)
				}
			}
			if got := fmt.Sprint(sizes); got != want {
				t.Errorf("%s: pages of %s keys, want %s", query, got, want)
			}
		}
	})
}

func TestStatusesOfARingInTrouble(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 3)
		holders := r.Holders("k")
		d := openOn(t, r.Node(holders[0]), httpapi.Limits{})
		d.do("PUT", "/v1/keys/k", "v").want(204)
		watch := d.watch("/v1/watch/k")
		watch.next()
		r.Kill(holders[1:]...)
		d.do("PUT", "/v1/keys/k", "w").want(504, "unknown")
		d.get("/v1/keys/k").want(503, "unavailable").wantHeader("Retry-After", "1")
		d.get("/v1/watch/k").want(503)
		d.get("/v1/keys").want(503)
		if e := watch.next(); e.name != "failure" || e.Status != 503 || !strings.Contains(e.Error, "unavailable") {
			t.Errorf("the watch got %+v, want a failure", e)
		}
		watch.wantEnd()

		d.get("/healthz").want(200)
		d.get("/readyz").want(503, "lease")
		d.get("/v1/ring").want(200, `"settled":false`)
		d.get("/page/picture").want(200, `"silent"`, `"no lease"`, `"unavailable"`)
		for series, want := range map[string]float64{
			"ringlet_ready": 0, "ringlet_lease_held": 0, "ringlet_served_ratio": 0,
			`ringlet_operation_failures_total{op="put",reason="unknown_outcome"}`: 1,
			`ringlet_operation_failures_total{op="get",reason="unavailable"}`:     1,
		} {
			if got := d.metric(series); got != want {
				t.Errorf("%s is %v, want %v", series, got, want)
			}
		}
		if d.metric("ringlet_arcs_unavailable") == 0 {
			t.Error("no arc is counted as unavailable")
		}
	})
}
