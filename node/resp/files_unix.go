//go:build unix

package resp

import (
	"math"
	"syscall"
)

// openFileLimit returns how many files the process may have open. Clients must not take them all,
// or the node could not open its next log file.
func openFileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
