package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node/httpapi"
	"github.com/ringlet-dht/ringlet/node/proxy"
	"github.com/ringlet-dht/ringlet/node/resp"
)

const (
	// doorGrace is how long a stopping node lets the requests at its doors finish.
	doorGrace = 2 * time.Second
	// maxRedisBuffered is the most that the Redis door buffers, however much memory the node has.
	maxRedisBuffered = 1 << 30
)

// A door is a TCP port through which callers use the ring, by way of the node's client. It owns
// its listener, which is bound before the node joins so that a port that is taken shows at once.
type door struct {
	name   string
	server doorServer
}

type doorServer interface {
	// Open is called when the node has joined, if it does. A node that fails may call Close first.
	Open(*dht.Client)
	// Close lets the requests under way finish until ctx ends, and waits for every goroutine.
	Close(ctx context.Context) error
}

func (d door) open(client *dht.Client) { d.server.Open(client) }

// DoorAddrs are the addresses at which a node's doors listen, each empty if that door is off.
type DoorAddrs struct{ Redis, HTTP, Proxy string }

// Doors returns where the node's doors listen, which tells the ports if Config left them at zero.
func (n *Node) Doors() DoorAddrs { return n.doorAddrs }

func (n *Node) bindDoors() error {
	shared := newSockets(openFileLimit(), n.cfg.Log)
	for _, d := range []struct {
		name, addr string
		bound      *string
		serveKeys  bool
		make       func(net.Listener, *sockets) (doorServer, error)
	}{
		{"Redis", n.cfg.Redis, &n.doorAddrs.Redis, true, n.redisDoor},
		{"HTTP", n.cfg.HTTP, &n.doorAddrs.HTTP, true, n.httpDoor},
		{"proxy", n.cfg.Proxy, &n.doorAddrs.Proxy, false, n.proxyDoor},
	} {
		if d.addr == "" {
			continue
		}
		l, err := net.Listen("tcp", d.addr)
		if err != nil {
			return fmt.Errorf("the %s door: %w", d.name, err)
		}
		if d.serveKeys && len(n.cfg.Secret) == 0 && !l.Addr().(*net.TCPAddr).IP.IsLoopback() {
			return errors.Join(fmt.Errorf("the %s door at %s is beyond loopback, which needs a secret; set one, or use 127.0.0.1", d.name, d.addr), l.Close())
		}
		l = shared.listener(l)
		if d.serveKeys && n.cfg.TLS != nil {
			config := n.cfg.TLS.Clone()
			config.NextProtos = nil // the HTTP door meters connections, which HTTP/2 would get round
			l = tls.NewListener(l, config)
		}
		server, err := d.make(l, shared)
		if err != nil {
			return errors.Join(fmt.Errorf("the %s door: %w", d.name, err), l.Close())
		}
		n.doors, *d.bound = append(n.doors, door{d.name, server}), l.Addr().String()
		n.cfg.Log.Info().Str("door", d.name).Str("addr", *d.bound).Msg("listening")
	}
	return nil
}

func (n *Node) redisDoor(l net.Listener, sockets *sockets) (doorServer, error) {
	memory := n.cfg.maxMemory()
	return resp.New(l, resp.Config{
		Password:       dht.ClientKey(n.cfg.Secret),
		MaxConnections: min(resp.DefaultMaxConnections, sockets.files/4*3), // fewer than sockets allows, so that the rest are told
		MaxBuffered:    min(max(memory/4, resp.MinBuffered), maxRedisBuffered),
		MaxMemory:      memory,
		Log:            n.cfg.Log,
	}), nil
}

func (n *Node) httpDoor(l net.Listener, _ *sockets) (doorServer, error) {
	return httpapi.New(l, httpapi.Config{Key: dht.ClientKey(n.cfg.Secret), Ready: n.Ready, Pprof: n.cfg.Pprof, Log: n.cfg.Log}), nil
}

func (n *Node) proxyDoor(l net.Listener, sockets *sockets) (doorServer, error) {
	cfg := n.cfg.proxy()
	cfg.MaxConnections = min(proxy.DefaultMaxConnections, sockets.files/8*3) // each needs another, to a backend
	cfg.Dial = sockets.dial
	return proxy.New(l, cfg)
}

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

func (n *Node) closeDoors() error {
	ctx, cancel := context.WithTimeout(context.Background(), doorGrace)
	defer cancel()
	if n.killed.Load() {
		cancel()
	}
	errs := make([]error, len(n.doors))
	var closers sync.WaitGroup
	for i, d := range n.doors {
		closers.Go(func() {
			if err := d.server.Close(ctx); err != nil && !errors.Is(err, ctx.Err()) { // callers that were cut off are no failure of the node
				errs[i] = fmt.Errorf("the %s door: %w", d.name, err)
			}
		})
	}
	closers.Wait()
	return errors.Join(errs...)
}
