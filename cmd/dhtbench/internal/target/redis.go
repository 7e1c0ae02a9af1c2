package target

import (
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
	// Wait is how many replicas must confirm a write before it counts.
	Wait int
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
	waiter *waiter // nil unless writes wait for replicas
}

// Redis connects to a Redis or Valkey server, in a cluster or not.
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
	if err == nil && cfg.Wait > 0 {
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
		if field(text, "role") == "slave" {
			continue
		}
		replicas, _ := strconv.Atoi(field(text, "connected_slaves")) // none, if it does not say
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
	}
	return info, nil
}

// field returns one value from a reply to INFO.
func field(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// Get implements Store.
func (r *redis) Get(ctx context.Context, key string) (dht.Item, error) {
	value, err := r.client.Do(ctx, r.client.B().Get().Key(key).Build()).AsBytes()
	switch {
	case err == nil:
		return dht.Item{Value: value}, nil
	case valkey.IsValkeyNil(err):
		return dht.Item{}, dht.ErrNotFound
	}
	return dht.Item{}, fmt.Errorf("%w: %w", dht.ErrUnavailable, err)
}

// Put implements Store.
func (r *redis) Put(ctx context.Context, key string, value []byte, _ ...dht.Option) (uint64, error) {
	set := r.client.B().Set().Key(key).Value(valkey.BinaryString(value)).Build()
	if r.waiter != nil {
		return 0, r.waiter.write(set)
	}
	return 0, writeError(r.client.Do(ctx, set).Error())
}

// Close implements Store.
func (r *redis) Close() error {
	if r.waiter != nil {
		r.waiter.close()
	}
	r.client.Close()
	return nil
}

// writeError tells a write that was refused or never sent from one that may have happened.
func writeError(err error) error {
	if err == nil {
		return nil
	}
	_, refused := valkey.IsValkeyErr(err)
	if netErr, ok := errors.AsType[*net.OpError](err); refused || ok && netErr.Op == "dial" {
		return fmt.Errorf("%w: %w", dht.ErrUnavailable, err)
	}
	return fmt.Errorf("%w: %w", dht.ErrUnknownOutcome, err)
}
