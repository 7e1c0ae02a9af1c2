package placement

// A tariff prices a load that is a fraction x above its target: x², and surcharge*(x-knee)² more
// beyond the knee.
type tariff struct{ knee, surcharge float64 }

// gentle looks after all nodes alike, which leaves the next joiner an easy task.
func gentle() tariff { return tariff{knee: 0.025, surcharge: 3} }

// stern looks after the fullest nodes first.
func stern() tariff { return tariff{knee: 0.03, surcharge: 100} }

func (t tariff) price(x float64) float64 {
	over := max(x-t.knee, 0)
	return x*x + t.surcharge*over*over
}

// rise returns half of the first and second derivatives of the price.
func (t tariff) rise(x float64) (slope, curve float64) {
	if x > t.knee {
		return x + t.surcharge*(x-t.knee), 1 + t.surcharge
	}
	return x, 1
}

// excess returns by what fraction of its target a gauge would be above it, with more added.
func (g *gauge) excess(more float64) float64 { return (g.load + more - g.target) * g.scale }

// cost returns the price of all the loads.
func (l *layout) cost() (sum float64) {
	for i := range l.gauges {
		sum += l.tariff.price(l.gauges[i].excess(0))
	}
	return sum
}
