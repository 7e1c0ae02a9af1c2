package load

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
)

// ErrUndecided means that the check of a history ran out of time or memory.
var ErrUndecided = errors.New("no verdict")

// A Report is what a run found.
type Report struct {
	Workload  Workload `json:"workload"`
	Keys      int      `json:"keys"`
	ValueSize int      `json:"value_size"`
	Callers   int      `json:"callers"`
	Batch     int      `json:"batch,omitempty"`
	Rate      float64  `json:"rate,omitempty"`
	Zipf      float64  `json:"zipf,omitempty"`
	Seconds   float64  `json:"seconds"`

	// Ops counts the calls that were answered. OpsPerSec leaves out those answered after the end.
	Ops       int     `json:"ops"`
	OpsPerSec float64 `json:"ops_per_sec"`
	// KeysPerSec is OpsPerSec times the keys in a call.
	KeysPerSec float64 `json:"keys_per_sec"`
	// HitRate is the fraction of the workload cache's answered calls that found their key.
	HitRate *float64 `json:"hit_rate,omitempty"`
	// The percentiles are of answered calls, in microseconds from when each was due.
	P50  float64 `json:"p50_us"`
	P99  float64 `json:"p99_us"`
	P999 float64 `json:"p999_us"`
	// LongestStall is the longest single call, answered or not, in milliseconds.
	LongestStall float64 `json:"longest_stall_ms"`

	// Unknown counts writes with an unknown outcome, and Errors every other call that failed.
	Unknown int `json:"unknown"`
	Errors  int `json:"errors"`
	// Wrong counts those of the Errors that were reads of a damaged or missing value.
	Wrong      int    `json:"wrong"`
	FirstError string `json:"first_error,omitempty"`
	// Missed counts the calls that fell due in a paced run and were never made.
	Missed int `json:"missed,omitempty"`

	// Linearizable is nil unless the run was verified, and true only if that was shown.
	Linearizable *bool  `json:"linearizable,omitempty"`
	Verdict      string `json:"verdict,omitempty"`
	// Checked counts the calls in the history, with the loading and the reading back.
	Checked int            `json:"checked,omitempty"`
	History history.Result `json:"-"`

	// Timeline is the run in at most 600 intervals, of equal length but for the last.
	Timeline []Interval `json:"-"`

	latencies          *hdrhistogram.Histogram
	firstWrong, unread error
}

// report must follow the last flush.
func (m *meter) report(cfg Config, elapsed time.Duration) *Report {
	r := &Report{
		Workload: cfg.Workload, Keys: cfg.Keys, ValueSize: int(cfg.ValueSize), Callers: cfg.Callers,
		Batch: cfg.Batch, Rate: cfg.Rate, Zipf: cfg.Zipf, Seconds: round(elapsed.Seconds(), 3),
		Unknown: m.unknown, Wrong: m.wrong, latencies: m.latencies, firstWrong: m.firstWrong,
	}
	const maxIntervals = 600
	together := int(elapsed/m.step)/maxIntervals + 1
	var all, inTime Interval
	for i, interval := range m.timeline {
		all.add(interval)
		if interval.Length = min(interval.Length, elapsed-time.Duration(i)*m.step); interval.Length > 0 {
			inTime.add(interval)
			if i%together == 0 {
				r.Timeline = append(r.Timeline, Interval{})
			}
			r.Timeline[i/together].add(interval)
		}
	}
	r.Ops, r.OpsPerSec, r.Errors = all.Answered, round(inTime.Rate(), 1), all.Failed-m.unknown
	r.KeysPerSec = round(inTime.Rate()*float64(max(cfg.Batch, 1)), 1)
	micros := func(percentile float64) float64 { return round(r.Latency(percentile).Seconds()*1e6, 1) }
	r.P50, r.P99, r.P999 = micros(50), micros(99), micros(99.9)
	r.LongestStall = round(all.Longest.Seconds()*1e3, 3)
	r.Missed = max(0, int(cfg.Rate*elapsed.Seconds())-all.Answered-all.Failed)
	if m.firstError != nil {
		r.FirstError = m.firstError.Error()
	}
	return r
}

func round(x float64, places int) float64 {
	return math.Round(x*math.Pow10(places)) / math.Pow10(places)
}

// Latency returns the time within which this percentage of the answered calls returned.
func (r *Report) Latency(percentile float64) time.Duration {
	return time.Duration(r.latencies.ValueAtPercentile(percentile))
}

// Err says why the run is a failure, if it is: with [ErrWrong], [ErrUndecided] or
// [dht.ErrUnavailable]. Calls that got no answer do not make it one, unless all did.
func (r *Report) Err() error {
	switch {
	case r.History.Verdict == history.NotLinearizable:
		return fmt.Errorf("%w: %w", ErrWrong, r.History.Err())
	case r.firstWrong != nil:
		return r.firstWrong
	case r.unread != nil:
		return r.unread
	case r.Ops == 0 && r.FirstError != "":
		return fmt.Errorf("%w: no call was answered", dht.ErrUnavailable)
	case r.Linearizable != nil && !*r.Linearizable:
		return fmt.Errorf("%w: the check ran out of time or memory on key %s; raise --check-timeout or --keys, or lower --callers",
			ErrUndecided, r.History.Key)
	}
	return nil
}
