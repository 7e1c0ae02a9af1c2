package node_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/internal/disk"
	"github.com/ringlet-dht/ringlet/node/nodetest"
	"github.com/ringlet-dht/ringlet/transport/memnet"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Each directory in testdata was written by the release that brought in its format. None may ever
// be changed or removed: users have such directories.
var writeFixture = flag.Bool("write-fixture", false, "add a directory of today's format to testdata, if there is none")

const binaryKey = "\x00\xff binary"

var fixtureExpiry = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)

func TestEveryFormatStillOpens(t *testing.T) {
	t.Parallel()
	for format := 1; format <= disk.Format; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			virtual(t, func(t *testing.T) {
				fixture := filepath.Join("testdata", fmt.Sprint("format-", format))
				if _, err := os.Stat(fixture); *writeFixture && format == disk.Format && os.IsNotExist(err) {
					makeFixture(t, fixture)
				}
				cfg := node.Config{Listen: addr(0), DataDir: t.TempDir(), Network: memnet.New().Host("127.0.0.1")}
				must(t, os.CopyFS(cfg.DataDir, os.DirFS(fixture)))
				for range 2 { // the second time, after this release has written to it
					n := startNode(t, cfg)
					wantFixtureKeys(t, n.Client())
					must(t, n.Close(t.Context()))
				}
			})
		})
	}
}

func wantFixtureKeys(t *testing.T, c *dht.Client) {
	t.Helper()
	wantFilled(t, c, "second")
	wantValue(t, c, "empty", "")
	wantValue(t, c, binaryKey, binaryKey)
	for _, key := range []string{"deleted", "deleted while away"} {
		wantError(t, errOf(c.Get(t.Context(), key)), dht.ErrNotFound)
	}
	item, err := c.Get(t.Context(), "mortal")
	if err != nil || string(item.Value) != "until 2200" || !item.ExpiresAt.Equal(fixtureExpiry) {
		t.Fatalf("got %+v, %v", item, err)
	}
	if version, err := c.Put(t.Context(), "later", nil); err != nil || version <= item.Version {
		t.Fatalf("a write after version %d got %d, %v", item.Version, version, err)
	}
}

// makeFixture saves the directory of a node that has been a juror, a backup and a stale holder,
// and was the last of its ring to stop, so that its log has every kind of entry.
func makeFixture(t *testing.T, path string) {
	t.Helper()
	r := startDurable(t, 3, func(_ int, cfg *node.Config) { cfg.Positions = 1 })
	c := r.Node(1).Client()
	fill(t, c, "first")
	put(t, c, "deleted while away", "v")
	r.Stop(0)
	must(t, c.Delete(t.Context(), "deleted while away"))
	r.Restart(0)
	r.Settle()
	fill(t, c, "second")
	put(t, c, "empty", "")
	put(t, c, binaryKey, binaryKey)
	put(t, c, "deleted", "v")
	must(t, c.Delete(t.Context(), "deleted"))
	r.Stop(1)
	r.Stop(2)
	c = r.Node(0).Client()
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(2 * time.Second))) // for a round expiry
	must(t, errOf(c.Put(t.Context(), "mortal", []byte("until 2200"), dht.TTL(time.Until(fixtureExpiry)))))
	r.Stop(0)

	dir, err := disk.Open(r.Disk(0), nodetest.DataDir) // a replay drops the room that the log had reserved
	must(t, err)
	must(t, dir.Replay(func(wire.Kind, []byte) error { return nil }))
	must(t, dir.Close())
	must(t, os.MkdirAll(path, 0o750))
	for name, data := range readFiles(t, r.Disk(0), nodetest.DataDir) {
		must(t, os.WriteFile(filepath.Join(path, name), []byte(data), 0o600))
	}
}
