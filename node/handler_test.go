package node_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// nonsense is a body that no message has.
type nonsense struct{ kind wire.Kind }

func (n nonsense) Kind() wire.Kind { return n.kind }

func (nonsense) Code(c *wire.Codec) { c.Float(new(0.5)) }

func TestMalformedCallsAreRejectedAndNodeServesOn(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 1)
		put(t, r.Client(), "k", "v")
		endpoint, err := transport.Open(transport.Config{Network: r.Network(1)})
		must(t, err)
		defer endpoint.Kill()
		link := endpoint.Link(wire.Peer{Addr: addr(0)})

		calls := []wire.Message{
			&protocol.Request{Op: 99},
			&protocol.Request{Key: make([]byte, dht.MaxKeySize+1)},
			&protocol.Request{Op: protocol.Put, Key: []byte("k"), TTL: -1},
			&protocol.Request{Op: protocol.Delete, Key: []byte("k"), Flags: 1 << 15},
		}
		for kind := wire.ClientKinds; kind <= wire.ReachKinds; kind++ {
			calls = append(calls, nonsense{kind})
		}
		for _, call := range calls {
			wantError(t, link.Call(t.Context(), call, nil), transport.ErrRejected, "malformed")
		}
		var reply protocol.Reply
		if err := link.Call(t.Context(), &protocol.Request{Key: []byte("k")}, &reply); err != nil || string(reply.Value) != "v" {
			t.Fatalf("on the same link, a get returns %+v, %v", reply, err)
		}
	})
}

func TestBadMessagesCloseOnlyTheirLink(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 1)
		put(t, r.Client(), "k", "v")
		for _, id := range []wire.NodeID{0, 7} { // a client, and a node of this ring
			endpoint, err := transport.Open(transport.Config{ID: id, Network: r.Network(1)})
			must(t, err)
			defer endpoint.Kill()
			endpoint.SetGroup(uint64(status(t, r, 0).RingID))
			for kind := wire.ClientKinds; kind <= wire.ReplicaKinds+wire.KindsPerLayer; kind += wire.KindsPerLayer {
				link := endpoint.Link(wire.Peer{Addr: addr(0)})
				link.Send(wire.Control, nonsense{kind})
				await(t, time.Second, "the link to close", func() bool { return link.Err() != nil })
			}
		}
		wantValue(t, r.Client(), "k", "v")
	})
}

// F23: more callers give up than a link has slots, and leave no slot or goroutine behind. It counts
// the goroutines of the whole process, so it runs alone.
func TestF23CallersThatGiveUpLeakNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callers = 1024
		r := start(t, 3)
		key := keyServedBy(t, r, 0)
		dialled, embedded := r.Client(), r.Node(0).Client()
		put(t, dialled, key, "v")
		put(t, embedded, key, "v")
		synctest.Wait()
		before := runtime.NumGoroutine()

		giveUp := func(c *dht.Client, calls int) {
			var all sync.WaitGroup
			for caller := range callers {
				all.Go(func() {
					for range calls {
						ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
						var err error
						if caller%16 == 0 {
							_, err = c.Put(ctx, key, []byte("v"))
						} else {
							_, err = c.Get(ctx, key)
						}
						cancel()
						if err != nil && !errors.Is(err, context.DeadlineExceeded) {
							t.Errorf("a caller that gave up got %v", err)
							return
						}
					}
				})
			}
			all.Wait()
		}
		r.Pause(0)
		giveUp(dialled, transport.MaxCalls/callers+1)
		giveUp(embedded, 2)
		r.Resume(0)

		put(t, dialled, key, "after")
		wantValue(t, embedded, key, "after")
		r.Settle()
		const newLinks = 40 // goroutines of the links and streams that were not in use before
		await(t, 5*time.Second, "goroutines to end", func() bool { return runtime.NumGoroutine() <= before+newLinks })
	})
}
