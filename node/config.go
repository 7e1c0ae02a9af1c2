package node

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/placement"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/bootstrap"
	"github.com/ringlet-dht/ringlet/node/internal/disk"
	"github.com/ringlet-dht/ringlet/transport"
)

// Defaults and limits of a Config.
const (
	DefaultListen      = "127.0.0.1:7400"
	DefaultReplicas    = 3
	DefaultLease       = time.Second
	PositionsPerWeight = placement.PositionsPerWeight

	MaxReplicas  = protocol.MaxReplicas
	MaxPositions = protocol.MaxPositions
	MaxWeight    = placement.MaxWeight
	MinLease     = 100 * time.Millisecond
	MaxLease     = time.Minute
	MaxZone      = protocol.MaxZone
	MinMemory    = 1 << 20
)

// A Mode says what a ring does when it is full, or has lost every copy of some keys.
type Mode string

// The modes.
const (
	// Store, the default, refuses further writes, and waits for the copies or an operator.
	Store Mode = "store"
	// Cache evicts the least recently used keys, and starts the lost arcs again, empty.
	Cache Mode = "cache"
)

// ErrConfig is wrapped by the errors of a Start that no retry would cure.
var ErrConfig = bootstrap.ErrConfig

// Config mirrors dhtnode's flags. A zero field takes its default, but it must name either DataDir or Memory.
type Config struct {
	// Listen is the UDP address for peers and clients. Off loopback it needs a Secret.
	Listen string
	// Advertise is how others reach this node, if not at Listen.
	Advertise string
	// Seeds are nodes of the ring to join, as host:port. With none, this node founds a ring. If
	// the list names this node too, it founds one only when every other seed answers that it has
	// none, and this node's identity is the lowest.
	Seeds []string
	// Expect is how many seeds must answer before a ring is founded, as when DNS lists them one by one.
	Expect int
	// Secret is the ring's secret. Both ends of every connection prove that they know it.
	Secret []byte
	// DataDir keeps the node's identity, ring state and keys. A write is acknowledged only once it
	// is synced there. If the directory names a ring, the node returns to that one.
	DataDir string
	// Memory says that the node keeps nothing on disk.
	Memory bool
	// MaxMemory bounds the node's table of keys, overhead included, in bytes. The default is a
	// quarter of MachineMemory.
	MaxMemory int64

	// Zone is the node's failure domain. Copies go to distinct zones where there are enough.
	// Like Weight, it is kept in DataDir and cannot change.
	Zone string
	// Weight is this node's share of the keys, relative to the default of 1.
	Weight float64
	// Positions is how many points of the ring this node chooses to stand on, instead of
	// PositionsPerWeight for each unit of Weight.
	Positions int
	// Points are the exact points to stand on instead. They never move.
	Points []ring.Point

	// Replicas, Lease and Mode are set by the ring's founder. A joiner adopts the ring's, and refuses
	// to start if it is given others.
	Replicas int
	Lease    time.Duration
	Mode     Mode

	// Redis, HTTP and Proxy are TCP addresses for the node's doors, each off if empty. Off loopback
	// the first two need a Secret.
	Redis, HTTP, Proxy string
	// TLS makes the Redis and HTTP doors serve TLS.
	TLS *tls.Config
	// Pprof adds Go's profiles to the HTTP door.
	Pprof bool
	// Backend is the URL of the server that this node offers to the ring's proxies.
	Backend string
	// ProxyCookie and ProxyQuery name a cookie and a query parameter that this node's proxy routes
	// on when a request has no X-Ring-Key. ProxyHealth is the path at which it checks backends.
	// Give every proxy of a ring the same.
	ProxyCookie, ProxyQuery, ProxyHealth string

	// Timeout is how long the node's own client retries a call.
	Timeout time.Duration
	// Log takes the node's messages. The zero value discards them.
	Log zerolog.Logger
	// Network replaces UDP, for tests.
	Network transport.Network
	// Files replaces the file system, for package nodetest.
	Files disk.FS
}

