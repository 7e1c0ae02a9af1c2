//go:build !race

// These tests count bytes. They need so many keys that the race detector would take a minute over them.

package node_test

import (
	"bytes"
	"flag"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
	"github.com/ringlet-dht/ringlet/transport"
)

var returningKeys = flag.Int("returning-keys", 150_000, "keys in TestReturningNodeReceivesOnlyWhatChanged")

// A meter is a network that counts the bytes of the packets that reach its host.
type meter struct {
	transport.Network
	received *atomic.Int64
}

func (m meter) Listen(addr string) (net.PacketConn, error) {
	conn, err := m.Network.Listen(addr)
	return meteredConn{conn, m.received}, err
}

type meteredConn struct {
	net.PacketConn
	received *atomic.Int64
}

func (c meteredConn) ReadFrom(p []byte) (int, net.Addr, error) {
	n, from, err := c.PacketConn.ReadFrom(p)
	c.received.Add(int64(n))
	return n, from, err
}

func (meteredConn) SetReadBuffer(int) error  { return nil }
func (meteredConn) SetWriteBuffer(int) error { return nil }

func TestReturningNodeReceivesOnlyWhatChanged(t *testing.T) {
	virtual(t, func(t *testing.T) {
		const keySize, valueSize = 16, 100
		var received atomic.Int64
		r := startDurable(t, 3, func(i int, cfg *node.Config) {
			if i == 2 {
				cfg.Network = meter{cfg.Network, &received}
			}
		})
		keys := make([]string, *returningKeys)
		for i := range keys {
			keys[i] = fmt.Sprintf("%0*d", keySize, i)
		}
		c := r.Node(0).Client()
		write := func(b byte) func(string) error {
			return func(key string) error { return errOf(c.Put(t.Context(), key, bytes.Repeat([]byte{b}, valueSize))) }
		}
		eachKey(t, keys, write('a'))
		before := status(t, r, 2)
		r.PowerCut(2)
		r.Settle()
		half := len(keys) / 200
		eachKey(t, keys[:half], write('b'))
		eachKey(t, keys[half:2*half], func(key string) error { return c.Delete(t.Context(), key) })

		received.Store(0)
		r.Restart(2)
		await(t, 10*time.Second, "the node to hold every arc again", func() bool {
			s := status(t, r, 2)
			return s.Incarnation > before.Incarnation && int(s.Keys) == len(keys)-half
		})
		wantCopies(t, r, 3*(len(keys)-half))
		got, data := received.Load(), int64(len(keys)*(keySize+valueSize))
		t.Logf("received %d bytes, %.2f %% of its %d", got, 100*float64(got)/float64(data), data)
		if got*20 >= data {
			t.Error("that is 5 % or more")
		}

		r.Stop(0)
		r.Stop(1)
		wantValue(t, r.Node(2).Client(), keys[0], string(bytes.Repeat([]byte{'b'}, valueSize)))
	})
}

func TestDirectoryStaysWithinThreeTimesItsData(t *testing.T) {
	virtual(t, func(t *testing.T) {
		const keySize, valueSize = 16, 1000
		r := startDurable(t, 1, fewPositions)
		keys := make([]string, 10_000)
		for i := range keys {
			keys[i] = fmt.Sprintf("%0*d", keySize, i)
		}
		live, peak := int64(len(keys)*(keySize+valueSize)), int64(0)
		var value []byte
		for lap := range 6 {
			value = bytes.Repeat([]byte{byte(lap)}, valueSize)
			c := r.Node(0).Client()
			// After the first lap half are never written again, so only the log's cleaning keeps them.
			for some := range slices.Chunk(keys[min(lap, 1)*len(keys)/2:], 100) {
				eachKey(t, some, func(key string) error { return errOf(c.Put(t.Context(), key, value)) })
				peak = max(peak, r.Disk(0).Size(nodetest.DataDir))
			}
			if lap%2 == 1 {
				r.PowerCut(0)
				r.Restart(0)
			}
		}
		if t.Logf("peak %.2f times the keys and values", float64(peak)/float64(live)); peak > 3*live {
			t.Error("that is more than 3")
		}
		wantCopies(t, r, len(keys))
		wantValue(t, r.Node(0).Client(), keys[0], string(make([]byte, valueSize)))
		wantValue(t, r.Node(0).Client(), keys[len(keys)-1], string(value))
	})
}
