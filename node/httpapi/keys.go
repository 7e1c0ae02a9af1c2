package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
)

// eagerSize is the longest value that is fetched before memory is set aside for it.
const eagerSize = 64 << 10

// maxRaces is how often a write with a list of conditions may lose to another writer.
const maxRaces = 32

// get answers GET and HEAD.
func (s *Server) get(c call) error {
	if _, err := parameters(c.r); err != nil {
		return err
	}
	conditions, err := parseConditions(c.r.Header)
	if err != nil {
		return err
	}
	memory := share{of: &s.bodies}
	defer memory.release()
	op := dht.Op{Kind: dht.OpGet, Key: c.key, Options: []dht.Option{dht.IfAtMost(eagerSize)}}
	if c.r.Method == http.MethodHead {
		op = dht.Op{Kind: dht.OpStat, Key: c.key}
	}
	for {
		result := c.client.Do(c.ctx, op)
		long := errors.Is(result.Err, dht.ErrLongValue)
		switch {
		case result.Err != nil && !long:
			return result.Err
		case conditions.match.given && !conditions.match.match(true, result.Version):
			return dht.ErrConflict
		case conditions.noneMatch.match(true, result.Version):
			label(c.w.Header(), result.Item)
			c.w.WriteHeader(http.StatusNotModified)
			return nil
		case op.Kind == dht.OpStat:
			label(c.w.Header(), result.Item)
			describe(c.w.Header(), bytesType, result.N)
			return nil
		}
		size := int64(len(result.Value))
		if long { // doubling ends the race with a value that keeps growing
			size = max(result.N, 2*memory.size)
		}
		if err := s.hold(&memory, int(max(size-memory.size, 0))); err != nil {
			return err
		}
		if !long {
			label(c.w.Header(), result.Item)
			return send(c.w, bytesType, result.Value)
		}
		op.Options[0] = dht.IfAtMost(int(size))
	}
}

// label gives an item's version and lifetime.
func label(h http.Header, item dht.Item) {
	h["Etag"] = []string{etag(item.Version)}
	if !item.ExpiresAt.IsZero() {
		h.Set("X-Ring-Expires-At", item.ExpiresAt.UTC().Format(timeLayout))
	}
}

func (s *Server) put(c call) error {
	query, err := parameters(c.r, "ttl")
	if err != nil {
		return err
	}
	op := dht.Op{Kind: dht.OpPut, Key: c.key}
	if op.Options, err = lifetime(query); err != nil {
		return err
	}
	if c.r.Header.Get("Content-Range") != "" {
		return fmt.Errorf("%w: a PUT replaces the whole value, so it takes no Content-Range", dht.ErrInvalid)
	}
	memory := share{of: &s.bodies}
	defer memory.release()
	if op.Value, err = s.readBody(c, &memory); err != nil {
		return err
	}
	result := c.write(op)
	if result.Err != nil {
		return result.Err
	}
	c.w.Header()["Etag"] = []string{etag(result.Version)}
	c.w.WriteHeader(http.StatusNoContent) // never 201: a plain put does not look for an old value
	return nil
}

func lifetime(query url.Values) ([]dht.Option, error) {
	if !query.Has("ttl") {
		return nil, nil
	}
	ttl, err := time.ParseDuration(query.Get("ttl"))
	if err != nil {
		return nil, fmt.Errorf("%w: ttl must have a unit, as 30s or 1h30m do, not %.40q", dht.ErrInvalid, query.Get("ttl"))
	}
	return []dht.Option{dht.TTL(ttl)}, nil
}

func (s *Server) incr(c call) error {
	query, err := parameters(c.r, "incr")
	if err != nil {
		return err
	}
	n, err := strconv.ParseInt(query.Get("incr"), 10, 64)
	if err != nil {
		return fmt.Errorf("%w: a POST adds ?incr=N, a whole number of 64 bits, to a counter; PUT stores a value", dht.ErrInvalid)
	}
	result := c.write(dht.Op{Kind: dht.OpIncr, Key: c.key, N: n})
	if result.Err != nil {
		return result.Err
	}
	c.w.Header()["Etag"] = []string{etag(result.Version)}
	return send(c.w, textType, strconv.AppendInt(nil, result.N, 10))
}

func (s *Server) delete(c call) error {
	if _, err := parameters(c.r); err != nil {
		return err
	}
	if err := c.write(dht.Op{Kind: dht.OpDelete, Key: c.key}).Err; err != nil {
		return err
	}
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

// write carries op out if the request's conditions hold at that instant.
func (c call) write(op dht.Op) dht.Result {
	conditions, err := parseConditions(c.r.Header)
	if err != nil {
		return dht.Result{Err: err}
	}
	if !conditions.match.given && !conditions.noneMatch.given {
		return c.client.Do(c.ctx, op)
	}
	if option, ok := conditions.option(op.Kind); ok {
		return c.doWith(op, option)
	}
	// The ring tests for one state only, so read the state, judge it here, and write if it lasts.
	for range maxRaces {
		seen := c.client.Do(c.ctx, dht.Op{Kind: dht.OpStat, Key: op.Key})
		found, unchanged := seen.Err == nil, dht.IfVersion(seen.Version)
		switch {
		case !found && !errors.Is(seen.Err, dht.ErrNotFound):
			return seen
		case !conditions.allow(found, seen.Version):
			return dht.Result{Err: dht.ErrConflict}
		case !found && op.Kind == dht.OpDelete:
			return seen
		case !found:
			unchanged = dht.IfAbsent()
		}
		if result := c.doWith(op, unchanged); !errors.Is(result.Err, dht.ErrConflict) {
			return result
		}
	}
	return dht.Result{Err: fmt.Errorf("%w: the key changed %d times while its conditions were being tested", dht.ErrUnavailable, maxRaces)}
}

func (c call) doWith(op dht.Op, option dht.Option) dht.Result {
	op.Options = append(slices.Clip(op.Options), option)
	return c.client.Do(c.ctx, op)
}
