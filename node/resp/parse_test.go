package resp

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// parseAll parses input as if it arrived step bytes at a time.
func parseAll(input []byte, step int, stranger bool) (commands []string, err error) {
	p := parser{limit: maxMessage}
	for start, end := 0, 0; ; {
		command, n, err := p.parse(input[start:end], stranger)
		switch {
		case err != nil || n == 0 && end == len(input):
			return commands, err
		case n == 0:
			end = min(end+step, len(input))
			continue
		}
		start += n
		var words [][]byte
		for command.left > 0 {
			words = append(words, command.next())
		}
		if len(command.encoded) > 0 {
			return nil, fmt.Errorf("%q is left over", command.encoded)
		}
		commands = append(commands, fmt.Sprintf("%q", words))
	}
}

// FuzzParser checks that how input is cut up makes no difference, and that whatever is encoded is read back.
func FuzzParser(f *testing.F) {
	for _, seed := range []string{
		"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n*1\r\n$0\r\n\r\n", "SET k \"a\\x41\\n\" 'b\\'c'\r\nPING\n", "*-1\r\n*0\r\n\r\n",
		"*1\r\n$16777217\r\n", "*1048577\r\n", "*11\r\n$20000\r\n", "*1\r\n$1\r\nabc", "POST / HTTP/1.1\r\n", "\uFEFFPING\r\n",
		"*123456789012345678901234567890",
	} {
		f.Add([]byte(seed), uint8(0), false)
		f.Add([]byte(seed), uint8(2), true)
	}
	f.Fuzz(func(t *testing.T, input []byte, step uint8, stranger bool) {
		whole, wholeErr := parseAll(input, len(input), stranger)
		cut, cutErr := parseAll(input, 1+int(step), stranger)
		if !slices.Equal(whole, cut) || wholeErr != cutErr {
			t.Fatalf("whole: %v, %v\ncut up: %v, %v", whole, wholeErr, cut, cutErr)
		}

		words := bytes.Split(input[:min(len(input), 1000)], []byte(" "))
		encoded, inline := appendHeader(nil, '*', int64(len(words))), []byte(nil)
		for _, w := range words {
			encoded, inline = appendBulk(encoded, w), append(inline, ' ', '"')
			for _, b := range w {
				inline = fmt.Appendf(inline, `\x%02x`, b)
			}
			inline = append(inline, '"')
		}
		want := fmt.Sprintf("%q", words)
		if got, err := parseAll(append(append(encoded, inline...), '\n'), 1+int(step), false); err != nil || !slices.Equal(got, []string{want, want}) {
			t.Fatalf("%s is read back as %v, %v", want, got, err)
		}

		n, ok := parseInt(input)
		m, err := strconv.ParseInt(string(input), 10, 64)
		if canonical := err == nil && strconv.FormatInt(m, 10) == string(input); ok != canonical || ok && n != m {
			t.Fatalf("parseInt(%q) = %d, %v", input, n, ok)
		}
	})
}

// FuzzGlob compares with path.Match, on the patterns that mean the same to both.
func FuzzGlob(f *testing.F) {
	f.Add("a*b?c*", "axxbbycz")
	f.Add(`*\*[abc][^a]*a`, "x*bbaa")
	f.Add("[", "\x00")
	f.Fuzz(func(t *testing.T, pattern, key string) {
		g, err := compileGlob([]byte(pattern))
		if err != nil {
			t.Skip()
		}
		got := g.matches(key)
		differs := strings.ContainsFunc(pattern+key, func(r rune) bool { return r == '/' || r == '-' || r > 127 })
		if want, err := path.Match(pattern, key); err == nil && key != "" && !differs && got != want {
			t.Fatalf("%q on %q: %v, want %v", pattern, key, got, want)
		}
	})
}

// With backtracking this would never end.
func TestGlobOfManyStarsEnds(t *testing.T) {
	g, err := compileGlob([]byte(`user\*:` + strings.Repeat("*a", 500) + "*b"))
	key := "user*:" + strings.Repeat("a", 60_000)
	if err != nil || g.prefix != "user*:" || g.matches(key) || !g.matches(key+"b") {
		t.Fatalf("prefix %q, error %v", g.prefix, err)
	}
	if _, err := compileGlob([]byte(strings.Repeat("?", maxWildcards+1))); err != errLongPattern {
		t.Fatalf("a long pattern gives %v", err)
	}
}
