package httpapi

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/ringlet-dht/ringlet/dht"
)

// timeLayout is RFC 3339 with milliseconds, as in a dump.
const timeLayout = "2006-01-02T15:04:05.000Z07:00"

// A jsonWriter writes JSON by hand, since encoding/json would hold all of a value's escaped form,
// which can be six times as large. Errors stay in the connection, which the next flush reports.
type jsonWriter struct{ out *bufio.Writer }

func newJSONWriter(w io.Writer, room int) jsonWriter { return jsonWriter{bufio.NewWriterSize(w, room)} }

// raw writes text that the door has chosen.
func (w jsonWriter) raw(text string) { _, _ = w.out.WriteString(text) }

func (w jsonWriter) write(encoded []byte) { _, _ = w.out.Write(encoded) }

func (w jsonWriter) flush() { _ = w.out.Flush() }

// bytes writes a field as a dump does: a string under name if data is UTF-8, and otherwise base64
// under name_base64.
func (w jsonWriter) bytes(name string, data []byte) {
	const pieceSize = 3 << 10 // base64 needs no padding after a multiple of 3
	text := utf8.Valid(data)
	w.raw(`"`)
	w.raw(name)
	if !text {
		w.raw("_base64")
	}
	w.raw(`":"`)
	for len(data) > 0 {
		end := min(pieceSize, len(data))
		for text && end < len(data) && !utf8.RuneStart(data[end]) {
			end++
		}
		if text {
			w.write(escape(data[:end]))
		} else {
			w.write(base64.StdEncoding.AppendEncode(w.out.AvailableBuffer(), data[:end]))
		}
		data = data[end:]
	}
	w.raw(`"`)
}

// escape returns the inside of a JSON string.
func escape(text []byte) []byte {
	if !slices.ContainsFunc(text, func(b byte) bool { return b < ' ' || b > '~' || b == '"' || b == '\\' }) {
		return text
	}
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(string(text)) // any string can be encoded
	return quoted.Bytes()[1 : quoted.Len()-len("\"\n")]
}

// version writes the fields for an item's version and lifetime, after some other field. The
// version is a string, since JavaScript would round a number so large.
func (w jsonWriter) version(item dht.Item) {
	w.raw(`,"version":"`)
	w.write(strconv.AppendUint(w.out.AvailableBuffer(), item.Version, 10))
	if !item.ExpiresAt.IsZero() {
		w.raw(`","expires_at":"`)
		w.write(item.ExpiresAt.UTC().AppendFormat(w.out.AvailableBuffer(), timeLayout))
	}
	w.raw(`"`)
}
