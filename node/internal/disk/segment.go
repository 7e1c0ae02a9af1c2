package disk

import (
	"encoding/binary"
	"fmt"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// EntryOverhead is how many bytes the log adds to the body of an entry.
const EntryOverhead = 1 + 4

const (
	headerSize      = 6*8 + 4
	groupHeaderSize = 8 + 8 + 4
)

// A link says which file a segment is and how much of it is certain.
type link struct {
	salt uint64
	end  uint64
}

// A header begins a segment.
type header struct {
	salt     uint64
	previous link
	swept    odometer // when the previous segment ended
}

func (h *header) words() []*uint64 {
	return []*uint64{&h.salt, &h.previous.salt, &h.previous.end, &h.swept.laps, &h.swept.next, &h.swept.bytes}
}

func (h *header) encode() []byte { return withChecksum(appendWords(nil, h.words())) }

func parseHeader(segment []byte) (h header, ok bool) {
	if len(segment) < headerSize || !endsInChecksum(segment[:headerSize]) {
		return h, false
	}
	fillWords(segment, h.words())
	return h, true
}

// appendEntry adds entry to a group. The first one leaves room for the group's header.
func appendEntry(group []byte, codec *wire.Codec, entry wire.Message) []byte {
	if len(group) == 0 {
		var room [groupHeaderSize]byte
		group = append(group, room[:]...)
	}
	start := len(group)
	group = codec.Append(append(group, byte(entry.Kind()), 0, 0, 0, 0), entry)
	binary.LittleEndian.PutUint32(group[start+1:], uint32(len(group)-start-EntryOverhead))
	return group
}

// stampGroup fills in the header of a group that is to follow what a segment holds.
func stampGroup(group []byte, at link) {
	binary.LittleEndian.PutUint64(group, at.salt+at.end)
	binary.LittleEndian.PutUint64(group[8:], uint64(len(group)-groupHeaderSize))
	binary.LittleEndian.PutUint32(group[16:], groupChecksum(group))
}

func groupChecksum(group []byte) uint32 {
	return checksum(checksum(0, group[:16]), group[groupHeaderSize:])
}

// groupBegins reports whether the writing of a group was at least begun at offset.
func groupBegins(segment []byte, salt uint64, offset int) bool {
	return offset+8 <= len(segment) && binary.LittleEndian.Uint64(segment[offset:]) == salt+uint64(offset)
}

// groupAt returns the group at offset, or nil if no intact one is there.
func groupAt(segment []byte, salt uint64, offset int) []byte {
	rest := segment[offset:]
	if len(rest) < groupHeaderSize || !groupBegins(segment, salt, offset) {
		return nil
	}
	length := binary.LittleEndian.Uint64(rest[8:])
	if length > uint64(len(rest)-groupHeaderSize) {
		return nil
	}
	group := rest[:groupHeaderSize+length]
	if binary.LittleEndian.Uint32(group[16:]) != groupChecksum(group) {
		return nil
	}
	return group
}

// parseSegment passes on the entries of a segment and returns where they end. Only the last
// segment has a tail: groups past what is certain.
func parseSegment(name string, segment []byte, certain link, last bool, each func(wire.Kind, []byte) error) (int, error) {
	if uint64(len(segment)) < max(certain.end, headerSize) {
		return 0, damaged(name, int64(len(segment)), "the file is cut short")
	}
	if !last {
		segment = segment[:max(certain.end, headerSize)]
	}
	offset := headerSize
	for {
		group := groupAt(segment, certain.salt, offset)
		if group == nil {
			break
		}
		if err := parseEntries(name, segment[:offset+len(group)], offset+groupHeaderSize, each); err != nil {
			return 0, err
		}
		offset += len(group)
	}
	if uint64(offset) < certain.end {
		return 0, damaged(name, int64(offset), "a sealed group is corrupt")
	}
	for later := offset + 1; later < len(segment); later++ {
		if groupBegins(segment, certain.salt, later) {
			return 0, damaged(name, int64(offset), "a group is corrupt, and others follow it")
		}
	}
	return offset, nil
}

// parseEntries passes on the entries from offset to the end of data.
func parseEntries(name string, data []byte, offset int, each func(wire.Kind, []byte) error) error {
	for offset < len(data) {
		start := offset + EntryOverhead
		if start > len(data) || uint64(binary.LittleEndian.Uint32(data[offset+1:])) > uint64(len(data)-start) {
			return damaged(name, int64(offset), "an entry overruns its group")
		}
		end := start + int(binary.LittleEndian.Uint32(data[offset+1:]))
		if err := each(wire.Kind(data[offset]), data[start:end:end]); err != nil {
			return fmt.Errorf("%s at offset %d: %w", name, offset, err)
		}
		offset = end
	}
	return nil
}
