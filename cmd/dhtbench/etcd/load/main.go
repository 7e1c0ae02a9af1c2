// Load measures an etcd cluster with dhtbench's loop, for scripts/compare, and prints dhtbench's JSON.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/load"
	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/target"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "load:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	cfg := load.Config{ValueSize: 100}
	members := flag.String("members", "", "every member's client address, comma-separated")
	flag.StringVar((*string)(&cfg.Workload), "workload", "a", "get, put, a, b or c")
	flag.IntVar(&cfg.Keys, "keys", 100_000, "how many keys")
	flag.Func("value-size", "bytes in a value (default 100)", func(s string) error { return cfg.ValueSize.UnmarshalText([]byte(s)) })
	flag.IntVar(&cfg.Callers, "callers", 64, "how many calls may be under way at once")
	flag.DurationVar(&cfg.Duration, "duration", 10*time.Second, "how long to measure")
	flag.DurationVar(&cfg.Timeout, "timeout", 30*time.Second, "how long to wait for a leader, and for calls after the end")
	flag.BoolVar(&cfg.NoLoad, "no-load", false, "use the keys that an earlier run left")
	flag.Parse()
	if *members == "" {
		return errors.New("--members must name the cluster's members")
	}
	if err := cfg.Validate(); err != nil {
		return err
	}

	addrs := strings.Split(*members, ",")
	store, err := dialLeader(ctx, addrs, cfg.Timeout)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	// One deadline for the measuring: one for each call would cost etcd's client time.
	report, err := load.Run(ctx, store, cfg, func(p load.Progress) {
		if p.Phase == load.Measuring && p.Elapsed == 0 {
			time.AfterFunc(cfg.Duration+cfg.Timeout, store.giveUp)
		}
	})
	if err != nil {
		return err
	}
	info := target.Info{Name: "etcd", Nodes: len(addrs), Copies: len(addrs), Confirmed: len(addrs)/2 + 1, OnDisk: true}
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	return errors.Join(report.Err(), out.Encode(struct {
		target.Info
		*load.Report
	}{info, report}))
}
