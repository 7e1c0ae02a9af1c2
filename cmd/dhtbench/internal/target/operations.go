package target

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
)

const (
	// longLife is the lifetime that the operation "expire" sets, which outlasts any run.
	longLife = 24 * time.Hour
	// lockLife is that of the operation "lock", and watchPatience how long "watch" may take.
	lockLife, watchPatience = 10 * time.Second, 10 * time.Second
	// scanLength is how many keys the operation "scan" asks for.
	scanLength = 100
	// maxRedisCursor is where the cursors of a ring's Redis door end.
	maxRedisCursor = 1 << 53
)

// An Operation is done to a key that has the given value. Each has a name:
//
//	cas     swap the value for itself, on the condition that the key has it
//	del     delete the key, and put it back
//	expire  give the value a lifetime
//	append  add one byte
//	scan    list a hundred keys, from anywhere
//	lock    take a lock that is named after the key, if it is free, and give it up
//	watch   start a watch, put the key, and wait to hear of a change
type Operation func(ctx context.Context, key string, value []byte) error

// An Operator is a Store with further operations.
type Operator interface {
	// Operation returns nil if the store does not offer it.
	Operation(name string) Operation
}

// A Client is a ring's own client, as a Store.
type Client struct{ history.Ring }

// Operation implements Operator.
func (c Client) Operation(name string) Operation {
	return map[string]Operation{
		"cas": swap(c), "del": replace(c), "lock": c.lock, "watch": c.watch,
		"expire": func(ctx context.Context, key string, _ []byte) error { return c.Expire(ctx, key, dht.TTL(longLife)) },
		"append": func(ctx context.Context, key string, _ []byte) error {
			_, err := c.Append(ctx, key, []byte{'+'})
			return err
		},
		"scan": func(ctx context.Context, _ string, _ []byte) error {
			_, _, err := c.ScanPage(ctx, dht.Query{KeysOnly: true, Cursor: rand.Uint64()}, scanLength)
			return err
		},
	}[name]
}

func (c Client) lock(ctx context.Context, key string, _ []byte) error {
	lock, err := c.TryLock(ctx, key+"/lock", lockLife)
	if err != nil {
		return unless(dht.ErrConflict, err)
	}
	return lock.Unlock(ctx)
}

func (c Client) watch(ctx context.Context, key string, value []byte) error {
	ctx, cancel := context.WithTimeout(ctx, watchPatience)
	defer cancel()
	written := false
	for _, err := range c.Watch(ctx, key) {
		if err != nil || written {
			return err
		}
		if _, err := c.Put(ctx, key, value); err != nil {
			return err
		}
		written = true
	}
	return fmt.Errorf("%w: the watch saw no change in %v", dht.ErrUnavailable, watchPatience)
}

// Operation implements Operator.
func (r *redis) Operation(name string) Operation {
	operations := map[string]Operation{
		"del": replace(r),
		"expire": func(ctx context.Context, key string, _ []byte) error {
			found, err := r.writeForNumber(ctx, r.client.B().Pexpire().Key(key).Milliseconds(longLife.Milliseconds()).Build())
			if err == nil && found == 0 {
				return dht.ErrNotFound
			}
			return err
		},
		"append": func(ctx context.Context, key string, _ []byte) error {
			_, err := r.write(ctx, r.client.B().Append().Key(key).Value("+").Build())
			return err
		},
	}
	if r.comparesValues {
		operations["cas"] = swap(r)
	}
	if r.client.Mode() != valkey.ClientModeCluster { // where each server scans only itself
		operations["scan"] = r.scan
	}
	return operations[name]
}

func (r *redis) scan(ctx context.Context, _ string, _ []byte) error {
	if err := r.client.Do(ctx, r.client.B().Scan().Cursor(rand.Uint64N(maxRedisCursor)).Count(scanLength).Build()).Error(); err != nil {
		return noReply(err, false)
	}
	return nil
}

// Operation implements Operator.
func (d *httpDoor) Operation(name string) Operation {
	return map[string]Operation{
		"cas": d.swap, "del": replace(d), "watch": d.watch,
		"scan": func(ctx context.Context, _ string, _ []byte) error {
			_, err := d.do(ctx, http.MethodGet, fmt.Sprintf("%s/v1/keys?cursor=%x&limit=%d", d.base, rand.Uint64(), scanLength), nil, nil)
			return err
		},
	}[name]
}

// swap takes two requests, since HTTP's conditions are on versions.
func (d *httpDoor) swap(ctx context.Context, key string, value []byte) error {
	item, err := d.Get(ctx, key)
	if err != nil {
		return err
	}
	put := history.Op{Key: key, Kind: history.Put, Condition: history.IfVersion, Expect: item.Version}
	_, err = d.Call(ctx, history.Request{Op: put, Data: value})
	return unless(dht.ErrConflict, err)
}

func (d *httpDoor) watch(ctx context.Context, key string, value []byte) error {
	reply, err := d.open(ctx, http.MethodGet, d.base+"/v1/watch/"+url.PathEscape(key), nil, nil)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }() // it was only read
	for events, written := bufio.NewReader(reply.Body), false; ; {
		line, err := events.ReadBytes('\n')
		switch {
		case err != nil:
			return noReply(err, false)
		case !bytes.HasPrefix(line, []byte(`data: {"present"`)):
		case written:
			return nil
		default:
			if _, err := d.Put(ctx, key, value); err != nil {
				return err
			}
			written = true
		}
	}
}

func swap(store history.Store) Operation {
	return func(ctx context.Context, key string, value []byte) error {
		put := history.Op{Key: key, Kind: history.Put, Condition: history.IfValue}
		_, err := store.Call(ctx, history.Request{Op: put, Data: value, Expected: value})
		return err
	}
}

func replace(store history.Store) Operation {
	return func(ctx context.Context, key string, value []byte) error {
		_, deleteErr := store.Call(ctx, history.Request{Op: history.Op{Key: key, Kind: history.Delete}})
		_, putErr := store.Call(ctx, history.Request{Op: history.Op{Key: key, Kind: history.Put}, Data: value})
		return errors.Join(unless(dht.ErrNotFound, deleteErr), putErr)
	}
}

// unless returns err, unless it is what another caller on the same key may cause.
func unless(harmless, err error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
