package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/embedded"
	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/load"
	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/target"
	"github.com/ringlet-dht/ringlet/cmd/internal/bytesize"
	"github.com/ringlet-dht/ringlet/cmd/internal/cmdline"
	"github.com/ringlet-dht/ringlet/dht"
)

type flags struct {
	Seed       cmdline.List  `group:"Target" placeholder:"ADDR" help:"A node of the ring; repeated or comma-separated. Default: the ring on 127.0.0.1:7400 to 7409"`
	SecretFile string        `group:"Target" placeholder:"FILE" help:"The ring's secret or client key; its doors get the client key"`
	Timeout    time.Duration `group:"Target" default:"5s" help:"How long a call is tried"`
	Embed      string        `group:"Target" placeholder:"ADDR" help:"Join the ring as a node at this address, such as 127.0.0.1:0, and call through that node's own client"`
	HTTP       cmdline.List  `group:"Target" placeholder:"URL" help:"Call a ring's HTTP doors instead; repeated or comma-separated"`
	Redis      cmdline.List  `group:"Target" placeholder:"ADDR" help:"Call a ring's Redis doors instead, or one Redis or Valkey server or cluster: host:port or a redis:// URL"`
	Wait       int           `group:"Target" placeholder:"N" help:"With --redis, count a write only once WAIT has N replicas confirm it"`
	WaitAOF    bool          `group:"Target" help:"With --redis, count a write only once WAITAOF has it on the disks of the primary and of those replicas"`
	FlushDelay time.Duration `group:"Target" default:"20us" help:"With --redis, how long the client lets commands gather"`

	Workload  load.Workload `group:"Load" default:"a" help:"YCSB's a, b or c: 50, 95 or 100 % reads; cache: read, and store on a miss; or one operation: get, put, incr, cas, del, expire, append, scan, lock or watch"`
	Keys      int           `group:"Load" default:"100000" help:"How many keys, of 16 bytes; 1 makes one hot key"`
	ValueSize bytesize.Size `group:"Load" default:"100" help:"Bytes in a value, such as 100 or 64KiB"`
	Callers   int           `group:"Load" default:"64" help:"How many calls may be under way at once"`
	Duration  time.Duration `group:"Load" default:"10s" help:"How long to measure"`
	Calls     int           `group:"Load" placeholder:"N" help:"Stop after so many calls, if that comes first"`
	Batch     int           `group:"Load" placeholder:"N" help:"Keys in each call, through the client's Batch"`
	Sequence  uint64        `group:"Load" placeholder:"N" help:"Choose the same keys as other runs with this number. Default: at random"`
	Rate      float64       `group:"Load" placeholder:"R" help:"Calls a second, each timed from when it was due. Default: as many as are answered"`
	Zipf      float64       `group:"Load" placeholder:"S" help:"Skew the choice of keys; YCSB uses 0.99. Default: all alike"`
	NoLoad    bool          `group:"Load" help:"Use the keys that an earlier run with the same --keys and --value-size left"`

	Verify       bool          `group:"Results" help:"Record the calls and check that they are linearizable"`
	CheckTimeout time.Duration `group:"Results" default:"1m" help:"How long that check may take"`
	Picture      string        `group:"Results" default:"dhtbench-history.html" help:"Where to draw a history that does not pass"`
	Plot         string        `group:"Results" placeholder:"FILE.svg" help:"Draw the rate and the latencies"`
	JSON         bool          `group:"Results" help:"Print the results as JSON"`
}

func (f *flags) load() load.Config {
	return load.Config{
		Workload: f.Workload, Keys: f.Keys, ValueSize: f.ValueSize, Callers: f.Callers, Duration: f.Duration,
		Calls: f.Calls, Batch: f.Batch, Sequence: f.Sequence,
		Rate: f.Rate, Zipf: f.Zipf, NoLoad: f.NoLoad, Verify: f.Verify, CheckTimeout: f.CheckTimeout, Timeout: f.Timeout,
	}
}

// Validate is called by kong.
func (f *flags) Validate() error {
	switch {
	case len(f.Redis) > 0 && len(f.HTTP) > 0:
		return errors.New("give either --redis or --http (also check DHT_REDIS and DHT_HTTP), not both")
	case len(f.Redis)+len(f.HTTP) > 0 && (len(f.Seed) > 0 || f.Embed != ""):
		return errors.New("give either --seed (or DHT_SEED) and --embed, or --redis or --http, not both")
	case f.Wait < 0:
		return fmt.Errorf("--wait must be a number of replicas, not %d", f.Wait)
	case (f.Wait > 0 || f.WaitAOF) && len(f.Redis) == 0:
		return errors.New("--wait is for --redis, as is --wait-aof; a ring always waits for every copy")
	case f.FlushDelay < 0:
		return fmt.Errorf("--flush-delay cannot be negative, as %v is", f.FlushDelay)
	}
	if f.Plot != "" {
		if filepath.Ext(f.Plot) != ".svg" {
			return fmt.Errorf("--plot draws SVG, so its file must end in .svg, unlike %q", f.Plot)
		}
		if err := checkDirectory("--plot", f.Plot); err != nil {
			return err
		}
	}
	if err := checkDirectory("--picture", f.Picture); err != nil {
		return err
	}
	return f.load().Validate()
}

// checkDirectory finds a mistyped path before the run, not after it.
func checkDirectory(flag, file string) error {
	if info, err := os.Stat(filepath.Dir(file)); err != nil || !info.IsDir() {
		return fmt.Errorf("%s: there is no directory %s", flag, filepath.Dir(file))
	}
	return nil
}

func (f *flags) connect(ctx context.Context) (target.Store, target.Info, error) {
	cfg := dht.Config{Seeds: f.Seed, Timeout: f.Timeout}
	if f.SecretFile != "" {
		var err error
		if cfg.Secret, err = dht.ReadSecret(f.SecretFile); err != nil {
			return nil, target.Info{}, fmt.Errorf("--secret-file: %w", err)
		}
	}
	switch {
	case len(f.Redis) > 0:
		return target.Several(f.Redis, func(addr string) (target.Store, target.Info, error) {
			return target.Redis(ctx, target.RedisConfig{
				Addr: addr, Password: dht.ClientKey(cfg.Secret), Wait: f.Wait, Synced: f.WaitAOF, FlushDelay: f.FlushDelay, Timeout: f.Timeout,
			})
		})
	case len(f.HTTP) > 0:
		return target.Several(f.HTTP, func(url string) (target.Store, target.Info, error) {
			return target.HTTP(ctx, target.HTTPConfig{URL: url, ClientKey: dht.ClientKey(cfg.Secret), Callers: f.Callers, Timeout: f.Timeout})
		})
	case f.Embed != "":
		return embedded.Join(ctx, f.Embed, cfg)
	}
	return target.Ring(ctx, cfg)
}
