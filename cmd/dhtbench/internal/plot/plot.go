// Package plot draws a run as SVG: its rate and its longest call over time, and its latencies.
package plot

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"strconv"
	"time"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/load"
)

// The layout, in pixels.
const (
	width, left, right       = 820, 70, 790
	top, panelHeight, stride = 80, 150, 220
)

type point struct{ x, y float64 }

// An axis runs from its first tick to its last.
type axis []tick

type tick struct {
	at    float64
	label string
}

func (a axis) fraction(v float64) float64 {
	first, last := a[0].at, a[len(a)-1].at
	return min(max((v-first)/(last-first), 0), 1)
}

type panel struct {
	title       string
	x, y        axis
	line, marks []point
}

// SVG returns the picture of a run.
func SVG(title string, r *load.Report) []byte {
	panels := append(overTime(r.Timeline), percentiles(r))
	var b bytes.Buffer
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#333">`+"\n",
		width, top+len(panels)*stride-30)
	fmt.Fprintf(&b, `<rect width="100%%" height="100%%" fill="white"/><text x="%d" y="30" font-size="14">%s</text>`+"\n",
		left, html.EscapeString(title))
	for i, p := range panels {
		p.draw(&b, float64(top+i*stride))
	}
	b.WriteString("</svg>\n")
	return b.Bytes()
}

func overTime(timeline []load.Interval) []panel {
	rate, longest := panel{title: "Calls answered per second"}, panel{title: "Longest call"}
	var elapsed time.Duration
	peak := 1.0
	for _, interval := range timeline {
		elapsed += interval.Length
		at := point{elapsed.Seconds(), interval.Rate()}
		rate.line, peak = append(rate.line, at), max(peak, at.y)
		if interval.Failed > 0 {
			rate.title, rate.marks = "Calls answered per second (red: some failed)", append(rate.marks, at)
		}
		if interval.Longest > 0 {
			longest.line = append(longest.line, point{at.x, logarithm(interval.Longest)})
		}
	}
	rate.x = linearAxis(max(elapsed.Seconds(), 0.001), func(v float64) string { return short(v) + " s" })
	rate.y = linearAxis(peak, func(v float64) string {
		if v >= 1000 {
			return short(v/1000) + "k"
		}
		return short(v)
	})
	longest.x, longest.y = rate.x, durationAxis(longest.line)
	return []panel{rate, longest}
}

// percentiles gives each further nine of a percentile the same width.
func percentiles(r *load.Report) panel {
	p := panel{title: "Latency by percentile", x: axis{{0, "0"}, {math.Log10(2), "50"}, {1, "90"}, {2, "99"}, {3, "99.9"}, {4, "99.99"}}}
	for i := 1; i <= 200 && r.Ops > 0; i++ {
		nines := float64(i) / 50
		p.line = append(p.line, point{nines, logarithm(r.Latency(100 - 100*math.Pow(10, -nines)))})
	}
	p.y = durationAxis(p.line)
	return p
}

func logarithm(d time.Duration) float64 { return math.Log10(float64(max(d, 1))) }

func short(v float64) string { return strconv.FormatFloat(v, 'g', 6, 64) }

// linearAxis goes from zero to limit, or just past it, in round steps.
func linearAxis(limit float64, label func(float64) string) axis {
	const maxSteps = 6
	step := math.Pow(10, math.Floor(math.Log10(limit/maxSteps)))
	for _, factor := range []float64{2, 2.5, 2} {
		if limit > step*maxSteps {
			step *= factor
		}
	}
	var a axis
	for i := range int(math.Ceil(limit/step-1e-6)) + 1 {
		a = append(a, tick{float64(i) * step, label(float64(i) * step)})
	}
	return a
}

// durationAxis has the powers of ten around points whose heights are logarithms.
func durationAxis(points []point) axis {
	low, high := 6.0, 6.0
	for _, p := range points {
		low, high = min(low, p.y), max(high, p.y)
	}
	var a axis
	for power := int(low); power <= int(high)+1; power++ {
		a = append(a, tick{float64(power), time.Duration(math.Pow10(power)).String()})
	}
	return a
}

func (p panel) draw(b *bytes.Buffer, y0 float64) {
	x := func(v float64) float64 { return left + (right-left)*p.x.fraction(v) }
	y := func(v float64) float64 { return y0 + panelHeight*(1-p.y.fraction(v)) }
	fmt.Fprintf(b, `<text x="%d" y="%.0f" font-weight="bold">%s</text>`+"\n", left, y0-12, p.title)
	for _, t := range p.y {
		fmt.Fprintf(b, `<path d="M%d %.1fH%d" stroke="#ddd"/><text x="%d" y="%.1f" text-anchor="end">%s</text>`+"\n",
			left, y(t.at), right, left-8, y(t.at)+4, t.label)
	}
	for _, t := range p.x {
		fmt.Fprintf(b, `<path d="M%.1f %.0fv%d" stroke="#ddd"/><text x="%.1f" y="%.0f" text-anchor="middle">%s</text>`+"\n",
			x(t.at), y0, panelHeight, x(t.at), y0+panelHeight+18, t.label)
	}
	b.WriteString(`<polyline fill="none" stroke="#1f6fb2" stroke-width="1.5" points="`)
	for _, pt := range p.line {
		fmt.Fprintf(b, "%.1f,%.1f ", x(pt.x), y(pt.y))
	}
	b.WriteString("\"/>\n")
	for _, pt := range p.marks {
		fmt.Fprintf(b, `<circle cx="%.1f" cy="%.1f" r="3" fill="#c62828"/>`+"\n", x(pt.x), y(pt.y))
	}
}
