package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/target"
	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/history"
	"github.com/ringlet-dht/ringlet/node"
)

// movePatience is how long the embedded node may take to get its share of the keys, or hand it back.
const movePatience = 10 * time.Minute

// An embedded node is one more member of the ring, inside this process.
type embedded struct {
	target.Client
	node *node.Node
	dir  string // empty for a ring in memory
}

// embed joins the ring from this address, keeping keys as the ring does, and waits until it settles.
func embed(ctx context.Context, listen string, via dht.Config) (target.Store, target.Info, error) {
	ctx, cancel := context.WithTimeout(ctx, movePatience)
	defer cancel()
	cfg, err := joinConfig(ctx, via)
	if err != nil {
		return nil, target.Info{}, err
	}
	cfg.Listen = listen
	e := new(embedded)
	if !cfg.Memory {
		if e.dir, err = os.MkdirTemp("", "dhtbench-node."); err != nil {
			return nil, target.Info{}, err
		}
		cfg.DataDir = e.dir
	}
	if e.node, err = node.Start(ctx, cfg); err != nil {
		return nil, target.Info{}, errors.Join(fmt.Errorf("--embed: %w", err), os.RemoveAll(e.dir))
	}
	e.Ring = history.Ring{Client: e.node.Client()}
	var info target.Info
	if err = e.Wait(ctx, len(cfg.Seeds)+1); err == nil {
		info, err = target.Describe(ctx, e.node.Client())
	}
	if err != nil {
		return nil, target.Info{}, errors.Join(err, e.Close())
	}
	info.Via = "embedded"
	return e, info, nil
}

// joinConfig asks the ring for its nodes, which all become seeds, and whether it keeps keys on disk.
func joinConfig(ctx context.Context, via dht.Config) (node.Config, error) {
	client, err := dht.Dial(ctx, via)
	if err != nil {
		return node.Config{}, err
	}
	ring, err := client.Ring(ctx)
	cfg := node.Config{Secret: via.Secret, Timeout: via.Timeout, Memory: !client.Durable()}
	for _, member := range ring.Nodes {
		cfg.Seeds = append(cfg.Seeds, member.Addr)
	}
	return cfg, errors.Join(err, client.Close())
}

// Close hands the node's keys back to the ring. Its files stay unless that succeeds.
func (e *embedded) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), movePatience)
	defer cancel()
	if err := e.node.Leave(ctx); err != nil {
		e.node.Kill()
		return fmt.Errorf("the embedded node could not leave the ring: %w", err)
	}
	return os.RemoveAll(e.dir)
}
