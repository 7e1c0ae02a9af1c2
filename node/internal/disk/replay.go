package disk

import (
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// replay reads the log, one segment in memory at a time, and returns it ready to be added to.
func replay(folder Folder, each func(wire.Kind, []byte) error) (*chain, error) {
	c, err := load(folder)
	if err != nil {
		return nil, err
	}
	strays, err := c.findSpares()
	if err != nil {
		return nil, err
	}
	var data []byte
	for i := range c.kept {
		s := &c.kept[i]
		name, last := segmentName(s.number), s == c.head()
		if data, err = readFile(folder, name, data); err != nil {
			return nil, err
		}
		end, err := parseSegment(name, data, s.link, last, each)
		if err != nil {
			return nil, err
		}
		s.size = int64(len(data))
		if last {
			if err := c.repair(data[:end]); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range strays {
		if err := folder.Remove(name); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// load follows the links from the manifest back to the first segment.
func load(folder Folder) (*chain, error) {
	m, err := readManifest(folder)
	if err != nil {
		return nil, err
	}
	c := newChain(folder)
	c.swept = m.swept
	s := segment{number: m.last, link: m.head}
	for s.number >= max(m.first, 1) {
		name := segmentName(s.number)
		h, err := readHeader(folder, name)
		if err != nil {
			return nil, err
		}
		if h.salt != s.salt {
			return nil, damaged(name, 0, "another segment is in its place")
		}
		c.kept = append(c.kept, s)
		s = segment{number: s.number - 1, link: h.previous, endedAt: h.swept}
	}
	slices.Reverse(c.kept)
	return c, nil
}

func readHeader(folder Folder, name string) (header, error) {
	file, err := folder.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return header{}, missing(name)
	} else if err != nil {
		return header{}, err
	}
	defer func() { _ = file.Close() }()
	data := make([]byte, headerSize)
	n, err := file.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return header{}, err
	}
	h, ok := parseHeader(data[:n])
	if !ok {
		return h, damaged(name, 0, "the header is corrupt")
	}
	return h, nil
}

// findSpares notes the segments that come before the log. It returns the one after it, if a crash
// interrupted its start.
func (c *chain) findSpares() (strays []string, err error) {
	names, err := c.folder.List()
	if err != nil {
		return nil, err
	}
	m := c.manifest()
	for _, name := range names {
		switch number, ok := segmentNumber(name); {
		case ok && number < m.first:
			file, err := c.folder.Open(name)
			if err != nil {
				return nil, err
			}
			size, err := file.Size()
			if err := errors.Join(err, file.Close()); err != nil {
				return nil, err
			}
			c.spares = append(c.spares, segment{number: number, size: size})
		case ok && number > m.last:
			data, err := readFile(c.folder, name, nil)
			if err != nil {
				return nil, err
			}
			if number > m.last+1 || wasInUse(data, m.head.salt) {
				return nil, damaged(manifestName, 0, "it is older than "+name)
			}
			strays = append(strays, name)
		}
	}
	return strays, nil
}

// wasInUse reports whether a segment follows the one with the given salt and has a second group,
// which is written only once the manifest names it.
func wasInUse(segment []byte, previousSalt uint64) bool {
	h, ok := parseHeader(segment)
	if !ok || h.previous.salt != previousSalt {
		return false
	}
	first := groupAt(segment, h.salt, headerSize)
	return first != nil && groupBegins(segment, h.salt, headerSize+len(first))
}

// repair cuts the last segment down to its intact part, and seals that.
func (c *chain) repair(intact []byte) error {
	defer c.closeFiles()
	if err := c.openHead(); err != nil {
		return err
	}
	// The tail is written again because after a failed sync the kernel may show pages that it
	// will never write.
	head := c.head()
	if err := c.writeAt(c.file, intact[head.end:], int64(head.end)); err != nil {
		return err
	}
	head.end, head.size = uint64(len(intact)), int64(len(intact))
	if err := c.file.Truncate(head.size); err != nil {
		return err
	}
	if err := c.file.Sync(); err != nil {
		return err
	}
	return c.seal()
}

// An Extent is the start of a file.
type Extent struct {
	Name   string
	Length int64
}

// Sealed returns the parts of the log in which Replay will notice any change, oldest first. It is
// for injecting faults.
func Sealed(folder Folder) ([]Extent, error) {
	c, err := load(folder)
	if err != nil {
		return nil, err
	}
	extents := make([]Extent, len(c.kept))
	for i, s := range c.kept {
		extents[i] = Extent{segmentName(s.number), int64(s.end)}
	}
	return extents, nil
}
