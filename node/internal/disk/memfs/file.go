package memfs

import (
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
)

const sectorSize = 512

// An inode is the contents of a file.
type inode struct {
	data    []byte
	durable []byte
	dirty   map[int]bool // sectors
}

func sector(data []byte, i int) []byte {
	return data[min(i*sectorSize, len(data)):min((i+1)*sectorSize, len(data))]
}

func resize(data []byte, size int) []byte {
	if size <= len(data) {
		return data[:size]
	}
	return append(data, make([]byte, size-len(data))...)
}

func (n *inode) powerCut(rng *rand.Rand) {
	survives := chance(rng)
	if survives() {
		n.durable = resize(n.durable, len(n.data))
	}
	for _, i := range slices.Sorted(maps.Keys(n.dirty)) {
		if survives() {
			copy(sector(n.durable, i), sector(n.data, i))
		}
	}
	n.data = append(n.data[:0], n.durable...)
	clear(n.dirty)
}

// A file is a disk.File. It dies with its folder.
type file struct {
	folder *folder
	name   string
	*inode
}

func (f file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.folder.look(f.name, func() error {
		n = copy(p, f.data[min(int(offset), len(f.data)):])
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.folder.grow(f.name, func() {
		end := int(offset) + len(p)
		f.data = resize(f.data, max(end, len(f.data)))
		n = copy(f.data[offset:], p)
		for i := int(offset) / sectorSize; i*sectorSize < end; i++ {
			f.dirty[i] = true
		}
	})
	return n, err
}

func (f file) Size() (size int64, err error) {
	err = f.folder.look(f.name, func() error {
		size = int64(len(f.data))
		return nil
	})
	return size, err
}

func (f file) Truncate(size int64) error {
	return f.folder.change(f.name, func() error {
		f.data = resize(f.data, int(size))
		return nil
	})
}

func (f file) Sync() error {
	f.folder.fs.awaitSync()
	return f.folder.change(f.name, func() error {
		defer clear(f.dirty)
		if f.folder.fs.failSyncs {
			return syscall.EIO
		}
		f.durable = resize(f.durable, len(f.data))
		for i := range f.dirty {
			copy(sector(f.durable, i), sector(f.data, i))
		}
		return nil
	})
}

func (f file) Close() error { return nil }
