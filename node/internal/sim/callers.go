package sim

import (
	"fmt"
	"strconv"
	"time"

	"github.com/ringlet-dht/ringlet/dht/history"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

const (
	maxRedirects = 3
	// callerPatience is how long a caller waits for a node. A later answer is still recorded.
	callerPatience = period
)

// callers make random calls and record them. Unlike a real client, a caller often starts at any
// node at all, so a node that wrongly believes that it serves is soon asked.
type callers struct {
	world             *world
	keys              []*probe
	history           *history.Recorder
	open              []*call // the calls that have begun, in order
	stopped           bool
	answered, unknown int
}

func newCallers(w *world) callers { return callers{world: w, history: history.NewRecorder()} }

// A call is one operation, through all its redirects.
type call struct {
	*callers
	op        history.Op
	probe     *probe
	request   protocol.Request
	at        *machine // where the request is
	redirects int
	ended     bool
	then      func()
}

func (c *callers) addKey() *probe {
	key := fmt.Appendf(nil, "k%d-%x", len(c.keys), c.world.rand.Uint32())
	p := c.world.checker.watch(ring.Hash(key), key)
	p.counter, c.keys = len(c.keys)%4 == 2, append(c.keys, p)
	return p
}

// run makes one caller go on until stopped.
func (c *callers) run(caller int, pace time.Duration) {
	if c.stopped {
		return
	}
	w, key := c.world, pick(c.world, c.keys...)
	next, moved := func() { c.run(caller, pace) }, false
	moveOn := func() {
		if !moved {
			moved = true
			w.after(w.between(0, pace), next)
		}
	}
	var ttl time.Duration
	op := c.history.Pick(w.rand, caller, string(key.key))
	switch {
	case key.counter:
		op = history.Op{Key: op.Key, Caller: caller, Kind: pick(w, history.Incr, history.Count)}
	case op.Kind == history.Put && key == c.keys[0] && w.chance(0.3):
		ttl = w.between(time.Millisecond, 2*period)
	case op.Condition == history.IfVersion && key.lastRead != 0 && w.chance(0.5):
		op.Condition, op.Expect = history.IfValue, uint64(key.lastRead)
	}
	c.begin(op, key, ttl, c.firstNode(key), moveOn)
	w.after(callerPatience, moveOn)
}

// firstNode favours those that think that they serve the key, rightly or not.
func (c *callers) firstNode(key *probe) *machine {
	w := c.world
	start := w.rand.IntN(len(w.machines))
	if w.chance(0.7) {
		for i := range key.views {
			if j := (start + i) % len(key.views); key.views[j].serving {
				return w.machines[j]
			}
		}
	}
	for w.machines[start].gone && w.chance(0.9) {
		start = w.rand.IntN(len(w.machines))
	}
	return w.machines[start]
}

func (c *callers) begin(op history.Op, key *probe, ttl time.Duration, first *machine, then func()) *call {
	req := protocol.Request{Key: key.key, Version: op.Expect, TTL: ttl}
	req.Op = map[history.Kind]protocol.Op{history.Put: protocol.Put, history.Delete: protocol.Delete, history.Incr: protocol.Incr}[op.Kind]
	req.Flags = map[history.Condition]protocol.Flags{
		history.IfAbsent: protocol.IfAbsent, history.IfVersion: protocol.IfVersion, history.IfValue: protocol.IfValue,
	}[op.Condition]
	req.Number, req.Expected = 1, strconv.AppendUint(nil, op.Expect, 10)
	if op.Kind == history.Put {
		op.Value = c.history.NewValue()
		req.Value = strconv.AppendUint(nil, uint64(op.Value), 10)
	}
	op.Call, op.Lifetime = c.history.Now(), min(ttl, 1) // clocks disagree, so it may expire at any time
	call := &call{callers: c, op: op, probe: key, request: req, then: then}
	c.open = append(c.open, call)
	c.send(first, &call.request, protocol.Caller{Via: call})
	return call
}

func (c *callers) send(to *machine, req *protocol.Request, caller protocol.Caller) {
	w, call := c.world, caller.Via.(*call)
	call.at = nil
	w.after(w.between(0, w.network.delay), func() {
		if to.core == nil {
			call.end(history.Dropped)
			return
		}
		call.at = to
		to.serve(req, caller)
	})
}

// Reply implements protocol.Replier.
func (c *call) Reply(_ uint64, body wire.Body) {
	w, reply, at := c.world, body.(*protocol.Reply), c.at
	if at == nil {
		w.violate("%v was answered twice", c.op)
		return
	}
	c.at = nil
	switch reply.Outcome {
	case protocol.Done:
		switch c.op.Kind {
		case history.Get, history.Count:
			value, err := strconv.ParseUint(string(reply.Value), 10, 64)
			if c.op.Value, c.probe.lastRead = history.Value(value), history.Value(value); err != nil {
				c.op.Value = history.Garbage
			}
		case history.Incr:
			c.op.Value = history.Value(reply.Number)
		}
		if c.op.Kind == history.Get || c.op.Kind == history.Put {
			c.op.Version = reply.Version
		}
		w.checker.confirm(c.probe, at, reply.Version)
		c.end(history.OK)
	case protocol.NotFound:
		c.end(history.NotFound)
	case protocol.Conflict:
		c.end(history.Conflict)
	case protocol.Unknown:
		c.unknown++
		c.end(history.Unknown)
	default:
		if c.redirects++; c.redirects > maxRedirects || reply.Route == nil || len(reply.Route.Holders) == 0 {
			c.end(history.Dropped)
			return
		}
		holders := reply.Route.Holders
		next := holders[0]
		c.request.Searching, c.request.Silent = true, 0
		if w.chance(0.2) { // as if we could not reach the primary
			next, c.request.Silent = pick(w, holders...), holders[0].ID
		}
		c.send(w.byID[next.ID], &c.request, protocol.Caller{Via: c})
	}
}

func (c *call) end(outcome history.Outcome) {
	if c.ended {
		return
	}
	c.ended, c.op.Outcome, c.op.Return = true, outcome, c.history.Now()
	if outcome < history.Dropped {
		c.answered++
	}
	if c.world.trace != nil {
		c.world.say("%s: %v", c.op.Key, c.op)
	}
	c.history.Record(c.op)
	c.then()
}

// verify gives up on the open calls, and checks the history.
func (c *callers) verify() {
	for _, call := range c.open {
		if !call.request.Op.Writes() {
			call.end(history.Dropped)
		} else {
			call.end(history.Unknown)
		}
	}
	c.open = nil
	if result := c.history.Check(time.Minute); result.Verdict != history.Linearizable {
		c.world.violate("history: %v\n%v", result.Err(), result.Ops())
	}
}

// readAll asserts that every key is served.
func (c *callers) readAll() {
	w := c.world
	for _, key := range c.keys {
		for try := 0; w.fault == nil; try++ {
			read := history.Op{Key: string(key.key)}
			if key.counter {
				read.Kind = history.Count
			}
			call := c.begin(read, key, 0, c.firstNode(key), func() {})
			if w.runUntil(callerPatience, func() bool { return call.ended }) && call.op.Outcome != history.Dropped {
				break
			}
			if try == 20 {
				w.violate("stuck: %s is not served although the ring is settled", key.key)
			}
		}
	}
}
