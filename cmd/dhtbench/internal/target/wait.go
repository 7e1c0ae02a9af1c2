package target

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/ringlet-dht/ringlet/dht"
)

const (
	slots = 16384
	// refreshPause is the least time between two readings of a cluster's slots.
	refreshPause = 100 * time.Millisecond
)

// A waiter sends each write down the lane of its key's primary. WAIT speaks only for the writes
// of its own connection, so this cannot be left to the cluster client.
type waiter struct {
	client valkey.Client
	opt    valkey.ClientOption
	cfg    RedisConfig
	routes atomic.Pointer[[slots]*lane]

	mu        sync.Mutex
	lanes     map[string]*lane
	refreshed time.Time
}

func newWaiter(client valkey.Client, opt valkey.ClientOption, cfg RedisConfig) (*waiter, error) {
	w := &waiter{client: client, opt: opt, cfg: cfg, lanes: make(map[string]*lane)}
	if err := w.refresh(); err != nil {
		w.close()
		return nil, fmt.Errorf("%w: finding the primaries: %w", dht.ErrUnavailable, err)
	}
	return w, nil
}

// write returns when the replicas have confirmed the command. It sends it once at most.
func (w *waiter) write(cmd valkey.Completed) (reply valkey.ValkeyResult, err error) {
	if lane := w.routes.Load()[cmd.Slot()%slots]; lane != nil {
		reply, err = lane.write(cmd)
	} else {
		err = fmt.Errorf("%w: the key's slot has no primary", dht.ErrUnavailable)
	}
	if err != nil && err != dht.ErrConflict && w.mu.TryLock() {
		defer w.mu.Unlock()
		if time.Since(w.refreshed) >= refreshPause {
			err = errors.Join(err, w.refresh())
		}
	}
	return reply, err
}

// refresh learns which primary has each slot.
func (w *waiter) refresh() error {
	defer func() { w.refreshed = time.Now() }()
	ranges, err := w.ranges()
	if err != nil {
		return err
	}
	routes := new([slots]*lane)
	for _, r := range ranges {
		if w.lanes[r.addr] == nil {
			lane, err := newLane(r.addr, w.opt, w.cfg)
			if err != nil {
				return err
			}
			w.lanes[r.addr] = lane
		}
		for slot := max(r.first, 0); slot <= min(r.last, slots-1); slot++ {
			routes[slot] = w.lanes[r.addr]
		}
	}
	w.routes.Store(routes)
	return nil
}

type slotRange struct {
	first, last int64
	addr        string
}

func (w *waiter) ranges() ([]slotRange, error) {
	if w.client.Mode() != valkey.ClientModeCluster {
		return []slotRange{{0, slots - 1, w.opt.InitAddress[0]}}, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), w.cfg.Timeout)
	defer cancel()
	rows, err := w.client.Do(ctx, w.client.B().ClusterSlots().Build()).ToArray()
	if err != nil {
		return nil, err
	}
	ranges := make([]slotRange, len(rows))
	for i, row := range rows {
		if ranges[i], err = parseRange(row); err != nil {
			return nil, fmt.Errorf("reading CLUSTER SLOTS: %w", err)
		}
	}
	return ranges, nil
}

// parseRange reads [first, last, [host, port, ...], replicas...].
func parseRange(row valkey.ValkeyMessage) (slotRange, error) {
	fields, err := row.ToArray()
	if err != nil || len(fields) < 3 {
		return slotRange{}, errors.New("a range lacks its primary")
	}
	primary, err := fields[2].ToArray()
	if err != nil || len(primary) < 2 {
		return slotRange{}, errors.New("a primary lacks its address")
	}
	first, err1 := fields[0].ToInt64()
	last, err2 := fields[1].ToInt64()
	host, err3 := primary[0].ToString()
	port, err4 := primary[1].ToInt64()
	return slotRange{first, last, net.JoinHostPort(host, strconv.FormatInt(port, 10))}, errors.Join(err1, err2, err3, err4)
}

func (w *waiter) close() {
	for _, lane := range w.lanes {
		lane.close()
	}
}
