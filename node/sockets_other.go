//go:build !unix

package node

import "math"

func openFileLimit() int { return math.MaxInt32 }
