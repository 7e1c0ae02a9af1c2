package dump

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ringlet-dht/ringlet/dht"
)

// space is JSON's white space.
const space = " \t\r\n"

// A field is one of those that a line may have.
type field uint8

const (
	keyText field = iota
	keyBase64
	valueText
	valueBase64
	expiry
	fieldCount
)

func fieldNames() [fieldCount]string {
	return [...]string{"key", "key_base64", "value", "value_base64", "expires_at"}
}

func (f field) String() string { return fieldNames()[f] }

// fields are the strings of one line, nil where absent.
type fields [fieldCount][]byte

// parse reads a line that is not blank and has no space around it.
func parse(line []byte) (record Record, err error) {
	if line[0] != '{' || !utf8.Valid(line) || !json.Valid(line) {
		return Record{}, diagnose(line)
	}
	var f fields
	if err := f.split(line); err != nil {
		return Record{}, err
	}
	if record.Key, err = f.either(keyText, keyBase64, dht.MaxKeySize); err != nil {
		return Record{}, err
	}
	if record.Value, err = f.either(valueText, valueBase64, dht.MaxValueSize); err != nil {
		return Record{}, err
	}
	if f[expiry] != nil {
		record.ExpiresAt, err = parseTime(string(f[expiry]))
	}
	return record, err
}

// diagnose says why a line is not a JSON object.
func diagnose(line []byte) error {
	const want = `want one JSON object a line, such as {"key":"k","value":"v"}`
	starts := func(prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) }
	switch {
	case starts("\x1f\x8b"):
		return errors.New("the input is compressed with gzip; decompress it first")
	case starts("\xff\xfe"), starts("\xfe\xff"), starts("{\x00\""), starts("\x00{"):
		return errors.New("the input is UTF-16 or UTF-32; convert it to UTF-8")
	case !utf8.Valid(line):
		return errors.New("not UTF-8; convert the text, or put other bytes in key_base64 or value_base64")
	case starts("["):
		return errors.New("a JSON array; " + want + ", as from jq -c '.[]'")
	case !starts("{"):
		return fmt.Errorf("starts with %.20q; %s", line, want)
	case bytes.Contains(line, []byte("}\r{")):
		return errors.New("lines end with CR alone; end them with LF or CRLF")
	}
	return fmt.Errorf("%w; %s", json.Unmarshal(line, new(struct{})), want)
}

// split takes a valid JSON object apart. json.Unmarshal would match names in any case, and let a
// repeated one replace the first.
func (f *fields) split(object []byte) error {
	names := fieldNames()
	var seen [fieldCount]bool
	for rest := object[1:]; ; {
		if rest = bytes.TrimLeft(rest, space+","); rest[0] == '}' {
			return nil
		}
		name, after, err := cutString(rest)
		if err != nil {
			return err
		}
		i := slices.Index(names[:], string(name))
		if i < 0 {
			return fmt.Errorf("unknown field %.40q; the fields are %s", name, strings.Join(names[:], ", "))
		}
		if seen[i] {
			return fmt.Errorf("%s is given twice", name)
		}
		seen[i] = true
		switch rest = bytes.TrimLeft(after, space+":"); rest[0] {
		case 'n':
			rest = rest[len("null"):]
		case '"':
			if f[i], rest, err = cutString(rest); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		default:
			return fmt.Errorf("%s must be a JSON string, in quotes", name)
		}
	}
}

// cutString decodes the string with which some valid JSON starts. The text is never nil.
func cutString(in []byte) (text, rest []byte, err error) {
	end, escaped := 1, false
	for ; in[end] != '"'; end++ {
		if in[end] != '\\' {
			continue
		}
		escaped = true
		// json.Unmarshal would turn half of a surrogate pair into U+FFFD.
		if r := escapedRune(in[end:]); utf16.IsSurrogate(r) {
			if utf16.DecodeRune(r, escapedRune(in[end+6:])) == utf8.RuneError {
				return nil, nil, fmt.Errorf("%s is half of a surrogate pair, and no character; use base64 for bytes that are not UTF-8", in[end:end+6])
			}
			end += 6
		}
		end++
	}
	if !escaped {
		return in[1:end], in[end+1:], nil
	}
	var s string
	err = json.Unmarshal(in[:end+1], &s)
	return []byte(s), in[end+1:], err
}

// escapedRune returns the value of the \u escape with which some valid JSON starts, or else zero.
func escapedRune(in []byte) rune {
	if !bytes.HasPrefix(in, []byte(`\u`)) {
		return 0
	}
	r, _ := strconv.ParseUint(string(in[2:6]), 16, 16) // valid JSON has four digits here
	return rune(r)
}

// either returns a copy of the bytes that exactly one of two fields must give.
func (f *fields) either(text, encoded field, limit int) (b []byte, err error) {
	switch {
	case f[text] != nil && f[encoded] != nil:
		return nil, fmt.Errorf("both %s and %s are given; keep one", text, encoded)
	case f[text] != nil:
		b = bytes.Clone(f[text])
	case f[encoded] == nil:
		return nil, fmt.Errorf("%s (or %s) is missing or null", text, encoded)
	default:
		if b, err = base64.StdEncoding.AppendDecode(nil, f[encoded]); err != nil {
			return nil, fmt.Errorf("%s must be standard base64, padded: %w", encoded, err)
		}
	}
	if len(b) > limit {
		return nil, fmt.Errorf("%w: the %s has %d bytes, and the limit is %d", dht.ErrTooLarge, text, len(b), limit)
	}
	return b, nil
}

func parseTime(text string) (time.Time, error) {
	// RFC 3339 also allows lower case, and a space for the T.
	t, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "T", 1)))
	if err != nil {
		return time.Time{}, fmt.Errorf("expires_at must be RFC 3339 with a time zone, such as 2031-05-06T07:08:09.123Z, not %.40q", text)
	}
	// The year 1 is how Go programs print no time at all, which is the opposite of long ago.
	if t = t.UTC(); t.Year() <= 1 || t.Year() > 9999 {
		return time.Time{}, fmt.Errorf("expires_at %.40q is out of range; leave it out for a value that never expires", text)
	}
	return t.Truncate(time.Millisecond), nil
}
