package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/ringlet-dht/ringlet/dht"
)

// A store is a target.Store on etcd's leader. Its reads are linearizable, as is etcd's default.
type store struct {
	client *clientv3.Client
	calls  context.Context
	giveUp context.CancelFunc
}

func dial(addr string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: []string{addr}, Logger: zap.NewNop()})
}

// dialLeader waits until every member is up to date, and connects to the leader alone.
func dialLeader(ctx context.Context, members []string, patience time.Duration) (*store, error) {
	for end := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		leader, err := findLeader(ctx, members)
		if err != nil {
			if time.Now().Before(end) {
				continue
			}
			return nil, fmt.Errorf("etcd is not ready after %v: %w", patience, err)
		}
		s := new(store)
		if s.client, err = dial(leader); err != nil {
			return nil, err
		}
		s.calls, s.giveUp = context.WithCancel(ctx)
		return s, nil
	}
}

func findLeader(ctx context.Context, members []string) (leader string, err error) {
	for _, addr := range members {
		leading, err := leads(ctx, addr)
		if err != nil {
			return "", fmt.Errorf("%s: %w", addr, err)
		}
		if leading {
			leader = addr
		}
	}
	if leader == "" {
		return "", errors.New("no member leads")
	}
	return leader, nil
}

func leads(ctx context.Context, addr string) (bool, error) {
	client, err := dial(addr)
	if err != nil {
		return false, err
	}
	defer func() { _ = client.Close() }() // it only read
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	// A member answers a linearizable read only once it has caught up.
	if _, err := client.Get(ctx, "ready"); err != nil {
		return false, err
	}
	status, err := client.Status(ctx, addr)
	if err != nil {
		return false, err
	}
	return status.Leader == status.Header.MemberId, nil
}

// Get implements target.Store.
func (s *store) Get(_ context.Context, key string) (dht.Item, error) {
	reply, err := s.client.Get(s.calls, key)
	if err != nil {
		return dht.Item{}, fmt.Errorf("%w: %w", dht.ErrUnavailable, err)
	}
	if len(reply.Kvs) == 0 {
		return dht.Item{}, dht.ErrNotFound
	}
	return dht.Item{Value: reply.Kvs[0].Value, Version: uint64(reply.Kvs[0].ModRevision)}, nil
}

// Put implements target.Store.
func (s *store) Put(_ context.Context, key string, value []byte, _ ...dht.Option) (uint64, error) {
	reply, err := s.client.Put(s.calls, key, string(value))
	if err != nil {
		return 0, fmt.Errorf("%w: %w", dht.ErrUnknownOutcome, err)
	}
	return uint64(reply.Header.Revision), nil
}

// Close implements target.Store.
func (s *store) Close() error {
	s.giveUp()
	return s.client.Close()
}