func (c *Config) check() error {
	switch {
	case c.Memory == (c.DataDir != ""):
		return errors.New("name either a data directory (DataDir) or Memory, and not both")
	case c.Weight < 0 || c.Weight > MaxWeight || math.IsNaN(c.Weight):
		return fmt.Errorf("the weight must be above 0 and at most %d, not %v", MaxWeight, c.Weight)
	case c.Positions < 0 || max(c.Positions, len(c.Points)) > MaxPositions:
		return fmt.Errorf("a node has from 1 to %d positions", MaxPositions)
	case c.Positions != 0 && len(c.Points) != 0:
		return errors.New("give either a number of positions or the positions themselves, not both")
	case c.Replicas < 0 || c.Replicas > MaxReplicas:
		return fmt.Errorf("a ring keeps from 1 to %d replicas, not %d", MaxReplicas, c.Replicas)
	case c.Lease != 0 && (c.Lease < MinLease || c.Lease > MaxLease):
		return fmt.Errorf("the lease period must be from %v to %v, not %v", MinLease, MaxLease, c.Lease)
	case c.Mode != "" && c.Mode != Store && c.Mode != Cache:
		return fmt.Errorf("the mode must be %s or %s, not %q", Store, Cache, c.Mode)
	case c.MaxMemory != 0 && c.MaxMemory < MinMemory:
		return fmt.Errorf("the memory limit must be at least 1 MiB, not %d bytes", c.MaxMemory)
	case len(c.Zone) > MaxZone:
		return fmt.Errorf("the name of a zone has at most %d bytes", MaxZone)
	case c.Expect < 0:
		return fmt.Errorf("the number of seeds to expect must be above zero, not %d", c.Expect)
	case c.Expect > 1 && len(c.Seeds) == 0:
		return fmt.Errorf("%d seeds are expected, but none is named", c.Expect)
	case transport.IsClientKey(c.Secret):
		return errors.New("a node needs the ring's secret, and this is a client key, which cannot join a ring")
	case c.Timeout < 0:
		return fmt.Errorf("the timeout must be above zero, not %v", c.Timeout)
	}
	if err := c.checkProxy(); err != nil {
		return err
	}
	for _, seed := range c.Seeds {
		if err := protocol.CheckAddr(seed); err != nil {
			return fmt.Errorf("seed %w", err)
		}
	}
	if len(c.Secret) > 0 {
		return dht.CheckSecret(c.Secret)
	}
	return nil
}

func (c *Config) files() disk.FS { return cmp.Or(c.Files, disk.OS()) }

func (c *Config) weight() float64 { return cmp.Or(c.Weight, 1) }

func (c *Config) maxMemory() int64 {
	if c.MaxMemory != 0 {
		return c.MaxMemory
	}
	return MachineMemory() / 4
}

// MachineMemory returns the bytes of memory of this machine, or of this process's cgroup if that has
// fewer. It is zero if the system does not say.
func MachineMemory() int64 {
	total, _ := memlimit.FromSystem()
	if limit, err := memlimit.FromCgroup(); err == nil {
		total = min(total, limit)
	}
	return int64(total)
}

// founds returns the settings of a ring that this node founds.
func (c *Config) founds() protocol.Settings {
	return protocol.Settings{RingID: randomID(), Replicas: cmp.Or(c.Replicas, DefaultReplicas), Lease: cmp.Or(c.Lease, DefaultLease), Cache: c.Mode == Cache}
}

// points returns the node's positions, in order: those given, or random ones until others are chosen.
func (c *Config) points() []ring.Point {
	points := slices.Clone(c.Points)
	if len(points) == 0 {
		for range cmp.Or(c.Positions, placement.Positions(c.weight())) {
			points = append(points, ring.Point(rand.Uint64()))
		}
	}
	slices.Sort(points)
	return slices.Compact(points)
}

// agrees checks the settings of the ring that the node is about to join.
func (c *Config) agrees(s protocol.Settings) error {
	switch {
	case c.Replicas != 0 && c.Replicas != s.Replicas:
		return fmt.Errorf("the ring keeps %d replicas, not %d: leave that setting out to join it", s.Replicas, c.Replicas)
	case c.Lease != 0 && c.Lease != s.Lease:
		return fmt.Errorf("the ring's lease period is %v, not %v: leave that setting out to join it", s.Lease, c.Lease)
	case c.Mode != "" && (c.Mode == Cache) != s.Cache:
		return fmt.Errorf("the ring is not in %s mode: leave that setting out to join it", c.Mode)
	}
	return nil
}
