package main

import (
	"bufio"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ringlet-dht/ringlet/dht"
)

// A lineWriter prints results a line each: as JSON, or as fields between tabs.
type lineWriter struct {
	*bufio.Writer
	json bool
}

// lines returns a writer to standard output, which must be flushed.
func (f reportFlags) lines() lineWriter { return lineWriter{bufio.NewWriter(os.Stdout), f.JSON} }

func (w lineWriter) print(result any, fields ...string) error {
	if w.json {
		return writeJSON(w, result)
	}
	_, err := io.WriteString(w, strings.Join(fields, "\t")+"\n")
	return err
}

// field returns a key or value as it is if that is harmless and cannot be mistaken, and otherwise
// in double quotes with Go's escapes.
func field(text string) string {
	plain := text != "" && text[0] != '"' && text == strings.TrimSpace(text) && utf8.ValidString(text)
	if plain && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return text
	}
	return strconv.Quote(text)
}

// textOrBytes returns the bytes as a string if they are UTF-8, and otherwise as they are, for base64.
func textOrBytes(data []byte) (*string, []byte) {
	if utf8.Valid(data) {
		return new(string(data)), nil
	}
	return nil, data
}

type keyJSON struct {
	Key       *string `json:"key,omitempty"`
	KeyBase64 []byte  `json:"key_base64,omitempty"`
}

func newKeyJSON(key string) (j keyJSON) {
	j.Key, j.KeyBase64 = textOrBytes([]byte(key))
	return j
}

// An itemJSON that is zero adds no fields to an object.
type itemJSON struct {
	Value       *string   `json:"value,omitempty"`
	ValueBase64 []byte    `json:"value_base64,omitempty"`
	Version     uint64    `json:"version,omitempty"`
	ExpiresAt   time.Time `json:"expires_at,omitzero"`
}

func newItemJSON(item dht.Item) itemJSON {
	j := itemJSON{Version: item.Version, ExpiresAt: item.ExpiresAt.UTC()}
	j.Value, j.ValueBase64 = textOrBytes(item.Value)
	return j
}
