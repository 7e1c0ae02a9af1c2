package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-isatty"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/load"
	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/target"
)

type results struct {
	target.Info
	*load.Report
	Picture string `json:"picture,omitempty"`
}

func (r results) print(w io.Writer, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	}
	var b strings.Builder
	row := func(name, format string, args ...any) {
		fmt.Fprintf(&b, "%-9s %s\n", name, fmt.Sprintf(format, args...))
	}
	skew := "uniform"
	if r.Zipf > 0 {
		skew = fmt.Sprintf("Zipf %v", r.Zipf)
	}
	row("target", "%s", describeTarget(r.Info))
	row("workload", "%s: %s (%s), values of %s, %s, %v s", r.Workload, count(r.Keys, "key", "keys"), skew,
		count(r.ValueSize, "byte", "bytes"), count(r.Callers, "caller", "callers"), r.Seconds)
	row("rate", "%s calls/s", grouped(int(r.OpsPerSec+0.5)))
	if r.Batch > 0 {
		row("", "%s keys/s, in batches of %s", grouped(int(r.KeysPerSec+0.5)), grouped(r.Batch))
	}
	if r.Missed*100 > r.Ops {
		row("", "below --rate %v: %s fell due and were never made", r.Rate, count(r.Missed, "call", "calls"))
	}
	row("latency", "p50 %v, p99 %v, p99.9 %v; longest call %v", brief(r.Latency(50)), brief(r.Latency(99)),
		brief(r.Latency(99.9)), brief(time.Duration(r.LongestStall*float64(time.Millisecond))))
	row("calls", "%s answered, %s unknown, %s", grouped(r.Ops), grouped(r.Unknown), count(r.Errors, "error", "errors"))
	if r.Wrong > 0 {
		row("", "%s of a damaged or missing value", count(r.Wrong, "read", "reads"))
	}
	if r.FirstError != "" {
		row("", "first: %s", r.FirstError)
	}
	if r.HitRate != nil {
		row("hit rate", "%.2f %%", 100**r.HitRate)
	}
	if r.Verdict != "" {
		row("history", "%s (%s)", r.Verdict, count(r.Checked, "call", "calls"))
	}
	if r.Picture != "" {
		row("", "key %s is drawn in %s", r.History.Key, r.Picture)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func describeTarget(info target.Info) string {
	place := "in memory"
	if info.OnDisk {
		place = "on disk"
	}
	name := info.Name + map[string]string{"embedded": " (embedded)", "redis": " (Redis door)", "http": " (HTTP door)"}[info.Via]
	if info.Nodes > 0 {
		name += ", " + count(info.Nodes, "node", "nodes")
	}
	text := fmt.Sprintf("%s, %s %s", name, count(info.Copies, "copy", "copies"), place)
	if info.Confirmed < info.Copies {
		text += fmt.Sprintf(" (%d before a write counts)", info.Confirmed)
	}
	return text
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return grouped(n) + " " + many
}

func grouped(n int) string { return humanize.Comma(int64(n)) }

// brief rounds to three digits.
func brief(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

// progress writes to standard error: on a terminal one line that changes, elsewhere a line each time.
type progress struct {
	w        io.Writer
	flags    *flags
	terminal bool
}

func newProgress(w io.Writer, f *flags) *progress {
	file, ok := w.(*os.File)
	return &progress{w: w, flags: f, terminal: ok && isatty.IsTerminal(file.Fd())}
}

func (p *progress) show(at load.Progress) {
	line := string(at.Phase)
	switch {
	case at.Keys > 0:
		line += fmt.Sprintf(": %s of %s", grouped(at.Keys), grouped(p.flags.Keys))
	case at.Elapsed > 0:
		line += fmt.Sprintf(": %v of %v, %s calls/s, longest %v", at.Elapsed.Round(time.Second), p.flags.Duration,
			grouped(int(at.Recent.Rate())), brief(at.Recent.Longest))
		if at.Recent.Failed > 0 {
			line += fmt.Sprintf(", %s failed", grouped(at.Recent.Failed))
		}
	}
	if !p.terminal {
		line += "\n"
	}
	p.clear()
	p.write(line)
}

// say writes a line that stays.
func (p *progress) say(format string, args ...any) {
	p.clear()
	p.write(fmt.Sprintf(format, args...) + "\n")
}

func (p *progress) clear() {
	if p.terminal {
		p.write("\r\x1b[K")
	}
}

func (p *progress) write(text string) {
	_, _ = io.WriteString(p.w, text) // a run is worth finishing even if nobody is watching
}
