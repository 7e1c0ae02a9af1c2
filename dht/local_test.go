package dht_test

import (
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/node/nodetest"
)

// Here only the network takes time, so a read that takes none has not used it.
func TestLocalReadUsesNoNetwork(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := nodetest.Start(t, 3)
		c := r.Node(0).Client()
		r.Net().SetDelay(time.Millisecond)
		for primary := range 3 {
			key := keyWhere(t, r, servedBy(primary))
			put(t, c, key, "value")
			start := time.Now()
			wantValue(t, c, key, "value")
			if took := time.Since(start); (took == 0) != (primary == 0) {
				t.Errorf("node 0 took %v to read a key of node %d", took, primary)
			}
		}
	})
}
