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
)

// doorGrace is how long a stopping node lets the requests at its doors finish.
const doorGrace = 2 * time.Second

// A door is a TCP port through which callers use the ring, by way of the node's client. It owns
// its listener, which is bound before the node joins so that a port that is taken shows at once.
type door interface {
	// open is called when the node has joined, if it does.
	open(*dht.Client)
	// close lets the requests under way finish until ctx ends, and waits for every goroutine.
	close(ctx context.Context) error
}

// DoorAddrs are the addresses at which a node's doors listen, each empty if that door is off.
type DoorAddrs struct{ Redis, HTTP, Proxy string }

// Doors returns where the node's doors listen, which tells the ports if Config left them at zero.
func (n *Node) Doors() DoorAddrs { return n.doorAddrs }

func (n *Node) bindDoors() error {
	for _, d := range []struct {
		name, addr string
		bound      *string
		serveKeys  bool
		make       func(net.Listener) door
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
		if d.serveKeys && n.cfg.TLS != nil {
			config := n.cfg.TLS.Clone()
			config.NextProtos = nil // the HTTP door meters connections, which HTTP/2 would get round
			l = tls.NewListener(l, config)
		}
		*d.bound = l.Addr().String()
		n.doors = append(n.doors, d.make(l))
		n.cfg.Log.Info().Str("door", d.name).Str("addr", *d.bound).Msg("listening")
	}
	return nil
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
			if err := d.close(ctx); !errors.Is(err, ctx.Err()) { // callers that were cut off are no failure of the node
				errs[i] = err
			}
		})
	}
	closers.Wait()
	return errors.Join(errs...)
}
