package load

import (
	"math"
	"math/rand/v2"
	"strings"
)

const (
	keySize = 16
	// valueStarts is how many different values there are. It is a prime.
	valueStarts = 65_521
)

// A dataset has every key and value ready, so that a call builds neither.
type dataset struct {
	keys  string // all of them, end to end
	noise []byte // each value is a window on it
	size  int
}

// newDataset makes keys of an eight-byte prefix and eight digits. Values are the same in every run.
func newDataset(prefix string, keys, valueSize int) *dataset {
	var all strings.Builder
	all.Grow(keys * keySize)
	key := []byte(prefix + "00000000")
	for i := range keys {
		for at, n := keySize-1, i; n > 0; at, n = at-1, n/10 {
			key[at] = byte('0' + n%10)
		}
		all.Write(key)
	}
	noise := make([]byte, valueStarts+valueSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	return &dataset{keys: all.String(), noise: noise, size: valueSize}
}

func (d *dataset) key(i int) string { return d.keys[i*keySize : (i+1)*keySize] }

func (d *dataset) value(n uint64) []byte { return d.noise[n%valueStarts:][:d.size] }

// A chooser turns a random number into a key's index in constant time, by Walker's alias method.
type chooser struct {
	keys    uint64
	columns []column // nil if all keys are alike
}

// A column stands for its own key with a chance of keep in 2^32, and otherwise for the alias.
type column struct{ keep, alias uint32 }

// newChooser gives key i a weight of 1/(i+1)^exponent.
func newChooser(keys int, exponent float64) chooser {
	c := chooser{keys: uint64(keys)}
	if exponent == 0 {
		return c
	}
	heights, sum := make([]float64, keys), 0.0
	for i := range heights {
		heights[i] = math.Pow(float64(i+1), -exponent)
		sum += heights[i]
	}
	c.columns = make([]column, keys)
	var short, tall []uint32
	sortIn := func(i uint32) {
		if heights[i] < 1 {
			short = append(short, i)
		} else {
			tall = append(tall, i)
		}
	}
	for i := range uint32(keys) {
		heights[i] *= float64(keys) / sum
		c.columns[i].alias = i
		sortIn(i)
	}
	for len(short) > 0 && len(tall) > 0 {
		s, t := short[len(short)-1], tall[len(tall)-1]
		short, tall = short[:len(short)-1], tall[:len(tall)-1]
		c.columns[s] = column{keep: uint32(heights[s] * (1 << 32)), alias: t}
		heights[t] -= 1 - heights[s]
		sortIn(t)
	}
	return c
}

func (c chooser) choose(random uint64) int {
	i := (random >> 32) * c.keys >> 32
	if c.columns != nil && uint32(random) >= c.columns[i].keep {
		return int(c.columns[i].alias)
	}
	return int(i)
}
