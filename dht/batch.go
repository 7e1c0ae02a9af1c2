package dht

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Batch carries out any number of operations at once, with one message to each node, and returns
// a result for each. Each is atomic, but the batch is not. Operations on one key take effect in the
// order given. It keeps nothing of ops; the values in its results may share memory.
func (c *Client) Batch(ctx context.Context, ops []Op) []Result {
	began, results := time.Now(), make([]Result, len(ops))
	w, ok := c.waves.Get().(*wave)
	if !ok {
		w = &wave{client: c, read: map[ring.Point]bool{}, unavailable: map[string]error{}}
	}
	for done := 0; done < len(ops); {
		done += w.run(ctx, ops[done:], results[done:])
	}
	clear(w.unavailable)
	c.waves.Put(w)
	if observe := c.observer.Load(); observe != nil {
		took := time.Since(began)
		for i := range ops {
			(*observe)(ops[i].Kind, took, results[i].Err)
		}
	}
	return results
}

// A wave is the part of a batch that is in flight together. Waves are reused.
type wave struct {
	client   *Client
	bundles  []bundle
	points   []ring.Point
	ended    []bool              // by operation
	read     map[ring.Point]bool // what the first operations read, as far as listed
	listed   int
	unrouted bool // some key has no known holders
	// unavailable has the keys that an earlier wave of the batch waited for in vain.
	unavailable map[string]error

	codec   wire.Codec
	request protocol.Request
	result  protocol.BatchResult
}

// A bundle is a wave's requests for one node.
type bundle struct {
	to       wire.Peer
	ops      []int // their places in the wave
	requests []byte
	writes   bool
	exchange *exchange
	err      error
}

// run carries out the first of some operations, and returns how many.
func (w *wave) run(ctx context.Context, ops []Op, results []Result) int {
	n := w.pack(ops, results)
	if w.unrouted && n > 1 && !w.client.closed.Load() {
		w.client.learnRoutes(ctx, ops[:n])
		n = w.pack(ops, results)
	}
	ops, results = ops[:n], results[:n]
	if n > 1 && !w.client.closed.Load() && ctx.Err() == nil {
		for i := range w.bundles {
			w.send(ctx, &w.bundles[i], ops)
		}
		for i := range w.bundles {
			w.receive(ctx, &w.bundles[i], ops, results)
		}
	}
	if slices.Contains(w.ended, false) {
		w.finishAlone(ctx, ops, results)
	}
	return n
}

// pack makes bundles of as many operations as can go together, and returns how many that is.
func (w *wave) pack(ops []Op, results []Result) int {
	w.bundles, w.points, w.ended, w.listed, w.unrouted = w.bundles[:0], w.points[:0], w.ended[:0], 0, false
	clear(w.read)
	defer func() { w.request = protocol.Request{} }()
	routes, bytes := w.client.routes.current.Load(), 0 // one view, so that a key's operations stay together
	for i := range min(len(ops), protocol.MaxBatch) {
		point, err := ring.HashString(ops[i].Key), ops[i].translate(&w.request)
		if err == nil && len(w.unavailable) > 0 {
			err = w.unavailable[ops[i].Key]
		}
		if err == nil {
			// A node may fail to finish a read. Repeated alone, it must not see a later write.
			if bytes += w.request.Size(); i > 0 && (bytes > protocol.MaxBatchBytes || w.request.Op.Writes() && w.reads(ops[:i], point)) {
				break
			}
		}
		w.points, w.ended, results[i].Err = append(w.points, point), append(w.ended, err != nil), err
		if err != nil || bytes > protocol.MaxBatchBytes {
			continue
		}
		if holders := holdersIn(routes, point); len(holders) == 0 {
			w.unrouted = true
		} else {
			p := w.bundleFor(holders[0])
			p.ops, p.requests = append(p.ops, i), w.codec.Append(p.requests, &w.request)
			p.writes = p.writes || w.request.Op.Writes()
		}
	}
	return len(w.points)
}

// reads reports whether any of the operations packed so far reads a point.
func (w *wave) reads(packed []Op, point ring.Point) bool {
	for ; w.listed < len(packed); w.listed++ {
		if packed[w.listed].Kind <= OpStat {
			w.read[w.points[w.listed]] = true
		}
	}
	return w.read[point]
}

func (w *wave) bundleFor(to wire.Peer) *bundle {
	for i := range w.bundles {
		if w.bundles[i].to.ID == to.ID {
			return &w.bundles[i]
		}
	}
	w.bundles = slices.Grow(w.bundles, 1)[:len(w.bundles)+1]
	p := &w.bundles[len(w.bundles)-1]
	*p = bundle{to: to, ops: p.ops[:0], requests: p.requests[:0]}
	return p
}

func (w *wave) send(ctx context.Context, p *bundle, ops []Op) {
	x := w.client.newExchange()
	// The key is the one whose holders are asked if the node falls silent.
	x.request = protocol.Request{Op: protocol.ReadBatch, Key: keyBytes(ops[p.ops[0]].Key), Value: p.requests}
	if p.writes {
		x.request.Op = protocol.WriteBatch
	}
	p.exchange = x
	p.err = x.start(ctx, p.to)
}

// receive ends the operations that a node answered for, and the writes that it may have done.
func (w *wave) receive(ctx context.Context, p *bundle, ops []Op, results []Result) {
	x, err := p.exchange, p.err
	defer x.release()
	if err == nil {
		err = x.await(ctx, p.to)
	}
	p.exchange = nil
	for rest := x.reply.Value; err == nil && len(rest) > 0; {
		rest, err = w.codec.DecodePrefix(rest, &w.result)
		if err == nil && int(w.result.Index) < len(p.ops) {
			i := p.ops[w.result.Index]
			results[i].read(&w.result.Reply)
			w.ended[i] = true
		}
	}
	w.result = protocol.BatchResult{}
	if err == nil || errors.Is(err, transport.ErrNotSent) || errors.Is(err, transport.ErrRejected) {
		return
	}
	err = unknownOutcome(fmt.Errorf("no reply from %s: %w", p.to, err))
	for _, i := range p.ops {
		if !w.ended[i] && ops[i].Kind > OpStat {
			results[i], w.ended[i] = Result{Err: err}, true
		}
	}
}

// finishAlone carries out what the bundles left, one operation at a time on each key.
func (w *wave) finishAlone(ctx context.Context, ops []Op, results []Result) {
	chains := map[string][]int{}
	for i := range ops {
		// What a later operation saw must not be older than what an earlier one will. None has written.
		if key := ops[i].Key; !w.ended[i] || chains[key] != nil {
			chains[key] = append(chains[key], i)
		}
	}
	follow := func(chain []int) {
		var unavailable error
		for _, i := range chain {
			if results[i] = (Result{Err: unavailable}); unavailable == nil {
				w.client.do(ctx, &ops[i], &results[i])
			}
			if errors.Is(results[i].Err, ErrUnavailable) { // the rest would each wait as long in vain
				unavailable = results[i].Err
			}
		}
	}
	var followers sync.WaitGroup
	for _, chain := range chains {
		if len(chains) == 1 {
			follow(chain)
		} else {
			followers.Go(func() { follow(chain) })
		}
	}
	followers.Wait()
	for key, chain := range chains {
		if err := results[chain[len(chain)-1]].Err; errors.Is(err, ErrUnavailable) {
			w.unavailable[key] = err
		}
	}
}
