package dump_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/dump"
)

const good = `{"key":"k","value":"v"}` + "\n"

func readAll(in io.Reader) (records []dump.Record, err error) {
	for reader := dump.NewReader(in); ; {
		record, err := reader.Read()
		if err == io.EOF {
			return records, nil
		} else if err != nil {
			return records, err
		}
		records = append(records, record)
	}
}

func writeAll(t *testing.T, records ...dump.Record) string {
	t.Helper()
	var out strings.Builder
	w := dump.NewWriter(&out)
	for _, r := range records {
		if err := w.Write(r.Key, r.Value, r.ExpiresAt); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// fixture is a dump that every later release must restore. Never change the file.
func fixture(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/first-release.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func wantLineError(t *testing.T, err error, line int, words string) {
	t.Helper()
	if bad, ok := errors.AsType[*dump.LineError](err); !ok || bad.Line != line || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want line %d and %q", err, line, words)
	}
}

func TestOtherSpellings(t *testing.T) {
	for in, want := range map[string]string{
		fixture(t): fixture(t),
		"\ufeff\r\n" + `{ "value" : "v", "key":"k" } ` + "\r\n \n\ufeff" + strings.TrimSpace(good): good + good,
		`{"k\u0065y":"k","value":null,"value_base64":"dg==","expires_at":null}`:                    good,
		`{"key":"\ud83d\ude00\\ud83d","value":"","expires_at":"2031-01-01 01:00:00.1239+01:00"}`:   `{"key":"😀\\ud83d","value":"","expires_at":"2031-01-01T00:00:00.123Z"}` + "\n",
	} {
		records, err := readAll(strings.NewReader(in))
		if got := writeAll(t, records...); err != nil || got != want {
			t.Errorf("%q came back as %q, %v", in, got, err)
		}
	}
}

func TestBadLines(t *testing.T) {
	for line, words := range map[string]string{
		`{"key":"k","value":"v","ttl":"1s"}`:          `unknown field "ttl"`,
		`{"Key":"k","value":"v"}`:                     `unknown field "Key"`,
		`{"key":"k","key":"l","value":"v"}`:           "key is given twice",
		`{"key":"k","key_base64":"aw==","value":"v"}`: "both key and key_base64",
		`{"key":"k"}`:                     "value (or value_base64) is missing",
		`{"key":1,"value":"v"}`:           "key must be a JSON string",
		`{"key":"k","value_base64":"_w"}`: "standard base64",
		`{"key":"\ud83d","value":"v"}`:    "surrogate",
		`{"key":"k","value":"","expires_at":"2031-01-01T00:00:00"}`:  "time zone",
		`{"key":"k","value":"","expires_at":"0001-01-01T00:00:00Z"}`: "out of range",
		`{"key":"k","val`:                       "unexpected end",
		`[{"key":"k","value":"v"}]`:             "array",
		"{\"key\":\"caf\xe9\",\"value\":\"v\"}": "not UTF-8",
		"\xff\xfe{\x00":                         "UTF-16",
		"\x1f\x8b\x08":                          "gzip",
		"{}\r{}":                                "CR alone",
		`{"value":"","key":"` + strings.Repeat("k", dht.MaxKeySize+1) + `"}`: "the limit is 65536",
	} {
		_, err := dump.Check(strings.NewReader(good + "\n" + line + "\n" + good))
		wantLineError(t, err, 3, words)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestInputThatFailsOrNeverEnds(t *testing.T) {
	_, err := dump.Check(io.MultiReader(strings.NewReader(good), iotest.ErrReader(io.ErrUnexpectedEOF)))
	wantLineError(t, err, 2, "unexpected EOF")
	_, err = dump.Check(endless{})
	wantLineError(t, err, 1, "limit of 100 MiB")
}

// FuzzReader checks whatever the reader accepts against encoding/json, and by a round trip.
func FuzzReader(f *testing.F) {
	for line := range strings.Lines(fixture(f)) {
		f.Add(line)
	}
	f.Add(`{"key":"\ud83d\ude00", "value":null,"value_base64":"dg=="}`)
	f.Fuzz(func(t *testing.T, text string) {
		records, _ := readAll(strings.NewReader(text))
		for _, r := range records {
			var want struct {
				Key, Value  string
				KeyBase64   []byte `json:"key_base64"`
				ValueBase64 []byte `json:"value_base64"`
			}
			line := strings.TrimPrefix(strings.Split(text, "\n")[r.Line-1], "\ufeff")
			if err := json.Unmarshal([]byte(line), &want); err != nil ||
				string(r.Key) != want.Key+string(want.KeyBase64) || string(r.Value) != want.Value+string(want.ValueBase64) {
				t.Fatalf("read %+v, want %+v, %v", r, want, err)
			}
			roundTrip(t, r)
		}
		roundTrip(t, dump.Record{Key: []byte(text[:min(len(text), 9)]), Value: []byte(text), ExpiresAt: time.UnixMilli(int64(len(text)))})
	})
}

func roundTrip(t *testing.T, r dump.Record) {
	t.Helper()
	got, err := readAll(strings.NewReader(writeAll(t, r)))
	if err != nil || len(got) != 1 || !bytes.Equal(got[0].Key, r.Key) || !bytes.Equal(got[0].Value, r.Value) || !got[0].ExpiresAt.Equal(r.ExpiresAt) {
		t.Fatalf("%+v came back as %+v, %v", r, got, err)
	}
}
