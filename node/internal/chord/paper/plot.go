package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A plot is a line chart whose x values are evenly spaced labels.
type plot struct {
	title, xLabel, yLabel string
	xs                    []string
	series                []series
}

type series struct {
	name string
	ys   []float64
}

const (
	width, height            = 640.0, 380.0
	left, right, top, bottom = 64.0, width - 32, 48.0, height - 56
)

func (p *plot) save(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(p.svg()), 0o644)
}

func (p *plot) svg() string {
	var b strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	text := func(x, y float64, anchor, s string) {
		add(`<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>`, x, y, anchor, s)
	}
	line := func(x1, y1, x2, y2 float64, colour string, thickness int) {
		add(`<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" stroke="%s" stroke-width="%d"/>`, x1, y1, x2, y2, colour, thickness)
	}
	step, ceiling := p.scale()
	x := func(i int) float64 { return left + (right-left)*float64(i)/float64(len(p.xs)-1) }
	y := func(v float64) float64 { return bottom - (bottom-top)*v/ceiling }

	add(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]g" height="%[2]g" viewBox="0 0 %[1]g %[2]g" font-family="sans-serif" font-size="13">`, width, height)
	add(`<rect width="%g" height="%g" fill="white"/>`, width, height)
	add(`<text x="%g" y="26" font-size="16">%s: %s</text>`, left, p.title, p.yLabel)
	text((left+right)/2, height-14, "middle", p.xLabel)
	for v := 0.0; v <= ceiling; v += step {
		line(left, y(v), right, y(v), "#dddddd", 1)
		text(left-10, y(v)+4, "end", fmt.Sprint(v))
	}
	for i, label := range p.xs {
		text(x(i), bottom+20, "middle", label)
	}
	for k, s := range p.series {
		colour := []string{"#0072b2", "#d55e00", "#009e73"}[k%3]
		for i, v := range s.ys {
			if i > 0 {
				line(x(i-1), y(s.ys[i-1]), x(i), y(v), colour, 2)
			}
			add(`<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"/>`, x(i), y(v), colour)
		}
		row := top + 14 + 18*float64(k)
		line(left+12, row, left+36, row, colour, 2)
		text(left+44, row+4, "start", s.name)
	}
	add(`</svg>`)
	return b.String()
}

// scale returns a round distance between grid lines, and the value of the top one.
func (p *plot) scale() (step, ceiling float64) {
	most := 1.0
	for _, s := range p.series {
		most = max(most, slices.Max(s.ys))
	}
	step = math.Pow(10, math.Floor(math.Log10(most)))
	if most/step < 3 {
		step /= 2
	}
	return step, step * math.Floor(most/step+1)
}
