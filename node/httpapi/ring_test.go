package httpapi_test

import (
	"math"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node/httpapi"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func TestCallersShareASurvey(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 2)
		d := openOn(t, r.Node(0), httpapi.Limits{})
		var pages sync.WaitGroup
		for range 20 {
			pages.Go(func() { d.get("/page/picture") })
		}
		pages.Wait()
		d.get("/v1/ring").want(200, `"settled":true`, `"replicas":3`, `"durable":false`)
		if surveys := d.metric("ringlet_http_surveys_total"); surveys != 1 {
			t.Fatalf("%v surveys, want 1", surveys)
		}

		r.Add(1)
		r.Settle()
		time.Sleep(time.Second)
		if ring := decode[dht.Ring](d.get("/v1/ring")); len(ring.Nodes) != 3 {
			t.Fatalf("a second later the ring has %d nodes, want 3", len(ring.Nodes))
		}
		want, err := r.Node(0).Client().Lookup(t.Context(), "..")
		must(t, err)
		for _, path := range []string{"/v1/lookup/..", "/v1/lookup/?key=.."} {
			if got := decode[dht.Location](d.get(path)); got.Point != want.Point || !reflect.DeepEqual(got.Holders, want.Holders) {
				t.Errorf("%s: got %+v, want %+v", path, got, want)
			}
		}
	})
}

func TestMetrics(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 3)
		d, other := openOn(t, r.Node(0), httpapi.Limits{}), openOn(t, r.Node(1), httpapi.Limits{})
		total := func(series string) float64 { return d.metric(series) + other.metric(series) }
		d.do("PUT", "/v1/keys/private-key", "private-value").want(204)
		d.get("/v1/keys/private-key").want(200)
		d.get("/v1/keys/private-absent").want(404)
		d.get("/v1/lookup/private-key").want(200)
		for series, want := range map[string]float64{
			`ringlet_operation_duration_seconds_count{op="put"}`: 1, `ringlet_operation_duration_seconds_count{op="get"}`: 2,
			`ringlet_operation_failures_total{op="get",reason="unavailable"}`: 0,
			"ringlet_ready": 1, "ringlet_keys": 1, "ringlet_arcs_short": 0, "ringlet_arcs_unavailable": 0, "ringlet_arcs_moving": 0,
			"ringlet_verdicts_total": 0, "ringlet_evicted_keys_total": 0,
		} {
			if got := d.metric(series); got != want {
				t.Errorf("%s is %v, want %v", series, got, want)
			}
		}
		if strings.Contains(d.get("/metrics").want(200, "go_goroutines").body, "private") {
			t.Error("the metrics hold a key or value")
		}

		r.Kill(2)
		r.Settle()
		for _, series := range []string{
			"ringlet_memory_bytes", "ringlet_memory_limit_bytes", "ringlet_lookups_total", "ringlet_lookup_hops_total", "ringlet_verdicts_total",
			`ringlet_moves_total{kind="take_over"}`, `ringlet_moves_total{kind="add"}`, "ringlet_arcs_short", `ringlet_arcs{role="backup"}`,
		} {
			if total(series) == 0 {
				t.Errorf("%s is zero after a failure", series)
			}
		}
		if served := total("ringlet_served_ratio"); math.Abs(served-1) > 1e-9 {
			t.Errorf("the nodes serve %v of the ring", served)
		}
	})
}
