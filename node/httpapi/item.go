package httpapi

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/ringlet-dht/ringlet/dht"
)

// timeLayout is RFC 3339 with milliseconds, as in a dump.
const timeLayout = "2006-01-02T15:04:05.000Z07:00"

// writeBytes writes a JSON field as a dump does: a string under name if data is UTF-8, and otherwise
// base64 under name_base64. It goes a piece at a time, since escapes can make text six times larger.
// It leaves errors to w, which must keep them.
func writeBytes(w io.Writer, name string, data []byte) {
	const pieceSize = 3 << 10 // base64 needs no padding after a multiple of 3
	text := utf8.Valid(data)
	if !text {
		name += "_base64"
	}
	fmt.Fprintf(w, `"%s":"`, name)
	for len(data) > 0 {
		end := min(pieceSize, len(data))
		for text && end < len(data) && !utf8.RuneStart(data[end]) {
			end++
		}
		if text {
			_, _ = w.Write(escape(data[:end]))
		} else {
			_, _ = w.Write(base64.StdEncoding.AppendEncode(nil, data[:end]))
		}
		data = data[end:]
	}
	fmt.Fprint(w, `"`)
}

// escape returns the inside of a JSON string.
func escape(text []byte) []byte {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(string(text)) // any string can be encoded
	return quoted.Bytes()[1 : quoted.Len()-len("\"\n")]
}

// writeVersion writes the JSON fields for an item's version and lifetime, after some other field.
// The version is a string, since JavaScript would round a number so large.
func writeVersion(w io.Writer, item dht.Item) {
	fmt.Fprintf(w, `,"version":"%d"`, item.Version)
	if !item.ExpiresAt.IsZero() {
		fmt.Fprintf(w, `,"expires_at":"%s"`, item.ExpiresAt.UTC().Format(timeLayout))
	}
}
