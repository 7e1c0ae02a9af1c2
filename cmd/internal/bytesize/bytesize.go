// Package bytesize reads and prints numbers of bytes, alike for every command.
package bytesize

import (
	"bytes"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// A Size is a number of bytes.
type Size int64

// UnmarshalText reads a size such as 100, 4KiB or 1.5GB.
func (s *Size) UnmarshalText(text []byte) error {
	value, err := humanize.ParseBytes(string(text))
	// That drops commas, and so would take 1,5GiB for fifteen.
	if err != nil || value > math.MaxInt64 || bytes.ContainsRune(text, ',') {
		return fmt.Errorf("want a size such as 100, 256MiB or 1.5GB, not %q", text)
	}
	*s = Size(value)
	return nil
}

// String returns the size to a tenth of its unit, such as 1.5 GiB.
func (s Size) String() string {
	value, units := float64(s), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + units[0]
}
