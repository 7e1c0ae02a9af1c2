package httpapi

import (
	"errors"
	"log"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ringlet-dht/ringlet/dht"
)

const maxScrapes = 8

// metrics are what /metrics serves. Every label's values are fixed here, so none can hold a key.
type metrics struct {
	handler  http.Handler
	latency  map[dht.Kind]prometheus.Observer
	failures *prometheus.CounterVec
	refusals *prometheus.CounterVec
	surveys  prometheus.Counter
}

func newMetrics(s *Server, errorLog *log.Logger) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), nodeCollector{s})
	add := promauto.With(registry)
	m := &metrics{
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{
			ErrorLog: errorLog, ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: maxScrapes,
		}),
		latency: map[dht.Kind]prometheus.Observer{},
		failures: add.NewCounterVec(prometheus.CounterOpts{
			Name: "ringlet_operation_failures_total", Help: "Operations through this node that the ring could not serve.",
		}, []string{"op", "reason"}),
		refusals: add.NewCounterVec(prometheus.CounterOpts{
			Name: "ringlet_http_refusals_total", Help: "Requests and connections refused at a limit of the HTTP port.",
		}, []string{"limit"}),
		surveys: add.NewCounter(prometheus.CounterOpts{
			Name: "ringlet_http_surveys_total", Help: "Surveys of every node, made for the page and /v1/ring.",
		}),
	}
	latency := add.NewHistogramVec(prometheus.HistogramOpts{
		Name: "ringlet_operation_duration_seconds", Help: "Time taken by operations through this node, retries included.",
		Buckets: []float64{25e-6, 50e-6, 100e-6, 250e-6, 500e-6, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5},
	}, []string{"op"})
	for _, kind := range []dht.Kind{
		dht.OpGet, dht.OpStat, dht.OpPut, dht.OpDelete, dht.OpExpire, dht.OpIncr, dht.OpIncrFloat, dht.OpAppend, dht.OpSetRange,
	} {
		m.latency[kind] = latency.WithLabelValues(kind.String())
		for _, reason := range []string{reasonUnknown, reasonUnavailable, reasonFull} {
			m.failures.WithLabelValues(kind.String(), reason) // a counter must be seen at zero for its first rise to show
		}
	}
	for _, limit := range []string{limitConnections, limitHeads, limitBodies, limitWatches, limitListings, limitLookups} {
		m.refusals.WithLabelValues(limit)
	}
	gauge := func(name, help string, b *budget) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(b.used.Load()) })
	}
	gauge("ringlet_http_connections", "Open connections to the HTTP port.", &s.connections)
	gauge("ringlet_http_watches", "Open watches on the HTTP port.", &s.watches)
	gauge("ringlet_http_body_bytes", "Bytes of large values on their way through the HTTP port.", &s.bodies)
	return m
}

// Why an operation failed. A missing key or an unmet condition is an answer, not a failure.
const (
	reasonUnknown     = "unknown_outcome"
	reasonUnavailable = "unavailable"
	reasonFull        = "full"
)

// observe runs for every operation of the node's client, whichever door it came through.
func (m *metrics) observe(kind dht.Kind, took time.Duration, err error) {
	latency, ok := m.latency[kind]
	if !ok {
		return
	}
	latency.Observe(took.Seconds())
	switch {
	case err == nil:
	case errors.Is(err, dht.ErrUnknownOutcome):
		m.failures.WithLabelValues(kind.String(), reasonUnknown).Inc()
	case errors.Is(err, dht.ErrUnavailable):
		m.failures.WithLabelValues(kind.String(), reasonUnavailable).Inc()
	case errors.Is(err, dht.ErrFull):
		m.failures.WithLabelValues(kind.String(), reasonFull).Inc()
	}
}
