package node

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"
)

// sockets counts the connections of all doors together, and keeps an eighth of the process's open
// files from them. If callers could take all, the node would stop for want of its next log file.
type sockets struct {
	files   int // that the process may have open
	free    *semaphore.Weighted
	errFull error
	log     zerolog.Logger
}

func newSockets(files int, log zerolog.Logger) *sockets {
	limit := files - files/8
	return &sockets{
		files:   files,
		free:    semaphore.NewWeighted(int64(limit)),
		errFull: fmt.Errorf("the doors have %d connections, all that the limit of %d open files leaves them; raise `ulimit -Hn`", limit, files),
		log:     log.Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute}),
	}
}

// count returns a TCP connection that is counted until it is closed, or closes it if it is one too many.
func (s *sockets) count(c net.Conn) (net.Conn, error) {
	if !s.free.TryAcquire(1) {
		_ = c.Close() // it was never used
		return nil, s.errFull
	}
	return &countedConn{c.(*net.TCPConn), sync.OnceFunc(func() { s.free.Release(1) })}, nil
}

func (s *sockets) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	c, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return s.count(c)
}

func (s *sockets) listener(l net.Listener) net.Listener { return countingListener{l, s} }

type countingListener struct {
	net.Listener
	sockets *sockets
}

func (l countingListener) Accept() (net.Conn, error) {
	for {
		c, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if c, err = l.sockets.count(c); err == nil {
			return c, nil
		}
		l.sockets.log.Warn().Err(err).Stringer("addr", l.Addr()).Msg("hanging up on new connections")
	}
}

type countedConn struct {
	*net.TCPConn
	release func()
}

func (c *countedConn) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}
