package load

import (
	"math"
	"math/rand/v2"
)

const (
	keySize = 16
	// valueStarts is how many different values there are. It is a prime.
	valueStarts = 65_521
)

// A dataset gives each index a key, and a value that is the same in every run.
type dataset struct {
	first [keySize]byte // the key of index zero
	noise []byte        // each value is a window on it
	size  int
}

// newDataset has keys of an eight-byte prefix and eight digits.
func newDataset(prefix string, valueSize int) *dataset {
	noise := make([]byte, valueStarts+valueSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	return &dataset{first: [keySize]byte([]byte(prefix + "00000000")), noise: noise, size: valueSize}
}

// key spells the key out, which costs less than the cache miss of finding it in a table.
func (d *dataset) key(i int) string {
	key := d.first
	for at, n := keySize-1, uint32(i); n > 0; at, n = at-1, n/10 {
		key[at] = byte('0' + n%10)
	}
	return string(key[:])
}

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
