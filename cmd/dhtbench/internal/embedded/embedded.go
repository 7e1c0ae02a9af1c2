// Package embedded is the target that runs a node inside dhtbench. It is apart from package target,
// whose other users need not compile a node.
package embedded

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

// A member is one more node of the ring, inside this process.
type member struct {
	target.Client
	node *node.Node
	dir  string // empty for a ring in memory
}

// Join joins the ring from this address, keeping keys as the ring does, and waits until it settles.
func Join(ctx context.Context, listen string, via dht.Config) (target.Store, target.Info, error) {
	ctx, cancel := context.WithTimeout(ctx, movePatience)
	defer cancel()
	cfg, err := joinConfig(ctx, via)
	if err != nil {
		return nil, target.Info{}, err
	}
	cfg.Listen = listen
	m := new(member)
	if !cfg.Memory {
		if m.dir, err = os.MkdirTemp("", "dhtbench-node."); err != nil {
			return nil, target.Info{}, err
		}
		cfg.DataDir = m.dir
	}
	if m.node, err = node.Start(ctx, cfg); err != nil {
		return nil, target.Info{}, errors.Join(fmt.Errorf("--embed: %w", err), os.RemoveAll(m.dir))
	}
	m.Ring = history.Ring{Client: m.node.Client()}
	var info target.Info
	if err = m.Wait(ctx, len(cfg.Seeds)+1); err == nil {
		info, err = target.Describe(ctx, m.node.Client())
	}
	if err != nil {
		return nil, target.Info{}, errors.Join(err, m.Close())
	}
	info.Via = "embedded"
	return m, info, nil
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
func (m *member) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), movePatience)
	defer cancel()
	if err := m.node.Leave(ctx); err != nil {
		m.node.Kill()
		return fmt.Errorf("the embedded node could not leave the ring: %w", err)
	}
	return os.RemoveAll(m.dir)
}
