package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// The names in a directory.
const (
	manifestName  = "ringlet.manifest"
	identityName  = "ringlet.identity"
	lockName      = "ringlet.lock"      // only where a directory cannot be locked itself
	resetMarker   = "ringlet.resetting" // a Reset has begun
	asideMarker   = "ringlet.moving-to-"
	asidePrefix   = "set-aside-"
	segmentPrefix = "log-"
	draftSuffix   = ".new"
)

// magic, the format and a closing checksum frame the small files of every format, so that a newer
// one can be told from a damaged one.
const magic = "ringlet\n"

func segmentName(number uint64) string { return fmt.Sprintf("%s%016x", segmentPrefix, number) }

func segmentNumber(name string) (number uint64, ok bool) {
	number, err := strconv.ParseUint(strings.TrimPrefix(name, segmentPrefix), 16, 64)
	return number, err == nil && name == segmentName(number)
}

func isSegment(name string) bool {
	_, ok := segmentNumber(name)
	return ok
}

// isData reports whether the file is part of what a node keeps.
func isData(name string) bool { return name == manifestName || name == identityName || isSegment(name) }

// isIgnored reports whether a directory with only such names counts as empty.
func isIgnored(name string) bool {
	return name == "lost+found" || name == lockName || strings.HasPrefix(name, asidePrefix) ||
		name == manifestName+draftSuffix || name == identityName+draftSuffix
}

func damaged(name string, offset int64, problem string) error {
	return fmt.Errorf("%w: %s at offset %d: %s", ErrDamaged, name, offset, problem)
}

func missing(name string) error { return fmt.Errorf("%w: %s is missing", ErrDamaged, name) }

func checksum(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

func withChecksum(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(data, checksum(0, data))
}

func endsInChecksum(data []byte) bool {
	n := len(data) - 4
	return n >= 0 && binary.LittleEndian.Uint32(data[n:]) == checksum(0, data[:n])
}

func appendWords(dst []byte, words []*uint64) []byte {
	for _, word := range words {
		dst = binary.LittleEndian.AppendUint64(dst, *word)
	}
	return dst
}

func fillWords(src []byte, words []*uint64) {
	for i, word := range words {
		*word = binary.LittleEndian.Uint64(src[8*i:])
	}
}

// frame returns the contents of a small file.
func frame(body []byte) []byte {
	return withChecksum(append(binary.LittleEndian.AppendUint32([]byte(magic), Format), body...))
}

// readSmall returns the body of a small file.
func readSmall(folder Folder, name string) ([]byte, error) {
	const start = len(magic) + 4
	data, err := readFile(folder, name, nil)
	if err != nil {
		return nil, err
	}
	if len(data) < start+4 || !bytes.HasPrefix(data, []byte(magic)) || !endsInChecksum(data) {
		return nil, damaged(name, 0, "wrong checksum")
	}
	if format := binary.LittleEndian.Uint32(data[len(magic):]); format > Format {
		return nil, fmt.Errorf("%w: it has format %d and this release reads format %d; run a newer release",
			ErrNewerFormat, format, Format)
	}
	return data[start : len(data)-4], nil
}

// replaceSmall writes a small file atomically and durably.
func replaceSmall(folder Folder, name string, body []byte) error {
	file, err := folder.Create(name + draftSuffix)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(frame(body), 0); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := folder.Rename(name+draftSuffix, name); err != nil {
		return err
	}
	return folder.Sync(".")
}

// readFile returns a whole file, in buf if it fits.
func readFile(folder Folder, name string, buf []byte) ([]byte, error) {
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	size, err := file.Size()
	if err != nil || size == 0 {
		return buf[:0], err
	}
	buf = slices.Grow(buf[:0], int(size))[:size]
	_, err = file.ReadAt(buf, 0)
	return buf, err
}

// A manifest says which segments make up the log. It fits a sector and is overwritten in place.
type manifest struct {
	first, last uint64   // both zero until there is a log
	head        link     // the last segment, up to the seal
	swept       odometer // as of the seal
}

func (m *manifest) words() []*uint64 {
	return []*uint64{&m.first, &m.last, &m.head.salt, &m.head.end, &m.swept.laps, &m.swept.next, &m.swept.bytes}
}

func (m *manifest) encode() []byte { return appendWords(nil, m.words()) }

func readManifest(folder Folder) (m manifest, err error) {
	body, err := readSmall(folder, manifestName)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return m, missing(manifestName)
	case err != nil:
		return m, err
	case len(body) != 8*len(m.words()):
		return m, damaged(manifestName, 0, "wrong length")
	}
	fillWords(body, m.words())
	return m, nil
}
