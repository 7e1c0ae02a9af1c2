package node_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/dump"
	"github.com/ringlet-dht/ringlet/node"
)

func TestCopyOutdatedByRecoverIsSetAsideAsDump(t *testing.T) {
	dir := t.TempDir()
	virtual(t, func(t *testing.T) {
		r := start(t, 3, func(i int, cfg *node.Config) {
			if i == 1 {
				cfg.Memory, cfg.DataDir = false, dir
			}
		})
		put(t, r.Client(), "k", "before")
		r.Partition(0)
		time.Sleep(time.Second)
		recoverThrough(t, r, 0)
		put(t, r.Node(1).Client(), "k", "only on the side that loses")
		r.Heal()
		r.Settle()
		wantValue(t, r.Node(1).Client(), "k", "before")
	})

	files, err := filepath.Glob(filepath.Join(dir, "set-aside-by-recover", "*.jsonl"))
	if err != nil || len(files) != 1 {
		t.Fatalf("want one dump, found %v (%v)", files, err)
	}
	file, err := os.Open(files[0])
	must(t, err)
	defer func() { must(t, file.Close()) }()
	reader := dump.NewReader(file)
	record, err := reader.Read()
	if err != nil || string(record.Key) != "k" || string(record.Value) != "only on the side that loses" {
		t.Errorf("the dump has %+v (%v)", record, err)
	}
	if _, err := reader.Read(); !errors.Is(err, io.EOF) {
		t.Errorf("after its one key: %v", err)
	}
}

func TestKeysThatExpireUnreadLeaveEveryCopy(t *testing.T) {
	virtual(t, func(t *testing.T) {
		r := start(t, 3)
		c := r.Client()
		eachStored(t, func(key string) error {
			return errOf(c.Put(t.Context(), key, []byte("v"), dht.TTL(10*time.Second)))
		})
		put(t, r.Client(), "stays", "v")
		wantCopies(t, r, 3*(storedKeys+1))
		time.Sleep(12 * time.Second)
		wantCopies(t, r, 3)
	})
}
