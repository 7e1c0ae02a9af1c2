package placement

import "math"

// A pool is some nodes that divide an amount of copies among them by weight.
type pool struct {
	nodes   []int     // by index in the view
	weights []float64 // as fractions of the largest in the view
}

// targets returns the load that each node should have.
func (v View) targets() []Load {
	var weight, served float64
	for _, n := range v.Nodes {
		weight, served = weight+n.Weight, served+n.Load.Primary
	}
	zones, divide := v.pools(func(n Node) string { return n.Zone }), v.divideSample
	if v.Whole() {
		served, divide = 1, v.divideRing
	}
	targets := make([]Load, len(v.Nodes))
	for p, copies := range divide(zones) {
		level := solve(copies, p.holds)
		for k, i := range p.nodes {
			primary := served * (v.Nodes[i].Weight / weight)
			targets[i] = Load{Primary: primary, Copies: max(min(level*p.weights[k], 1), primary)}
		}
	}
	return targets
}

// divideRing says how many copies of the ring each zone should hold. No zone has two copies of a
// key while another has none.
func (v View) divideRing(zones []*pool) map[*pool]float64 {
	copies := min(v.Replicas, len(v.Nodes))
	least, most := 0.0, math.Inf(1)
	if len(zones) <= copies {
		least = 1
	}
	if len(zones) >= copies {
		most = 1
	}
	holds := func(zone *pool, level float64) float64 { return min(max(zone.holds(level), least), most) }
	level := solve(float64(copies), func(level float64) (sum float64) {
		for _, zone := range zones {
			sum += holds(zone, level)
		}
		return sum
	})
	amounts := map[*pool]float64{}
	for _, zone := range zones {
		amounts[zone] = holds(zone, level)
	}
	return amounts
}

// divideSample is divideRing where the size of the zones is not known. A zone that seems to hold
// one copy of everything keeps what it has, and the others share theirs.
func (v View) divideSample(zones []*pool) map[*pool]float64 {
	var weight float64
	zoneWeight := map[string]float64{}
	for _, n := range v.Nodes {
		weight += n.Weight
		zoneWeight[n.Zone] += n.Weight
	}
	amounts := map[*pool]float64{}
	for _, p := range v.pools(func(n Node) string {
		if len(zones) <= v.Replicas || zoneWeight[n.Zone]*float64(v.Replicas) >= weight {
			return "zone " + n.Zone
		}
		return "the others"
	}) {
		for _, i := range p.nodes {
			amounts[p] += v.Nodes[i].Load.Copies
		}
	}
	return amounts
}

// pools groups the nodes that have the same name.
func (v View) pools(name func(Node) string) (pools []*pool) {
	var heaviest float64
	for _, n := range v.Nodes {
		heaviest = max(heaviest, n.Weight)
	}
	named := map[string]*pool{}
	for i, n := range v.Nodes {
		p := named[name(n)]
		if p == nil {
			p = new(pool)
			named[name(n)], pools = p, append(pools, p)
		}
		p.nodes, p.weights = append(p.nodes, i), append(p.weights, n.Weight/heaviest)
	}
	return pools
}

// holds returns the pool's copies if each unit of weight has level, and no node more than all keys.
func (p *pool) holds(level float64) (sum float64) {
	for _, weight := range p.weights {
		sum += min(level*weight, 1)
	}
	return sum
}

// solve returns the level at which a rising function reaches want.
func solve(want float64, f func(level float64) float64) float64 {
	low, high := 0x1p-100, 0x1p100
	for range 48 {
		if middle := math.Sqrt(low * high); f(middle) < want {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}
