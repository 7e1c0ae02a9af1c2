package main

import (
	"strconv"
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		`naïve "鍵" C:\dir`: `naïve "鍵" C:\dir`,
		"two\nlines":       "two\nlines",
		"\x1b[2J\r\t":      `\x1b[2J\r\t`,
		"\xff\u009b\u202e": `\xff\u009b\u202e`,
	} {
		if got := printable(text, "\n"); got != want {
			t.Errorf("printable(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestRecoveryNamesEveryKindOfLoss(t *testing.T) {
	const eighth = 1 << 61
	survivor, gone := wire.Peer{ID: 1, Addr: "a:1"}, []wire.Peer{{ID: 2, Addr: "b:1"}}
	var plan dht.Recovery
	for i, role := range []protocol.Role{protocol.Primary, protocol.Backup, protocol.Stale, ""} {
		arc := ring.Arc{From: ring.Point(i) * eighth, To: ring.Point(i+1) * eighth}
		plan.Arcs = append(plan.Arcs, protocol.Stranded{Arc: arc, On: survivor, Copy: role, Missing: gone})
	}
	var p page
	describeRecovery(&p, plan)
	for _, want := range []string{
		"4 arcs, 50.0% of the ring",
		"2\t25.0%\ta:1\tcurrent copy\tb:1", "1\t12.5%\ta:1\tstale copy\tb:1", "1\t12.5%\ta:1\tnothing\tb:1",
		"may have missed writes", "restart empty", "discard their copies", "missing: b:1",
	} {
		if !strings.Contains(p.text.String(), want) {
			t.Errorf("the plan lacks %q:\n%s", want, &p.text)
		}
	}
}

func FuzzFieldIsHarmlessAndReversible(f *testing.F) {
	for _, text := range []string{"", "plain é", `"quoted"`, "a\tb\n", " a", "\x1b[2J", "\xff", "\u202e", "\u2028"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		shown := field(text)
		back, err := shown, error(nil)
		if shown[0] == '"' {
			back, err = strconv.Unquote(shown)
		}
		if err != nil || back != text || printable(shown, "") != shown {
			t.Errorf("%q is shown as %q, which reads as %q (%v)", text, shown, back, err)
		}
	})
}
