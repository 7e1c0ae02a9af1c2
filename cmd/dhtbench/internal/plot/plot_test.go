package plot

import (
	"bytes"
	"encoding/xml"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/load"
)

func TestOddRunsGiveValidSVG(t *testing.T) {
	for name, timeline := range map[string][]load.Interval{
		"no time":     nil,
		"only stalls": {{Length: time.Second}, {Length: time.Second}},
		"failures":    {{Length: time.Second, Answered: 1e6, Longest: time.Microsecond}, {Length: time.Second, Failed: 3, Longest: time.Minute}},
	} {
		svg := SVG("a <title> & more", &load.Report{Timeline: timeline})
		if err := xml.Unmarshal(svg, new(struct{})); err != nil || bytes.Contains(svg, []byte("NaN")) || bytes.Contains(svg, []byte("Inf")) {
			t.Errorf("%s (%v):\n%s", name, err, svg)
		}
	}
}
