package node

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node/proxy"
)

func (c *Config) proxy() proxy.Config {
	return proxy.Config{Cookie: c.ProxyCookie, Query: c.ProxyQuery, Health: c.ProxyHealth, Log: c.Log}
}

func (c *Config) checkProxy() error {
	if c.Backend != "" {
		if _, err := proxy.ParseBackend(c.Backend); err != nil {
			return err
		}
	}
	cfg := c.proxy()
	return cfg.Check()
}

func (n *Node) proxyDoor(l net.Listener) door { return &balancer{listener: l, cfg: n.cfg.proxy()} }

// A balancer is the door of the load balancer.
type balancer struct {
	listener net.Listener
	cfg      proxy.Config

	lock   sync.Mutex // a node that fails may close its doors while they open
	closed bool
	proxy  *proxy.Proxy // nil until open
	err    error        // of a Start that checkProxy should have prevented
}

func (b *balancer) open(client *dht.Client) {
	b.lock.Lock()
	defer b.lock.Unlock()
	if !b.closed {
		b.proxy, b.err = proxy.Start(b.listener, client, b.cfg)
	}
}

func (b *balancer) close(ctx context.Context) error {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.closed = true
	if b.proxy == nil {
		return errors.Join(b.err, b.listener.Close())
	}
	return b.proxy.Close(ctx)
}
