// Package resp is the Redis door: it makes a ring look like one standalone Valkey server that has
// every key. It only translates to a [dht.Client].
//
// One goroutine serves a connection. It parses all the commands that have arrived, where they lie,
// runs them as one batch, and writes the replies together (conn.go, batch.go, answer.go). Replies
// are those that the commands would have had one by one. Beyond a small allowance, whatever a
// connection holds in memory is lent by a budget that all share (limits.go).
package resp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/ringlet-dht/ringlet/dht"
)

// Config says how a Server behaves. The zero value serves anyone, within the default limits.
type Config struct {
	// Password is what AUTH must give. If it is empty, nobody is asked.
	Password string
	// MaxConnections is DefaultMaxConnections by default.
	MaxConnections int
	// MaxBuffered bounds the bytes of commands and replies over all connections. The default is
	// 512 MiB. One command may take a third, so it should be at least MinBuffered.
	MaxBuffered int64
	// Timeout is how long a client may take to authenticate, to send the next 64 KiB of a command,
	// or to read the next 256 KiB of replies. The default is 30 s. Idle clients may stay for ever.
	Timeout time.Duration
	// MaxMemory is the node's limit, for INFO and CONFIG GET to report.
	MaxMemory int64
	// Log takes the door's few messages. The zero value discards them.
	Log zerolog.Logger
}

// A Server answers Redis clients on one listener.
type Server struct {
	cfg      Config
	listener net.Listener
	password [sha256.Size]byte // a digest, so that comparing shows nothing of its length
	commands map[string]*command
	log      zerolog.Logger // sampled, as clients decide how often there is something to say

	client  *dht.Client
	started time.Time

	budget     budget
	maxMessage int
	buffers    [bufferClasses]sync.Pool
	batches    [batchClasses]sync.Pool

	scans, transfers *semaphore.Weighted

	ctx     context.Context // ends when Close gives up on the commands under way
	cancel  context.CancelFunc
	closing atomic.Bool
	workers sync.WaitGroup

	mu    sync.Mutex
	conns map[*conn]struct{}

	accepted, rejected, processed, hits, misses atomic.Int64
}

// New returns a Server that owns l, which may be a TLS listener. It accepts nothing before Open.
func New(l net.Listener, cfg Config) *Server {
	cfg.MaxConnections = cmp.Or(cfg.MaxConnections, DefaultMaxConnections)
	cfg.MaxBuffered = cmp.Or(cfg.MaxBuffered, defaultBuffered)
	cfg.Timeout = cmp.Or(cfg.Timeout, defaultTimeout)
	s := &Server{
		cfg:        cfg,
		listener:   l,
		password:   sha256.Sum256([]byte(cfg.Password)),
		commands:   commandTable(),
		log:        cfg.Log.Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute}),
		budget:     newBudget(cfg.MaxBuffered),
		maxMessage: int(min(maxMessage, cfg.MaxBuffered/3)), // a buffer that grows is held twice
		scans:      semaphore.NewWeighted(maxScans),
		transfers:  semaphore.NewWeighted(maxTransfers),
		conns:      map[*conn]struct{}{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Open starts to serve the ring of client. Call it at most once. After Close it does nothing.
func (s *Server) Open(client *dht.Client) {
	s.mu.Lock() // which Close takes before it waits for the workers
	defer s.mu.Unlock()
	if !s.closing.Load() {
		s.client, s.started = client, time.Now()
		s.workers.Go(s.accept)
	}
}

// Close closes the listener, answers the commands that have been read, and ends every connection.
// If ctx ends first, it cuts them off and returns ctx's error.
func (s *Server) Close(ctx context.Context) error {
	defer s.cancel()
	s.closing.Store(true)
	err := s.listener.Close()
	if errors.Is(err, net.ErrClosed) {
		err = nil
	}
	s.eachConn((*conn).interruptRead)
	done := make(chan struct{})
	go func() {
		s.workers.Wait()
		close(done)
	}()
	select {
	case <-done:
		return err
	case <-ctx.Done():
		s.cancel()
		s.eachConn((*conn).cut)
		<-done
		return ctx.Err()
	}
}

func (s *Server) accept() {
	refusals := semaphore.NewWeighted(maxRefusals)
	for {
		socket, err := s.listener.Accept()
		if err != nil {
			if s.closing.Load() || errors.Is(err, net.ErrClosed) {
				return
			}
			s.log.Warn().Err(err).Msg("cannot accept a Redis connection; trying again")
			time.Sleep(pollInterval)
			continue
		}
		c := newConn(s, socket)
		switch {
		case s.admit(c):
			s.workers.Go(func() {
				c.serve()
				s.release(c)
			})
		case refusals.TryAcquire(1):
			s.workers.Go(func() {
				defer refusals.Release(1)
				refuse(socket)
			})
		default:
			c.cut()
		}
	}
}

func (s *Server) admit(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.cfg.MaxConnections {
		s.rejected.Add(1)
		s.log.Warn().Int("limit", s.cfg.MaxConnections).
			Msg("refusing Redis connections at the limit; spread clients over more nodes")
		return false
	}
	c.id = s.accepted.Add(1)
	s.conns[c] = struct{}{}
	return true
}

func (s *Server) release(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
}

func (s *Server) connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}

func (s *Server) eachConn(do func(*conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		do(c)
	}
}

// refuse tells a client that there is no room. Clients know this error by its exact text.
func refuse(socket net.Conn) {
	_ = socket.SetDeadline(time.Now().Add(lingerLimit)) // on failure, so does the write
	if _, err := io.WriteString(socket, "-ERR max number of clients reached\r\n"); err == nil {
		linger(socket)
	}
	_ = socket.Close() // there is nobody to tell
}

// linger ends the sending side and reads until the client is quiet. Closing with input unread
// would reset the connection, which can destroy replies that are on their way.
func linger(socket net.Conn) {
	if half, ok := socket.(interface{ CloseWrite() error }); !ok || half.CloseWrite() != nil {
		return
	}
	waste := make([]byte, idleBuffer)
	for end := time.Now().Add(lingerLimit); time.Now().Before(end); {
		_ = socket.SetReadDeadline(time.Now().Add(lingerQuiet)) // on failure, so does the read
		if _, err := socket.Read(waste); err != nil {
			return
		}
	}
}

// cut closes the connection at once, where closing TLS might wait to say goodbye.
func (c *conn) cut() {
	socket := c.socket
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	_ = socket.Close() // it may be closed already
}
