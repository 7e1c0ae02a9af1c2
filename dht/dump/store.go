package dump

import (
	"bytes"
	"context"
	"errors"

	"github.com/ringlet-dht/ringlet/dht"
)

// conditionalPuts is how many puts of one record are conditional, and so may be repeated.
const conditionalPuts = 5

// keys is what store needs of a dht.Client.
type keys interface {
	Get(ctx context.Context, key string) (dht.Item, error)
	Put(ctx context.Context, key string, value []byte, opts ...dht.Option) (uint64, error)
}

// store gives a key its record's value, in the way that Restore describes.
func store(ctx context.Context, client keys, record *Record) error {
	key, expiry := string(record.Key), dht.ExpiresAt(record.ExpiresAt)
	condition := dht.IfAbsent()
	var doubt error // of the last put that may yet happen
	for range conditionalPuts {
		_, err := client.Put(ctx, key, record.Value, expiry, condition)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, dht.ErrUnknownOutcome):
			doubt = err
		case errors.Is(err, dht.ErrConflict):
			doubt = nil // the key has moved on from what the earlier puts require
		default:
			return errors.Join(doubt, err)
		}
		switch item, err := client.Get(ctx, key); {
		case errors.Is(err, dht.ErrNotFound):
			condition = dht.IfAbsent()
		case err != nil:
			return errors.Join(doubt, err)
		case bytes.Equal(item.Value, record.Value) && item.ExpiresAt.Equal(record.ExpiresAt):
			return nil
		default:
			condition = dht.IfVersion(item.Version)
		}
	}
	if doubt != nil {
		return doubt
	}
	_, err := client.Put(ctx, key, record.Value, expiry)
	return err
}
