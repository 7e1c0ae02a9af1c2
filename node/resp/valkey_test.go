package resp_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/node/resp"
)

// startValkey runs a real server, and returns a way to connect to it.
func startValkey(t *testing.T, args ...string) (connect func(*testing.T) *peer) {
	need(t, "valkey-server")
	dir, err := os.MkdirTemp("", "valkey") //nolint:usetesting // t.TempDir can be too long for a socket's name
	check(t, err)
	socket := filepath.Join(dir, "socket")
	cmd := exec.Command("valkey-server", append([]string{
		"--port", "0", "--unixsocket", socket, "--dir", dir, "--save", "", "--databases", "1",
		"--proto-max-bulk-len", "16777216",
	}, args...)...)
	check(t, cmd.Start())
	t.Cleanup(func() {
		check(t, cmd.Process.Kill())
		_ = cmd.Wait() // it died of the signal
		check(t, os.RemoveAll(dir))
	})
	connect = func(t *testing.T) *peer {
		var c net.Conn
		eventually(t, "valkey-server to listen", func() bool {
			c, err = net.Dial("unix", socket)
			return err == nil
		})
		return newPeer(t, c)
	}
	if reply := connect(t).do("DELIFEQ", "k", "v"); strings.Contains(reply.text, "unknown command") {
		missing(t, "Valkey 9 or later")
	}
	return connect
}

// twins are a connection to the door and one to Valkey.
type twins struct{ ours, theirs *peer }

// compare sends both the same inline commands, encoded or as they are, so many at a time.
func (w twins) compare(lines []string, depth int) {
	t := w.ours.t
	t.Helper()
	for group := range slices.Chunk(lines, depth) {
		var raw strings.Builder
		for _, line := range group {
			if strings.ContainsAny(line, `"'`) {
				raw.WriteString(line + "\r\n")
			} else {
				raw.WriteString(encode(strings.Fields(line)...))
			}
		}
		w.ours.send(raw.String())
		w.theirs.send(raw.String())
		for _, line := range group {
			if ours, theirs := normal(line, w.ours.read()), normal(line, w.theirs.read()); ours != theirs {
				t.Errorf("%s\n got %.300q\nwant %.300q", line, ours, theirs)
			}
		}
	}
}

// normal leaves out of a reply what may rightly differ: the order of keys, a server's name, and time.
func normal(line string, r reply) string {
	switch name, _, _ := strings.Cut(strings.ToLower(line), " "); {
	case r.raw[0] == '-':
	case name == "keys":
		return fmt.Sprintf("%q", slices.Sorted(slices.Values(r.texts())))
	case name == "scan":
		return r.parts[0].raw + normal("keys", r.parts[1])
	case name == "hello":
		return r.raw[:3] + r.parts[5].raw + r.parts[9].raw + r.parts[11].raw
	case name == "ttl" || name == "pttl":
		// Lifetimes in these tests are whole numbers of 10,000 s.
		if n, _ := strconv.ParseInt(r.text, 10, 64); n > 0 && n < 1e5 && name == "ttl" {
			return fmt.Sprint("about ", (n+5e3)/1e4)
		} else if n > 0 && n < 1e8 && name == "pttl" {
			return fmt.Sprint("about ", (n+5e6)/1e7)
		}
	}
	return r.raw
}

