package replica

import (
	"bytes"
	"cmp"
	"math"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/store"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// An update is what a write request comes to, given the key's value.
type update struct {
	writes bool // otherwise the request is only a read
	change Stored
	result protocol.Reply
	growth int64 // of each copy, at most, that no eviction has made up for
}

// blind reports whether a request comes to the same whatever the key's value.
func blind(req *protocol.Request) bool {
	return req.Op == protocol.Put && req.Flags == 0 && req.ExpiresAt == 0
}

// decide works out a write request against the key's entry, or nil if it has none. The update shares
// no memory with old. The clock is read only for a request with a lifetime.
func (u *update) decide(req *protocol.Request, old *store.Entry, wallMillis func() int64) {
	next := &u.change.Entry
	*u = update{}
	next.Key, next.Value, next.ExpiresAt = req.Key, req.Value, req.ExpiresAt
	if req.TTL > 0 {
		next.ExpiresAt = wallMillis() + int64((req.TTL-1)/time.Millisecond) + 1
	}
	var was store.Entry
	if old != nil {
		was, u.result = *old, protocol.Reply{Found: true, Version: old.Version, ExpiresAt: old.ExpiresAt}
		if req.Spurns(old.Value) {
			u.result.Outcome, u.result.Number = protocol.Long, int64(len(old.Value))
			return
		}
		if req.Flags.Has(protocol.Previous) {
			u.result.Value = bytes.Clone(old.Value)
		}
	}
	if u.result.Outcome = check(req, old, next.ExpiresAt); u.result.Outcome != protocol.Done {
		return
	}
	if req.Op > protocol.Expire || req.Flags.Has(protocol.KeepLifetime) {
		next.ExpiresAt = was.ExpiresAt
	}

	switch req.Op {
	case protocol.Expire:
		next.Value = bytes.Clone(was.Value)
	case protocol.Incr:
		next.Value, u.result.Number, u.result.Outcome = addInteger(numeral(old), req.Number)
	case protocol.IncrFloat:
		next.Value, u.result.Outcome = addFloat(numeral(old), req.Value)
		u.result.Value = next.Value
	case protocol.Append:
		u.splice(was.Value, int64(len(was.Value)), req.Value)
	case protocol.SetRange:
		if u.result.Number = int64(len(was.Value)); len(req.Value) == 0 {
			return
		}
		u.splice(was.Value, req.Number, req.Value)
	}
	if u.writes = u.result.Outcome == protocol.Done; req.Op == protocol.Delete || next.ExpiresAt != 0 && next.ExpiresAt <= wallMillis() {
		u.change = Stored{Entry: store.Entry{Key: req.Key}, Deletes: true}
	}
}

// check says whether a write's conditions hold, given the expiry that it would set.
func check(req *protocol.Request, old *store.Entry, expiresAt int64) protocol.Outcome {
	flags := req.Flags
	switch {
	case old == nil && flags.Has(protocol.IfPresent|protocol.IfVersion|protocol.IfValue):
		return protocol.Conflict
	case old == nil && (req.Op == protocol.Delete || req.Op == protocol.Expire):
		return protocol.NotFound
	case old == nil:
		return protocol.Done
	}
	const never = math.MaxInt64
	was, next := cmp.Or(old.ExpiresAt, never), cmp.Or(expiresAt, never)
	if flags.Has(protocol.IfAbsent) ||
		flags.Has(protocol.IfVersion) && old.Version != req.Version ||
		flags.Has(protocol.IfValue) && !bytes.Equal(old.Value, req.Expected) ||
		flags.Has(protocol.IfLifetime) && was == never || flags.Has(protocol.IfNoLifetime) && was != never ||
		flags.Has(protocol.IfLater) && next <= was || flags.Has(protocol.IfSooner) && next >= was {
		return protocol.Conflict
	}
	return protocol.Done
}

func numeral(old *store.Entry) []byte {
	if old == nil {
		return []byte("0")
	}
	return old.Value
}

// splice makes the new value the old one with part written at an offset.
func (u *update) splice(old []byte, offset int64, part []byte) {
	if offset > int64(wire.MaxValue-len(part)) {
		u.result.Outcome = protocol.TooLarge
		return
	}
	value := make([]byte, max(len(old), int(offset)+len(part)))
	copy(value, old)
	copy(value[offset:], part)
	u.change.Value, u.result.Number = value, int64(len(value))
}
