//go:build !unix

package resp

import "math"

func openFileLimit() int { return math.MaxInt32 }
