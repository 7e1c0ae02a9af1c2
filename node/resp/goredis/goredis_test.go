// Package goredis tests the Redis door with go-redis. It is a module of its own so that the
// product does not depend on that library.
package goredis

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

func TestF24GoRedisWorksWithItsDefaults(t *testing.T) {
	for name, secret := range map[string][]byte{"open": nil, "with a secret": dht.NewSecret()} {
		t.Run(name, func(t *testing.T) {
			ring := nodetest.Start(t, 1, nodetest.Configure(func(_ int, cfg *node.Config) {
				cfg.Redis, cfg.Secret, cfg.Lease = "127.0.0.1:0", secret, 30*time.Second
			}))
			client := redis.NewClient(&redis.Options{Addr: ring.Node(0).Doors().Redis, Password: dht.ClientKey(secret)})
			use(t, client)
			if err := client.Close(); err != nil {
				t.Error(err)
			}
		})
	}
}

func use(t *testing.T, client *redis.Client) {
	ctx := t.Context()
	expect := func(cmd redis.Cmder, want string) {
		t.Helper()
		if !strings.HasSuffix(cmd.String(), ": "+want) {
			t.Errorf("%v, want %s", cmd, want)
		}
	}
	expect(client.SetNX(ctx, "n", 41, time.Hour), "true")
	expect(client.SetNX(ctx, "n", 0, time.Hour), "false")
	expect(client.Incr(ctx, "n"), "42")
	expect(client.IncrByFloat(ctx, "f", 0.5), "0.5")
	expect(client.Persist(ctx, "n"), "true")
	expect(client.MGet(ctx, "n", "none"), "[42 <nil>]")
	expect(client.ConfigGet(ctx, "databases"), "map[databases:1]")
	if err := client.Get(ctx, "none").Err(); !errors.Is(err, redis.Nil) {
		t.Errorf("a missing key gives %v", err)
	}
	if commands, err := client.Command(ctx).Result(); err != nil || !commands["get"].ReadOnly {
		t.Errorf("COMMAND gives %v, %v", commands, err)
	}
	if info, err := client.ClientInfo(ctx).Result(); err != nil || info.Resp != 3 || !strings.HasPrefix(info.LibName, "go-redis") {
		t.Errorf("CLIENT INFO gives %+v, %v", info, err)
	}

	var keys, found []string
	pipeline := client.Pipeline()
	for i := range 200 {
		keys = append(keys, fmt.Sprintf("key:%03d", i))
		pipeline.Set(ctx, keys[i], i, 0)
	}
	if _, err := pipeline.Exec(ctx); err != nil {
		t.Fatal(err)
	}
	scan := client.Scan(ctx, 0, "key:*", 0).Iterator()
	for key := range scan.Vals(ctx) {
		found = append(found, key)
	}
	if slices.Sort(found); scan.Err() != nil || !slices.Equal(slices.Compact(found), keys) {
		t.Errorf("the scan found %d keys: %v", len(found), scan.Err())
	}

	// The pool's connections stay usable after a transaction is refused.
	for range 3 {
		transaction := client.TxPipeline()
		transaction.Set(ctx, "n", "inside", 0)
		if _, err := transaction.Exec(ctx); err == nil || !strings.Contains(err.Error(), "MULTI") {
			t.Errorf("a transaction gives %v", err)
		}
		expect(client.Get(ctx, "n"), "42")
	}
}
