package transport_test

import (
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func TestLargeFramesStayLittleAheadOfTheirReader(t *testing.T) {
	for _, path := range []struct {
		delay       time.Duration
		least, most uint64
	}{
		{20 * time.Microsecond, 32 << 10, 128 << 10},
		{10 * time.Millisecond, 256 << 10, 2 << 20}, // a far reader needs more, to be kept busy
	} {
		simulate(t, func(t *testing.T, w world) {
			w.SetDelay(path.delay)
			a, b := w.node(1), w.node(2)
			l := connect(t, a, b)
			l.Send(wire.Bulk, &note{kind: kindBlock})
			time.Sleep(time.Second)
			before := transport.BytesSent(l)
			l.Send(wire.Bulk, &note{kind: kindKeep, Data: make([]byte, 1<<20)})
			time.Sleep(time.Second)
			if ahead := transport.BytesSent(l) - before; ahead < path.least || ahead > path.most {
				t.Errorf("at a delay of %v, %d bytes were sent to a reader that has stopped", path.delay, ahead)
			}
			close(b.unblock)
			b.awaitKept(t, 1)
		})
	}
}
