package cmdline

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
)

func TestFlagsAndVariables(t *testing.T) {
	for _, c := range []struct{ args, variable, value, want string }{
		{"--keys 010 --add 010", "", "", "{10 10 [] 0s false }"},
		{"--seed a,b --seed c --file \xff", "", "", "{0 0 [a b c] 0s false \xff}"},
		{"--keys 0x10", "", "", "--keys: want a whole number"},
		{"--add=-1", "", "", "zero or above"},
		{"--add 65536", "", "", "16 bits"},
		{"--seed=,", "", "", "--seed: must not be empty"},
		{"--file=", "", "", "--file: must not be empty"},
		{"", "DHT_KEYS", "010", "{10 0 [] 0s false }"},
		{"", "DHT_KEYS", "", "{0 0 [] 0s false }"},
		{"", "DHT_KEYS", "many", "from DHT_KEYS: want a whole number"},
		{"--keys 1", "DHT_KEYS", "2", "{1 0 [] 0s false }"},
		{"", "DHT_TTL", "1s", "{0 0 [] 1s false }"},
		{"--keep", "DHT_TTL", "1s", "{0 0 [] 0s true }"},
	} {
		t.Run(c.variable+" "+c.args, func(t *testing.T) {
			if c.variable != "" {
				t.Setenv(c.variable, c.value)
			}
			var flags struct {
				Keys int
				Add  uint16
				Seed List
				TTL  time.Duration `xor:"lifetime"`
				Keep bool          `xor:"lifetime"`
				File string
			}
			_, err := kong.Must(&flags, append(Decoders(), kong.Resolvers(kong.ResolverFunc(FromEnvironment)))...).Parse(strings.Fields(c.args))
			got := fmt.Sprint(flags)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
