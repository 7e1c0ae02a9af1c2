package httpapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/dht"
)

func TestEveryErrorHasItsStatus(t *testing.T) {
	for err, want := range map[error]int{
		dht.ErrInvalid: 400, dht.ErrNotFound: 404, dht.ErrNotNumber: 409, dht.ErrOverflow: 409, dht.ErrConflict: 412,
		dht.ErrTooLarge: 413, dht.ErrUnavailable: 503, dht.ErrClosed: 503, dht.ErrUnknownOutcome: 504, dht.ErrFull: 507,
		fmt.Errorf("%w: %w", dht.ErrUnknownOutcome, dht.ErrClosed): 504,
	} {
		if got := statusOf(fmt.Errorf("%w: with a cause", err)); got != want {
			t.Errorf("%v gives %d, want %d", err, got, want)
		}
	}
}

func FuzzTags(f *testing.F) {
	for _, seed := range []string{``, `*`, `*, "1"`, `"1", W/"2",,"a,b"`, `"07"`, `"1`, `W/`, `"18446744073709551616"`} {
		f.Add(seed, uint64(7))
	}
	f.Fuzz(func(t *testing.T, line string, version uint64) {
		parsed, err := parseTags([]string{line}, true)
		if err != nil {
			return
		}
		for _, listed := range parsed.versions {
			if !strings.Contains(line, etag(listed)) {
				t.Fatalf("%q does not list %d", line, listed)
			}
		}
		if parsed.star || strings.Count(line, `"`) >= 2*maxTags {
			return
		}
		longer, err := parseTags([]string{line, etag(version)}, true)
		if err != nil || !slices.Equal(longer.versions, append(parsed.versions, version)) {
			t.Fatalf("%q and then %d gives %v, %v", line, version, longer.versions, err)
		}
	})
}

func FuzzBytesSurviveJSON(f *testing.F) {
	for _, seed := range []string{"", "a\r\n\"\\", "x€\u2028", "\xff\x00"} {
		f.Add([]byte(seed), uint16(1500))
	}
	f.Fuzz(func(t *testing.T, piece []byte, times uint16) {
		data := bytes.Repeat(piece, min(int(times), 20_000/max(len(piece), 1)))
		var field strings.Builder
		w := newJSONWriter(&field, 256)
		w.bytes("value", data)
		w.flush()
		var got struct {
			Value       string
			ValueBase64 []byte `json:"value_base64"`
		}
		err := json.Unmarshal([]byte("{"+field.String()+"}"), &got)
		if err != nil || got.Value+string(got.ValueBase64) != string(data) || strings.ContainsAny(field.String(), "\r\n") {
			t.Fatalf("%.40q became %.80q: %v", data, &field, err)
		}
	})
}
