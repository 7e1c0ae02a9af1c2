// Package dump copies a ring's keys to and from JSON Lines, one key a line:
//
//	{"key":"greeting","value":"hello"}
//	{"key":"session","value_base64":"/wA=","expires_at":"2031-05-06T07:08:09.123Z"}
//
// Bytes that are not UTF-8 go in key_base64 or value_base64 instead (standard base64, padded).
// expires_at is RFC 3339, written in UTC with milliseconds, and absent if the value never expires.
// Versions are not kept. Every release reads what earlier ones wrote.
package dump

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"time"
	"unicode/utf8"
)

const timeLayout = "2006-01-02T15:04:05.000Z07:00"

// A Writer writes a dump. It is not safe for concurrent use.
type Writer struct {
	out     *bufio.Writer
	encoder *json.Encoder
}

// NewWriter returns a Writer that buffers what it writes to w: call Flush at the end.
func NewWriter(w io.Writer) *Writer {
	out := bufio.NewWriterSize(w, 64<<10)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return &Writer{out: out, encoder: encoder}
}

// Write adds one line. A zero expiresAt means never. It keeps neither key nor value.
func (w *Writer) Write(key, value []byte, expiresAt time.Time) error {
	var line struct {
		Key         *string `json:"key,omitempty"`
		KeyBase64   []byte  `json:"key_base64,omitempty"`
		Value       *string `json:"value,omitempty"`
		ValueBase64 []byte  `json:"value_base64,omitempty"`
		ExpiresAt   string  `json:"expires_at,omitempty"`
	}
	line.Key, line.KeyBase64 = textOrBytes(key)
	line.Value, line.ValueBase64 = textOrBytes(value)
	if !expiresAt.IsZero() {
		expiresAt = expiresAt.UTC()
		if year := expiresAt.Year(); year < 0 || year > 9999 {
			return fmt.Errorf("key %.64q expires in the year %d, which RFC 3339 cannot express", key, year)
		}
		line.ExpiresAt = expiresAt.Format(timeLayout)
	}
	return w.encoder.Encode(&line)
}

// Flush writes out what is buffered.
func (w *Writer) Flush() error { return w.out.Flush() }

func textOrBytes(b []byte) (*string, []byte) {
	if utf8.Valid(b) {
		return new(string(b)), nil
	}
	return nil, b
}