func TestRepliesAreValkeys(t *testing.T) {
	valkey := startValkey(t)
	d := tcpDoor(t, steadyRing(t, 3).Node(0).Client(), resp.Config{})
	table, err := os.ReadFile("testdata/commands.txt")
	check(t, err)
	edges := slices.DeleteFunc(strings.Split(string(table), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
	for i, mode := range []struct{ protocol, depth int }{{2, 1}, {3, 1}, {2, 1000}, {3, 37}} {
		t.Run(fmt.Sprintf("RESP%d by %d", mode.protocol, mode.depth), func(t *testing.T) {
			w := twins{dial(t, d.addr), valkey(t)}
			w.compare([]string{fmt.Sprint("HELLO ", mode.protocol), "FLUSHALL"}, 1)
			w.compare(edges, mode.depth)
			seed, count := uint64(i), 600*min(mode.depth, 3)
			if text := os.Getenv("RESP_SEED"); text != "" {
				seed, err = strconv.ParseUint(text, 10, 64)
				check(t, err)
				count *= 10
			}
			w.compare(randomCommands(seed, count), mode.depth)
		})
	}
	t.Run("every command is known", func(t *testing.T) {
		for _, name := range valkey(t).do("COMMAND", "LIST").texts() {
			if !strings.Contains(name, "|") && !d.Knows(name) && name != "post" && name != "host:" {
				// A later Valkey may add commands, and those are rightly unknown.
				if since := valkey(t).do("COMMAND", "DOCS", name).parts[1].texts(); since[slices.Index(since, "since")+1] < "9.2" {
					t.Errorf("%s is neither carried out nor refused by name", name)
				}
			}
		}
	})
	t.Run("COMMAND", func(t *testing.T) {
		theirs := valkey(t)
		for _, ours := range dial(t, d.addr).do("COMMAND").parts {
			got, want := ours.texts(), theirs.do("COMMAND", "INFO", ours.parts[0].text).parts[0].texts()
			if len(got) != len(want) || got[1] != want[1] || !slices.Equal(got[3:6], want[3:6]) {
				t.Errorf("got %v, want the arity and keys of %v", got, want)
			}
		}
	})
	t.Run("protocol errors", func(t *testing.T) {
		for _, raw := range []string{
			"*x\r\n", "*01\r\n", "*\r\n", "*99999999999\r\n", "*1\r\n$-1\r\n", "*1\r\n$x\r\n", "*1\r\n+PING\r\n",
			"*1\r\n$999999999999\r\n", "*1\r\n$4\r\nPINGxx", "*1\rx$4\r\nPING\r\n", "ECHO \"a\r\n", "ECHO 'a\r\n",
			"PING\r\n*-1\r\n*0\r\n\r\n\n  \r\nPING\nQUIT\r\nPING\r\n",
		} {
			var said [2][]byte
			for i, p := range []*peer{dial(t, d.addr), valkey(t)} {
				p.send(raw)
				said[i] = []byte(p.read().raw)
				rest, _ := io.ReadAll(p.r) // which may end in a reset
				said[i] = append(said[i], rest...)
			}
			if !slices.Equal(said[0], said[1]) {
				t.Errorf("%q\n got %q\nwant %q", raw, said[0], said[1])
			}
		}
	})
}

func TestAuthenticationIsValkeys(t *testing.T) {
	valkey := startValkey(t, "--requirepass", "sesame")
	d := tcpDoor(t, steadyRing(t, 1).Node(0).Client(), resp.Config{Password: "sesame"})
	for _, depth := range []int{1, 100} {
		twins{d.connect(), valkey(t)}.compare([]string{
			"PING", "GET k", "SET k v", "GET", "NOSUCH a", "MULTI", "HSET h f v", "INFO", "FLUSHALL", "HELLO", "HELLO 3",
			"AUTH", "AUTH wrong", `AUTH ""`, "AUTH sesam", "AUTH sesamee", "AUTH other sesame", "AUTH a b c", "GET k",
			"HELLO 3 AUTH default wrong", `HELLO 3 AUTH "" ""`, "HELLO 3 AUTH sesame", "HELLO 4 AUTH default sesame", "GET k",
			"AUTH sesame", "GET k", "AUTH wrong", "GET k", "RESET", "GET k",
			"HELLO 3 AUTH default sesame SETNAME me", "GET k", "CLIENT GETNAME", "RESET", "AUTH default sesame", "GET k",
			"CLIENT GETNAME",
		}, depth)
	}
}

// randomCommands returns commands on a few keys, some of them wrong, whose replies depend on no clock.
func randomCommands(seed uint64, n int) []string {
	random := rand.New(rand.NewPCG(seed, 0))
	words := map[string][]string{
		"K": {"a", "b", "c", "ab", "b-", "[a]"},
		"V": {"0", "1", "-7", "x", `""`, "1.5", "1e3", "9223372036854775807", "-9223372036854775808", "01", strings.Repeat("long", 1500)},
		"N": {"0", "1", "-1", "2", "-3", "10", "x", "9223372036854775807", "-9223372036854775808"},
		"F": {"0.1", "-2.5", "1e2", "3", "x", "inf", "1e-5"},
		"S": {"4000000000", "4100000000", "4200000000", "1", "0", "-5"},
		"M": {"4000000000000", "4100000000499", "4100000000500", "1000", "0"},
		"O": {"", "", "", "NX", "XX", "GET", "KEEPTTL", "IFEQ V", "EXAT S", "PXAT M"},
		"G": {"", "", "PERSIST", "EXAT S", "PXAT M"},
		"C": {"", "", "", "NX", "XX", "GT", "LT"},
		"P": {"a", "b", "*", "*", "?", "[", "]", "^", "-", `\`, "[a-b]"},
	}
	forms := []string{
		"GET K", "GET K", "SET K V", "SET K V O", "SET K V O O", "SET K V O O O", "SETNX K V", "GETSET K V", "GETDEL K",
		"GETEX K G", "GETEX K G G", "MGET K K K", "MSET K V K V", "DEL K K", "UNLINK K", "EXISTS K K K", "DELIFEQ K V",
		"INCR K", "DECR K", "INCRBY K N", "DECRBY K N", "INCRBYFLOAT K F", "APPEND K V", "STRLEN K", "GETRANGE K N N",
		"SETRANGE K N V", "EXPIREAT K S C C", "PEXPIREAT K M C", "EXPIRETIME K", "PEXPIRETIME K", "PERSIST K", "TYPE K",
		"KEYS", "PING",
	}
	var expand func(form string) string
	expand = func(form string) string {
		parts := strings.Fields(form)
		for i, part := range parts {
			if choices := words[part]; choices != nil {
				parts[i] = expand(choices[random.IntN(len(choices))])
			}
		}
		return strings.Join(parts, " ")
	}
	commands := make([]string, n)
	for i := range commands {
		if commands[i] = expand(forms[random.IntN(len(forms))]); commands[i] == "KEYS" {
			commands[i] += " " + strings.ReplaceAll(expand(strings.Repeat("P ", 1+random.IntN(4))), " ", "")
		}
	}
	return commands
}
