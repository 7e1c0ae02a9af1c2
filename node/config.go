package node

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node/internal/disk"
	"github.com/ringlet-dht/ringlet/transport"
)

// Defaults and limits of a Config.
const (
	DefaultListen      = "127.0.0.1:7400"
	DefaultReplicas    = 3
	DefaultLease       = time.Second
	PositionsPerWeight = 16

	MaxReplicas  = protocol.MaxReplicas
	MaxPositions = protocol.MaxPositions
	MaxWeight    = MaxPositions / PositionsPerWeight
	MinLease     = 100 * time.Millisecond
	MaxLease     = time.Minute
)

// ErrConfig is wrapped by the errors of a Start that no retry would cure.
var ErrConfig = errors.New("cannot start")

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
	// Secret is the ring's secret. Both ends of every connection prove that they know it.
	Secret []byte
	// DataDir keeps the node's identity, ring state and keys. A write is acknowledged only once it
	// is synced there. If the directory names a ring, the node returns to that one.
	DataDir string
	// Memory says that the node keeps nothing on disk.
	Memory bool

	// Weight is this node's share of the keys, relative to the default of 1.
	Weight float64
	// Positions is how many random points of the ring this node stands on, instead of
	// PositionsPerWeight for each unit of Weight.
	Positions int
	// Points are the exact points to stand on instead.
	Points []ring.Point

	// Replicas and Lease are set by the ring's founder. A joiner adopts the ring's, and refuses
	// to start if it is given others.
	Replicas int
	Lease    time.Duration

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
	case c.Timeout < 0:
		return fmt.Errorf("the timeout must be above zero, not %v", c.Timeout)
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

// points returns the node's positions, in order.
func (c *Config) points() []ring.Point {
	points := slices.Clone(c.Points)
	if len(points) == 0 {
		for range cmp.Or(c.Positions, max(int(math.Round(c.weight()*PositionsPerWeight)), 1)) {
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
	}
	return nil
}
