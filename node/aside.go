package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ringlet-dht/ringlet/dht/dump"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/dht/store"
)

// setAside saves this node's copy of an arc that an operator's recover has restarted without it,
// as a dump file in the data directory. It runs under the engine's lock, and so stalls the node: the
// copy is deleted in the same event, and must be safe by then.
func (n *Node) setAside(arc ring.Arc) {
	if n.client.Cache() {
		n.outdated = append(n.outdated, arc)
		return
	}
	table := n.engine.core.Table()
	keys := table.Count(arc)
	if keys == 0 {
		return
	}
	log := n.cfg.Log.With().Stringer("arc", arc).Uint64("keys", keys).Logger()
	if n.dir == nil || n.cfg.Files != nil {
		log.Warn().Msg("the arc was restarted by recover: discarding this node's older copy")
		return
	}
	path, err := writeDump(filepath.Join(n.cfg.DataDir, "set-aside-by-recover"), table, arc)
	if err != nil {
		log.Error().Err(err).Msg("the arc was restarted by recover, and this node's older copy could not be set aside: discarding it")
		return
	}
	log.Warn().Str("file", path).Msg("the arc was restarted by recover: set this node's older copy aside as a dump")
}

func writeDump(dir string, table *store.Table, arc ring.Arc) (path string, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, fmt.Sprintf("%s-%s-*.jsonl", arc.From, arc.To))
	if err != nil {
		return "", err
	}
	w := dump.NewWriter(file)
	table.Walk(arc, func(e store.Entry) bool {
		var expiresAt time.Time
		if e.ExpiresAt != 0 {
			expiresAt = time.UnixMilli(e.ExpiresAt)
		}
		err = w.Write(e.Key, e.Value, expiresAt)
		return err == nil
	})
	return file.Name(), errors.Join(err, w.Flush(), file.Sync(), file.Close())
}
