package disk

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
)

const (
	blockSize = 4 << 10
	// A sync that has no blocks to allocate needs no journal commit, so a new file is filled with
	// zeros up to fillAhead bytes at a time. They go in pieces because the kernel caches a large
	// write as one large page, which makes each later sync of a part of it dearer.
	fillAhead = 256 << 10
	fillPiece = 64 << 10
)

// A segment is a file of the log.
type segment struct {
	number uint64
	link
	size    int64    // of the file
	endedAt odometer // unless it is the head
}

// A chain is the files of the log. One goroutine uses it at a time, and none after an error.
type chain struct {
	folder Folder
	watch  *watch

	kept   []segment // oldest first; the last is the head
	lapped []segment // no longer needed, but still in the manifest
	spares []segment
	swept  odometer // as of the last group
	sealed manifest // what was last written

	file, manifestFile File // the first is the head; nil until needed
	zeros              []byte
}

func newChain(folder Folder) *chain { return &chain{folder: folder, watch: newWatch()} }

func (c *chain) empty() bool { return len(c.kept) == 0 }

func (c *chain) head() *segment { return &c.kept[len(c.kept)-1] }

func totalSize(segments []segment) (size int64) {
	for i := range segments {
		size += segments[i].size
	}
	return size
}

// fills reports whether the head should end after a group of n bytes. One whose file is far too
// large ends early, so that it can be cleaned.
func (c *chain) fills(n int, segmentSize int64) bool {
	return !c.empty() && (int64(c.head().end)+int64(n) >= segmentSize || c.head().size > 2*segmentSize)
}

// add makes a group durable at the end of the head. swept is how far that brings the sweep.
func (c *chain) add(group []byte, swept odometer, segmentSize int64) error {
	if len(group) > 0 {
		if err := c.openHead(); err != nil {
			return err
		}
		if err := c.writeGroup(group, segmentSize); err != nil {
			return err
		}
		if err := c.watch.call(c.file.Sync); err != nil {
			return err
		}
	}
	c.swept = swept
	for len(c.kept) > 1 && swept.lapSince(c.kept[0].endedAt) {
		c.lapped, c.kept = append(c.lapped, c.kept[0]), c.kept[1:]
	}
	return nil
}

// addSegment is add for the first group of a new head.
func (c *chain) addSegment(group []byte, swept odometer, segmentSize int64) error {
	var salt [8]byte
	_, _ = rand.Read(salt[:]) // cannot fail
	h := header{salt: binary.LittleEndian.Uint64(salt[:]), swept: c.swept}
	s := segment{number: 1, link: link{h.salt, headerSize}, size: headerSize}
	if !c.empty() {
		c.head().endedAt = c.swept
		h.previous, s.number = c.head().link, c.head().number+1
	}
	c.kept = append(c.kept, s)
	if err := c.makeHead(segmentSize); err != nil {
		return err
	}
	if err := c.writeAt(c.file, h.encode(), 0); err != nil {
		return err
	}
	if len(group) == 0 {
		group = make([]byte, groupHeaderSize)
	}
	if err := c.add(group, swept, segmentSize); err != nil {
		return err
	}
	if err := c.watch.call(func() error { return c.folder.Sync(".") }); err != nil {
		return err
	}
	return c.seal()
}

// makeHead opens a file for a new head: a spare if one fits.
func (c *chain) makeHead(segmentSize int64) error {
	if old := c.file; old != nil {
		c.file = nil
		if err := old.Close(); err != nil {
			return err
		}
	}
	name := segmentName(c.head().number)
	i := slices.IndexFunc(c.spares, func(s segment) bool { return s.fits(segmentSize) })
	if i < 0 {
		return c.watch.call(func() (err error) {
			c.file, err = c.folder.Create(name)
			return err
		})
	}
	spare := c.spares[i]
	c.spares, c.head().size = slices.Delete(c.spares, i, i+1), spare.size
	if err := c.watch.call(func() error { return c.folder.Rename(segmentName(spare.number), name) }); err != nil {
		return err
	}
	return c.openHead()
}

// fits reports whether a spare would waste little room as a segment of the given size.
func (s segment) fits(segmentSize int64) bool { return s.size <= segmentSize+segmentSize/4 }

func (c *chain) openHead() error {
	if c.file != nil {
		return nil
	}
	return c.watch.call(func() (err error) {
		c.file, err = c.folder.Open(segmentName(c.head().number))
		return err
	})
}

func (c *chain) writeGroup(group []byte, segmentSize int64) error {
	head := c.head()
	stampGroup(group, head.link)
	if err := c.writeAt(c.file, group, int64(head.end)); err != nil {
		return err
	}
	head.end += uint64(len(group))
	end := int64(head.end)
	if end <= head.size {
		return nil
	}
	head.size = end
	if len(group) > fillAhead/2 {
		return nil // the zeros would cost more than they save
	}
	if c.zeros == nil {
		c.zeros = make([]byte, fillPiece)
	}
	ahead := min(totalSize(c.kept), fillAhead) // a small log stays small
	for goal := min((end+ahead+blockSize)/blockSize*blockSize, segmentSize); head.size < goal; {
		n := min(goal-head.size, fillPiece)
		if err := c.writeAt(c.file, c.zeros[:n], head.size); err != nil {
			return err
		}
		head.size += n
	}
	return nil
}

func (c *chain) writeAt(file File, data []byte, offset int64) error {
	return c.watch.call(func() error {
		_, err := file.WriteAt(data, offset)
		return err
	})
}

func (c *chain) manifest() manifest {
	if c.empty() {
		return manifest{}
	}
	return manifest{first: c.kept[0].number, last: c.head().number, head: c.head().link, swept: c.swept}
}

// seal brings the manifest up to date, which frees the segments that have been lapped.
func (c *chain) seal() error {
	m := c.manifest()
	if m == c.sealed {
		return nil
	}
	if c.manifestFile == nil {
		err := c.watch.call(func() (err error) {
			c.manifestFile, err = c.folder.Open(manifestName)
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := c.writeAt(c.manifestFile, frame(m.encode()), 0); err != nil {
		return err
	}
	if err := c.watch.call(c.manifestFile.Sync); err != nil {
		return err
	}
	c.sealed, c.spares, c.lapped = m, append(c.spares, c.lapped...), c.lapped[:0]
	return nil
}

// trim deletes a spare that does not fit or that keeps the directory over room bytes. It deletes
// only one, because groups wait meanwhile, and reports whether there was one.
func (c *chain) trim(room, segmentSize int64) (bool, error) {
	i := slices.IndexFunc(c.spares, func(s segment) bool { return !s.fits(segmentSize) })
	if i < 0 && totalSize(c.kept)+totalSize(c.spares) > room {
		i = len(c.spares) - 1
	}
	if i < 0 {
		return false, nil
	}
	name := segmentName(c.spares[i].number)
	c.spares = slices.Delete(c.spares, i, i+1)
	return true, c.watch.call(func() error { return c.folder.Remove(name) })
}

// closeFiles ignores errors: whatever was promised has been synced.
func (c *chain) closeFiles() {
	for _, file := range []File{c.file, c.manifestFile} {
		if file != nil {
			_ = file.Close()
		}
	}
	c.file, c.manifestFile = nil, nil
}
