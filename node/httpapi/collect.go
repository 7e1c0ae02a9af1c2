package httpapi

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
)

// A nodeCollector reads the node's status for each scrape. It asks no other node, so a scrape
// costs the same on a ring of any size.
type nodeCollector struct{ server *Server }

// Describe sends nothing, which tells the registry that the set of metrics may vary.
func (nodeCollector) Describe(chan<- *prometheus.Desc) {}

func (c nodeCollector) Collect(metrics chan<- prometheus.Metric) {
	out := samples(metrics)
	out.gauge("ready", "Whether /readyz says yes.", oneIf(c.server.ready() == nil))
	client := c.server.client.Load()
	if client == nil {
		return
	}
	status, err := client.Status(c.server.serving)
	if err != nil {
		metrics <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	out.gauge("lease_held", "Whether the node holds its lease.", oneIf(status.Standing.Held))
	out.gauge("keys", "Copies of keys that the node holds.", float64(status.Keys))
	out.gauge("memory_bytes", "Memory of the node's table.", float64(status.Memory))
	out.gauge("memory_limit_bytes", "Limit on the memory of the node's table.", float64(status.MaxMemory))
	out.arcs(&status)

	counters := status.Counters
	out.counter("reads_total", "Read requests that reached the node, served or not.", counters.Reads)
	out.counter("writes_total", "Write requests that reached the node, served or not.", counters.Writes)
	out.counter("lookups_total", "Lookups that the node made, for callers and for moves.", counters.Lookups)
	out.counter("lookup_hops_total", "Hops of those lookups.", counters.Hops)
	out.counter("verdicts_total", "Verdicts that the node has learned of.", counters.Verdicts)
	out.counter("evicted_keys_total", "Keys evicted to make room.", counters.Evicted)
	out.counter("expired_keys_total", "Keys removed at the end of their lifetime.", counters.Expired)
	moves := prometheus.NewDesc("ringlet_moves_total", "Changes to an arc's holders that the node carried out.", []string{"kind"}, nil)
	for kind, n := range map[string]uint64{"take_over": counters.TakeOvers, "add": counters.Adds, "drop": counters.Drops} {
		metrics <- prometheus.MustNewConstMetric(moves, prometheus.CounterValue, float64(n), kind)
	}
}

type samples chan<- prometheus.Metric

func (s samples) arcs(status *dht.Status) {
	var served, short, unavailable, moving float64
	roles := map[protocol.Role]float64{protocol.Primary: 0, protocol.Backup: 0, protocol.Stale: 0, protocol.Newcomer: 0}
	for i := range status.Arcs {
		arc := &status.Arcs[i]
		roles[arc.Role]++
		serving := serves(arc, status.Standing.Held)
		served += oneIf(serving) * arc.Share()
		short += oneIf(arc.Role == protocol.Primary && len(arc.Members) < status.Replicas)
		unavailable += oneIf(arc.Role == protocol.Primary && !serving || len(arc.Awaited) > 0)
		moving += oneIf(arc.Move != "")
	}
	s.gauge("served_ratio", "Fraction of the ring that the node serves. Over all nodes it adds up to 1 unless keys are unavailable.", served)
	s.gauge("arcs_short", "Arcs of which the node is primary that have fewer copies than the ring's replicas.", short)
	s.gauge("arcs_unavailable", "Arcs with a copy on the node that wait for a silent node, or for this node's lease.", unavailable)
	s.gauge("arcs_moving", "Arcs that the node is moving or has yet to move.", moving)
	arcs := prometheus.NewDesc("ringlet_arcs", "Arcs with a copy on the node.", []string{"role"}, nil)
	for role, n := range roles {
		s <- prometheus.MustNewConstMetric(arcs, prometheus.GaugeValue, n, string(role))
	}
}

func (s samples) gauge(name, help string, value float64) {
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("ringlet_"+name, help, nil, nil), prometheus.GaugeValue, value)
}

func (s samples) counter(name, help string, value uint64) {
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("ringlet_"+name, help, nil, nil), prometheus.CounterValue, float64(value))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
