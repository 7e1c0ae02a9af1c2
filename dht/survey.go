package dht

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Ring is a survey of every node that answered.
type Ring struct {
	ID wire.NodeID `json:"ring_id"`
	// Settled means that every node is in place with a full jury, every arc is served by its
	// wanted holders, and no move is to come.
	Settled bool `json:"settled"`
	// Unsettled is the first reason found why the ring is not settled.
	Unsettled string `json:"unsettled,omitempty"`
	Nodes     []Node `json:"nodes"`
}

// A Node is one node's part in a Ring.
type Node struct {
	wire.Peer
	Weight    float64      `json:"weight"`
	Zone      string       `json:"zone"`
	Positions []ring.Point `json:"positions"`
	Keys      uint64       `json:"keys"` // copies held
	// PrimaryShare is the fraction of the ring that the node serves.
	PrimaryShare float64 `json:"primary_share"`
	// CopyShare is the node's fraction of all the copies. Like PrimaryShare, it adds up to one.
	CopyShare float64 `json:"copy_share"`
	Joined    bool    `json:"joined"`
	Leaving   bool    `json:"leaving"`
	LeaseHeld bool    `json:"lease_held"`
	Backend   string  `json:"backend,omitempty"`
	Memory    int64   `json:"memory_bytes"`
	MaxMemory int64   `json:"max_memory_bytes"`
	// Arcs are those of which the node has a copy.
	Arcs []protocol.ArcStatus `json:"-"`
}

// Ring asks every node about itself. It answers even where keys are unavailable.
func (c *Client) Ring(ctx context.Context) (Ring, error) {
	statuses, err := c.retrySurvey(ctx)
	if err != nil {
		return Ring{}, err
	}
	return summarize(statuses), nil
}

// Wait returns when the ring is settled with exactly so many nodes. Only ctx limits how long
// that may take.
func (c *Client) Wait(ctx context.Context, nodes int) error {
	pause := maxBackoff + time.Duration(nodes)*5*time.Millisecond // surveys must not slow a large ring down
	return c.poll(ctx, pause, func(ctx context.Context) error {
		statuses, err := c.survey(ctx)
		if err != nil {
			return err
		}
		if len(statuses) != nodes {
			return fmt.Errorf("the ring has %d nodes, not %d", len(statuses), nodes)
		}
		return protocol.Settled(statuses)
	})
}

// retrySurvey surveys the ring as soon as some node answers.
func (c *Client) retrySurvey(ctx context.Context) (statuses []Status, err error) {
	err = c.retry(ctx, func(ctx context.Context) (err error) {
		statuses, err = c.survey(ctx)
		return err
	})
	return statuses, err
}

// survey returns the status of every node that can be found from one contact, sorted by address.
func (c *Client) survey(ctx context.Context) ([]Status, error) {
	const atOnce = 32
	var (
		lock     sync.Mutex
		visits   sync.WaitGroup
		slots    = make(chan struct{}, atOnce)
		seen     = map[wire.NodeID]bool{}
		statuses []Status
	)
	var add func(Status)
	add = func(status Status) {
		lock.Lock()
		defer lock.Unlock()
		seen[status.ID] = true
		statuses = append(statuses, status)
		for peer := range status.Mentions() {
			if seen[peer.ID] {
				continue
			}
			seen[peer.ID] = true
			visits.Go(func() {
				slots <- struct{}{}
				defer func() { <-slots }()
				var status Status
				if err := c.ask(ctx, peer, &protocol.Inspect{}, &status); err == nil {
					add(status)
				}
			})
		}
	}
	var first Status
	if err := c.askAny(ctx, &protocol.Inspect{}, &first); err != nil {
		return nil, err
	}
	add(first)
	visits.Wait()
	if c.closed.Load() { // the nodes that did not answer may be well
		return nil, ErrClosed
	}
	slices.SortFunc(statuses, func(a, b Status) int { return cmp.Compare(a.Addr, b.Addr) })
	return statuses, ctx.Err()
}

func summarize(statuses []Status) Ring {
	r := Ring{ID: statuses[0].RingID, Settled: true}
	if err := protocol.Settled(statuses); err != nil {
		r.Settled, r.Unsettled = false, err.Error()
	}
	var copies float64
	for _, s := range statuses {
		n := Node{
			Peer: s.Peer, Weight: s.Weight, Zone: s.Zone, Keys: s.Keys, Positions: []ring.Point{},
			Joined: s.Joined, Leaving: s.Leaving, LeaseHeld: s.Standing.Held,
			Backend: s.Backend, Memory: s.Memory, MaxMemory: s.MaxMemory, Arcs: s.Arcs,
		}
		for _, p := range s.Positions {
			n.Positions = append(n.Positions, p.Point)
		}
		for _, arc := range s.Arcs {
			if arc.Role == protocol.Primary {
				n.PrimaryShare += arc.Share()
			}
			if arc.Role == protocol.Primary || arc.Role == protocol.Backup {
				n.CopyShare += arc.Share()
			}
		}
		copies += n.CopyShare
		r.Nodes = append(r.Nodes, n)
	}
	for i := range r.Nodes {
		r.Nodes[i].CopyShare /= cmp.Or(copies, 1)
	}
	return r
}
