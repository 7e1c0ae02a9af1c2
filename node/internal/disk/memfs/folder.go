package memfs

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"syscall"

	"github.com/ringlet-dht/ringlet/node/internal/disk"
)

// A tree is a directory. A subfolder is an empty inode, and a prefix of other names.
type tree struct {
	names    map[string]*inode
	durable  map[string]*inode
	unsynced []move
	holder   *folder
}

// A move is an atomic change of names: a creation if from is empty, a removal if to is.
type move struct {
	from, to string
	inode    *inode
}

func (m move) apply(names map[string]*inode) {
	if names[m.from] == m.inode {
		delete(names, m.from)
	}
	if m.to != "" {
		names[m.to] = m.inode
	}
}

func (m move) touches(dir string) bool {
	return m.from != "" && path.Dir(m.from) == dir || m.to != "" && path.Dir(m.to) == dir
}

func (t *tree) move(m move) {
	m.apply(t.names)
	t.unsynced = append(t.unsynced, m)
}

func (t *tree) powerCut(rng *rand.Rand) {
	survives := chance(rng)
	for _, m := range t.unsynced {
		if survives() {
			m.apply(t.durable)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.durable)) {
		t.durable[name].powerCut(rng)
	}
	t.names, t.unsynced, t.holder = maps.Clone(t.durable), nil, nil
}

// chance returns a test that passes never, always, or some of the time.
func chance(rng *rand.Rand) func() bool {
	percent := []int{0, 50, 95, 100}[rng.IntN(4)]
	return func() bool { return rng.IntN(100) < percent }
}

// A folder is a disk.Folder. It is alive while it is its tree's holder.
type folder struct {
	fs   *FS
	tree *tree
}

func (f *folder) MakePrivate() error { return nil }

func (f *folder) List() (names []string, err error) {
	err = f.look(".", func() error {
		names = slices.DeleteFunc(slices.Sorted(maps.Keys(f.tree.names)), func(name string) bool {
			return path.Dir(name) != "."
		})
		return nil
	})
	return names, err
}

func (f *folder) Open(name string) (opened disk.File, err error) {
	err = f.look(name, func() error {
		if f.tree.names[name] == nil {
			return fs.ErrNotExist
		}
		opened = file{f, name, f.tree.names[name]}
		return nil
	})
	return opened, err
}

func (f *folder) Create(name string) (created disk.File, err error) {
	err = f.grow(name, func() {
		n := f.ensure(name)
		n.data = nil
		created = file{f, name, n}
	})
	return created, err
}

func (f *folder) Mkdir(name string) error { return f.grow(name, func() { f.ensure(name) }) }

func (f *folder) ensure(name string) *inode {
	if f.tree.names[name] == nil {
		f.tree.move(move{to: name, inode: &inode{dirty: map[int]bool{}}})
	}
	return f.tree.names[name]
}

func (f *folder) Rename(from, to string) error {
	return f.change(from, func() error {
		if f.tree.names[from] == nil {
			return fs.ErrNotExist
		}
		f.tree.move(move{from, to, f.tree.names[from]})
		return nil
	})
}

func (f *folder) Remove(name string) error { return f.Rename(name, "") }

func (f *folder) Sync(dir string) error {
	f.fs.awaitSync()
	return f.change(dir, func() error {
		if f.fs.failSyncs {
			return syscall.EIO
		}
		var rest []move
		for _, m := range f.tree.unsynced {
			if m.touches(dir) {
				m.apply(f.tree.durable)
			} else {
				rest = append(rest, m)
			}
		}
		f.tree.unsynced = rest
		return nil
	})
}

func (f *folder) Close() error {
	return f.look(".", func() error {
		f.tree.holder = nil
		return nil
	})
}
