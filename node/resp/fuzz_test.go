package resp_test

import (
	"bufio"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/node/resp"
)

// FuzzCommands checks that any words get exactly one reply, and leave the connection in step.
func FuzzCommands(f *testing.F) {
	table, err := os.ReadFile("testdata/commands.txt")
	check(f, err)
	longest := map[string]string{} // of each command, so that fuzzing starts soon
	for line := range strings.Lines(string(table)) {
		if name, _, _ := strings.Cut(line, " "); len(line) > len(longest[name]) {
			longest[name] = line
		}
	}
	for _, name := range slices.Sorted(maps.Keys(longest)) {
		f.Add(strings.TrimSpace(longest[name]))
	}
	d := pipeDoor(f, steadyRing(f, 1).Node(0).Client(), resp.Config{})
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split(line, " ")
		if name := strings.ToLower(words[0]); name == "post" || name == "host:" || name == "quit" {
			t.Skip("ends the connection")
		}
		c := d.pipe.dial()
		defer func() { check(t, c.Close()) }()
		_, err := io.WriteString(c, encode(words...)+"RESET\r\nECHO end\r\n")
		check(t, err)
		from := bufio.NewReader(c)
		for _, want := range []string{"", "+RESET\r\n", bulk("end")} {
			if got, err := readReply(from); err != nil || want != "" && got.raw != want {
				t.Fatalf("got %.100q, %v; want %q", got.raw, err, want)
			}
		}
	})
}
