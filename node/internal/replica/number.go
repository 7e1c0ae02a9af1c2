package replica

import (
	"bytes"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"sync"

	"github.com/ringlet-dht/ringlet/dht/protocol"
)

// Numbers are stored as text, and follow Valkey's rules so that its clients see no difference.

// addInteger adds n to an int64 in its one shortest spelling: no plus sign, spaces or leading zeros.
func addInteger(text []byte, n int64) (sumText []byte, sum int64, outcome protocol.Outcome) {
	const longest = len("-9223372036854775808")
	if len(text) > longest {
		return nil, 0, protocol.NotNumber
	}
	old, err := strconv.ParseInt(string(text), 10, 64)
	spelt := strconv.AppendInt(make([]byte, 0, longest), old, 10)
	switch {
	case err != nil || !bytes.Equal(spelt, text):
		return nil, 0, protocol.NotNumber
	case n > 0 && old > math.MaxInt64-n, n < 0 && old < math.MinInt64-n:
		return nil, 0, protocol.Overflow
	}
	return strconv.AppendInt(spelt[:0], old+n, 10), old + n, protocol.Done
}

// The range of an x87 long double, and the longest text that is read as one.
const (
	mantissaBits = 64
	maxExponent  = 16384
	minExponent  = -16444
	maxFloatText = 5<<10 - 1
)

// floatSyntax is that of C's strtold. It bounds the exponent, on which the cost of parsing depends.
var floatSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[+-]?(inf|infinity|[0-9.]+(e[+-]?0*[0-9]{1,5})?|0x[0-9a-f.]+(p[+-]?0*[0-9]{1,5})?)$`)
})

func parseFloat(text []byte) (*big.Float, bool) {
	if len(text) > maxFloatText {
		return nil, false
	}
	if text = bytes.ToLower(text); !floatSyntax().Match(text) {
		return nil, false
	}
	f, _, err := big.ParseFloat(string(bytes.TrimSuffix(text, []byte("inity"))), 0, mantissaBits, big.ToNearestEven)
	return f, err == nil && f.MantExp(nil) <= maxExponent && f.MantExp(nil) >= minExponent
}

// addFloat adds two numbers, and spells the sum with up to 17 decimals and no exponent.
func addFloat(a, b []byte) (sum []byte, outcome protocol.Outcome) {
	x, okX := parseFloat(a)
	y, okY := parseFloat(b)
	switch {
	case !okX || !okY:
		return nil, protocol.NotNumber
	case x.IsInf() || y.IsInf() || x.Add(x, y).MantExp(nil) > maxExponent:
		return nil, protocol.Overflow
	case x.MantExp(nil) < -mantissaBits: // which rounds to zero, but only after milliseconds of work
		return []byte("0"), protocol.Done
	}
	sum = bytes.TrimSuffix(bytes.TrimRight(x.Append(nil, 'f', 17), "0"), []byte("."))
	if string(sum) == "-0" {
		sum = sum[1:]
	}
	return sum, protocol.Done
}
