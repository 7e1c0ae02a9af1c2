package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/ringlet-dht/ringlet/dht"
)

// RedisConfig says how to use a Redis or Valkey server.
type RedisConfig struct {
	// Addr is host:port or a redis:// URL, of a lone server or of any node of a cluster.
	Addr string
	// Password is for an Addr without one. A ring's door wants its client key.
	Password string
	// Wait is how many replicas must confirm a write before it counts.
	Wait int
	// Synced has the primary and those replicas confirm that the write is in their synced files.
	Synced bool
	// FlushDelay is how long the client lets commands gather before it sends them.
	FlushDelay time.Duration
	// Timeout is how long a server may stay silent.
	Timeout time.Duration
}

func (cfg RedisConfig) options() (valkey.ClientOption, error) {
	opt := valkey.ClientOption{InitAddress: []string{cfg.Addr}}
	if strings.Contains(cfg.Addr, "://") {
		var err error
		if opt, err = valkey.ParseURL(cfg.Addr); err != nil {
			// The parser's message would repeat the password.
			return opt, fmt.Errorf("%w: --redis is not a URL such as redis://user:password@host:6379", dht.ErrInvalid)
		}
	} else if _, port, err := net.SplitHostPort(cfg.Addr); err != nil || !isPort(port) {
		return opt, fmt.Errorf("%w: --redis wants host:port or a redis:// URL, not %q", dht.ErrInvalid, cfg.Addr)
	}
	opt.Password = cmp.Or(opt.Password, cfg.Password)
	opt.DisableCache, opt.DisableRetry = true, true
	opt.PipelineMultiplex, opt.MaxFlushDelay = -1, cfg.FlushDelay
	opt.Dialer.Timeout, opt.ConnWriteTimeout = cfg.Timeout, cfg.Timeout
	return opt, nil
}

func isPort(s string) bool {
	port, err := strconv.ParseUint(s, 10, 16)
	return err == nil && port != 0
}

type redis struct {
	client valkey.Client
	waiter *waiter // nil unless writes wait for replicas or disks

	comparesValues bool
}

// Redis connects to a Redis or Valkey server, in a cluster or not, or to a ring's Redis door.
func Redis(ctx context.Context, cfg RedisConfig) (Store, Info, error) {
	opt, err := cfg.options()
	if err != nil {
		return nil, Info{}, err
	}
	client, err := valkey.NewClient(opt)
	if _, refused := valkey.IsValkeyErr(err); refused {
		return nil, Info{}, fmt.Errorf("%w: %s: %w", dht.ErrInvalid, opt.InitAddress[0], err)
	} else if err != nil {
		return nil, Info{}, fmt.Errorf("%w: no Redis server answers at %s: %w", dht.ErrUnavailable, opt.InitAddress[0], err)
	}
	r := &redis{client: client}
	info, err := r.describe(ctx, cfg)
	if err == nil && (cfg.Wait > 0 || cfg.Synced) {
		r.waiter, err = newWaiter(client, opt, cfg)
	}
	if err != nil {
		client.Close()
		return nil, Info{}, err
	}
	return r, info, nil
}

// describe asks every node for its INFO, and reports the weakest primary.
func (r *redis) describe(ctx context.Context, cfg RedisConfig) (Info, error) {
	ctx, cancel := context.WithTimeout(ctx, cfg.Timeout)
	defer cancel()
	info := Info{Name: "redis", Confirmed: 1 + cfg.Wait, OnDisk: true}
	cause := errors.New("it is a replica")
	for _, node := range r.client.Nodes() {
		text, err := node.Do(ctx, node.B().Info().Build()).ToString()
		if err != nil {
			cause = err
			continue
		}
		if field(text, "ringlet_replicas") != "" {
			r.comparesValues = true
			return describeDoor(text, cfg)
		}
		// DELIFEQ came with Valkey 9.
		r.comparesValues = number(text, "valkey_version") >= 9
		if field(text, "role") == "slave" {
			continue
		}
		replicas := number(text, "connected_slaves")
		if info.Nodes == 0 || 1+replicas < info.Copies {
			info.Copies = 1 + replicas
		}
		info.Nodes += 1 + replicas
		info.OnDisk = info.OnDisk && field(text, "aof_enabled") == "1"
	}
	switch {
	case info.Nodes == 0:
		return info, fmt.Errorf("%w: no primary answers there: %w", dht.ErrUnavailable, cause)
	case info.Confirmed > info.Copies:
		return info, fmt.Errorf("%w: --wait %d cannot be met by a primary with %d replicas", dht.ErrInvalid, cfg.Wait, info.Copies-1)
	case cfg.Synced && !info.OnDisk:
		return info, fmt.Errorf("%w: --wait-aof needs servers with appendonly yes", dht.ErrInvalid)
	}
	return info, nil
}

func describeDoor(text string, cfg RedisConfig) (Info, error) {
	if cfg.Wait > 0 || cfg.Synced {
		return Info{}, fmt.Errorf("%w: --wait and --wait-aof are not for a ring's door, which always waits for every copy", dht.ErrInvalid)
	}
	return ringInfo("redis", 0, number(text, "ringlet_replicas"), number(text, "ringlet_durable") == 1), nil
}

// number returns the whole number that a value in a reply to INFO starts with, or zero.
func number(info, name string) int {
	whole, _, _ := strings.Cut(field(info, name), ".")
	n, _ := strconv.Atoi(whole) // zero, if it does not say
	return n
}

// field returns one value from a reply to INFO.
func field(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// Close implements Store.
func (r *redis) Close() error {
	if r.waiter != nil {
		r.waiter.close()
	}
	r.client.Close()
	return nil
}
