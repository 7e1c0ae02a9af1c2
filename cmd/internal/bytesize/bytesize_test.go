package bytesize

import "testing"

func TestReadAndPrint(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0 B", "0100": "100 B", "4KiB": "4 KiB", "1 mib": "1 MiB", "1.5GiB": "1.5 GiB", "1MB": "976.6 KiB",
	} {
		var s Size
		if err := s.UnmarshalText([]byte(text)); err != nil || s.String() != want {
			t.Errorf("%q is read as %v (%v), want %s", text, s, err, want)
		}
	}
	for _, text := range []string{"", "-1", "1,5GiB", "1,000", "KiB", "1 mile", "9EiB"} {
		var s Size
		if s.UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q is read as %v", text, s)
		}
	}
}
