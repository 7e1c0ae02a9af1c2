package replica

import (
	"math/big"
	"testing"

	"github.com/ringlet-dht/ringlet/dht/protocol"
)

func FuzzNumbers(f *testing.F) {
	for _, text := range []string{"0", "-9223372036854775808", "1.5e3", "0x1p-2", "inf", ".", "1e4932", "1e-99999"} {
		f.Add([]byte(text), int64(-1))
	}
	f.Fuzz(func(t *testing.T, text []byte, n int64) {
		if sumText, sum, outcome := addInteger(text, n); outcome == protocol.Done {
			old, _ := new(big.Int).SetString(string(text), 10)
			if want := old.Add(old, big.NewInt(n)); want.String() != string(sumText) || want.Int64() != sum {
				t.Fatalf("%s + %d = %s, %d", text, n, sumText, sum)
			}
		}
		if sum, outcome := addFloat(text, []byte("1")); outcome == protocol.Done {
			if _, ok := parseFloat(sum); !ok {
				t.Fatalf("%s + 1 = %s, which is no number", text, sum)
			}
		}
	})
}
