package load

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/cmd/internal/bytesize"
	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
)

// The limits of a run.
const (
	MaxKeys    = 100_000_000
	MaxCallers = 65_536
	MaxRate    = 100_000_000
	MaxZipf    = 10
	MaxBatch   = 10_000
	// MaxVerifiedCalls and MaxVerifiedKeys bound the memory of a verified run's history.
	MaxVerifiedCalls = 2_000_000
	MaxVerifiedKeys  = 200_000
)

// A Workload names a mix of reads and writes.
type Workload string

// The workloads whose calls are not plain gets and puts.
const (
	// Incr adds one to counters.
	Incr Workload = "incr"
	// Cache reads keys, and stores those that it does not find.
	Cache Workload = "cache"
)

// operates reports whether the workload is a target.Operation, by that name.
func (w Workload) operates() bool {
	return slices.Contains([]Workload{"cas", "del", "expire", "append", "scan", "lock", "watch"}, w)
}

// reads returns how many calls in a hundred are reads.
func (w Workload) reads() (percent uint32, ok bool) {
	switch w {
	case "put", Incr:
		return 0, true
	case "a":
		return 50, true
	case "b":
		return 95, true
	case "get", "c", Cache:
		return 100, true
	}
	return 0, w.operates()
}

// Config describes a run. Its fields are dhtbench's flags.
type Config struct {
	Workload  Workload
	Keys      int
	ValueSize bytesize.Size
	Callers   int
	Duration  time.Duration
	// Calls, unless zero, ends the run sooner: when each caller has made its share of so many.
	Calls int
	// Batch, unless zero, is how many keys each call reads or writes.
	Batch int
	// Sequence, unless zero, names each caller's choice of keys, so that it can be repeated.
	Sequence uint64
	// Rate is how many calls fall due each second. At zero, each caller calls again at once.
	Rate float64
	// Zipf is the exponent of the keys' popularity. At zero, all are alike.
	Zipf float64
	// NoLoad relies on the keys of an earlier run with the same Keys and ValueSize.
	NoLoad bool
	// Verify records the calls and checks them, for CheckTimeout at most.
	Verify       bool
	CheckTimeout time.Duration
	// Timeout is the target's own. Loading a key, or reading it back, is tried for twice as long.
	Timeout time.Duration
}

// Validate returns an error that names the first flag with a value that cannot be run.
func (c Config) Validate() error {
	_, known := c.Workload.reads()
	switch {
	case !known:
		return fmt.Errorf("--workload must be get, put, incr, cache, cas, del, expire, append, scan, lock, watch, a, b or c, not %q", c.Workload)
	case c.Keys < 1 || c.Keys > MaxKeys:
		return fmt.Errorf("--keys must be from 1 to %d, not %d", MaxKeys, c.Keys)
	case c.ValueSize < 0 || c.ValueSize > dht.MaxValueSize:
		return errors.New("--value-size must be from 0 to 16MiB")
	case c.Callers < 1 || c.Callers > MaxCallers:
		return fmt.Errorf("--callers must be from 1 to %d, not %d", MaxCallers, c.Callers)
	case c.Duration <= 0:
		return fmt.Errorf("--duration must be above zero, not %v", c.Duration)
	case c.Timeout <= 0:
		return fmt.Errorf("--timeout must be above zero, not %v", c.Timeout)
	case !(c.Rate >= 0 && c.Rate <= MaxRate):
		return fmt.Errorf("--rate must be from 0 to %d calls a second, not %v", MaxRate, c.Rate)
	case !(c.Zipf >= 0 && c.Zipf <= MaxZipf):
		return fmt.Errorf("--zipf must be from 0 to %d, such as 0.99, not %v", MaxZipf, c.Zipf)
	case c.Calls < 0:
		return fmt.Errorf("--calls cannot be negative, as %d is", c.Calls)
	case c.Calls > 0 && c.Rate > 0:
		return errors.New("--calls cannot go with --rate; there, --duration sets the number of calls")
	case c.Batch < 0 || c.Batch > MaxBatch:
		return fmt.Errorf("--batch must be from 1 to %d, not %d", MaxBatch, c.Batch)
	case c.Batch > 0 && (c.Verify || c.Workload == Incr || c.Workload == Cache || c.Workload.operates()):
		return errors.New("--batch makes plain gets and puts: it takes the workloads get, put, a, b and c, without --verify")
	case !c.Verify:
		return nil
	case c.Workload == Cache, c.Workload.operates():
		return errors.New("--verify makes its own mix of calls: it takes the workloads get, put, incr, a, b and c")
	case c.NoLoad:
		return errors.New("--verify uses new keys, so it cannot go with --no-load")
	case c.CheckTimeout <= 0:
		return fmt.Errorf("--check-timeout must be above zero, not %v", c.CheckTimeout)
	case c.ValueSize < history.MinValueSize:
		return fmt.Errorf("--verify needs a --value-size of at least %d, to make each value unique", history.MinValueSize)
	case c.Keys > MaxVerifiedKeys:
		return fmt.Errorf("--verify takes at most %d keys, not %d", MaxVerifiedKeys, c.Keys)
	case c.Rate*c.Duration.Seconds() > MaxVerifiedCalls:
		return fmt.Errorf("--verify records at most %d calls: lower --rate or --duration", MaxVerifiedCalls)
	}
	return nil
}
