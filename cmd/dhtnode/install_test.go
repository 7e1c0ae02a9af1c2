//go:build unix

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const modulePath = "github.com/ringlet-dht/ringlet"

// TestInstall follows the README in the checkout itself, whose packages Go has mostly compiled already.
// It leaves bin/ there, as the README's commands do.
func TestInstall(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the commands")
	}
	clone, err := filepath.Abs("../..")
	must(t, err)
	readFile(t, filepath.Join(clone, "scripts", "testnet")) // so that go test does not keep a result from before a change to it
	t.Run("README", func(t *testing.T) { followReadme(t, clone) })
	t.Run("go install", func(t *testing.T) { runInstalled(t, clone) })
	t.Run("outside module", func(t *testing.T) { importFromOutside(t, clone) })
}

// followReadme runs the first code block but for the tests. A comment of one word is what its line
// must print.
func followReadme(t *testing.T, clone string) {
	block := regexp.MustCompile("(?s)\n```[a-z]*\n(.*?)```").FindStringSubmatch(readFile(t, filepath.Join(clone, "README.md")))
	if block == nil {
		t.Fatal("README.md has no code block")
	}
	script := regexp.MustCompile(`(?m)^(go test|\.ci/run)\b.*\n`).ReplaceAllString(block[1], "")
	if !strings.Contains(script, "dhtnode ") {
		t.Fatalf("the README's first block does not use dhtnode:\n%s", script)
	}
	requireDefaultPorts(t)
	const ownTestnet = "export TESTNET_DIR=$1\n"
	dir := t.TempDir()
	t.Cleanup(func() { shell(t, clone, ownTestnet+"scripts/testnet down", dir) })
	printed := shell(t, clone, ownTestnet+script, dir)
	for _, comment := range regexp.MustCompile(`(?m)\S +# (\S+)$`).FindAllStringSubmatch(script, -1) {
		if !strings.Contains(printed, comment[1]) {
			t.Errorf("no command printed %q:\n%s", comment[1], printed)
		}
	}
}

func requireDefaultPorts(t *testing.T) {
	const advice = "the README's commands need the default ports; stop what has them (scripts/testnet down), or test with -short"
	for i := range 10 {
		udp, err := net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", 7400+i))
		if err != nil {
			t.Fatalf("%s: %v", advice, err)
		}
		must(t, udp.Close())
		for _, door := range []int{7500, 7600} {
			tcp, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", door+i))
			if err != nil {
				t.Fatalf("%s: %v", advice, err)
			}
			must(t, tcp.Close())
		}
	}
}

func runInstalled(t *testing.T, clone string) {
	home := t.TempDir()
	shell(t, clone, `GOBIN="$1/bin" go install ./cmd/...`, home)
	shell(t, home, `
		[ "$(echo bin/*)" = 'bin/dhtbench bin/dhtnode' ]
		PATH=$PWD/bin:$PATH
		trap 'kill -9 $(jobs -p); wait' EXIT
		dhtnode --listen 127.0.0.1:0 --data-dir a 2>a.log &
		until seed=$(grep -Eo '"addr":"[^"]+"' a.log); do
			kill -0 $! && ((SECONDS < 120)) || { cat a.log; exit 1; }
			sleep 0.1
		done
		export DHT_SEED=$(cut -d '"' -f 4 <<<"$seed" | sed -n 1p)
		dhtnode --listen 127.0.0.1:0 --data-dir b 2>b.log &
		dhtnode wait --nodes 2
		dhtnode put greeting hello
		[ "$(dhtnode get greeting)" = hello ]
		dhtbench --keys 10 --callers 2 --duration 100ms`)
}

func importFromOutside(t *testing.T, clone string) {
	// With Ringlet's own requirements the module needs nothing from the network.
	module := strings.Replace(readFile(t, filepath.Join(clone, "go.mod")), modulePath, "example.com/app", 1) +
		fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", modulePath, clone)
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":          module,
		"go.sum":          readFile(t, filepath.Join(clone, "go.sum")),
		"dials/dials.go":  "package dials\n\nimport \"" + modulePath + "/dht\"\n\nvar Dial = dht.Dial\n",
		"embeds/embed.go": "package embeds\n\nimport \"" + modulePath + "/node\"\n\nvar Start = node.Start\n",
	} {
		writeFile(t, filepath.Join(dir, name), text)
	}
	compiled := strings.Fields(shell(t, dir, "export GOWORK=off; go build ./...; go list -deps ./dials"))
	if !slices.Contains(compiled, modulePath+"/dht") {
		t.Fatalf("go list printed %q", compiled)
	}
	heavy := regexp.MustCompile(`^` + modulePath + `/(node|cmd|dht/store)\b|^net/http$|prometheus|valkey`)
	for _, pkg := range compiled {
		if heavy.MatchString(pkg) {
			t.Errorf("a program that only dials compiles %s", pkg)
		}
	}
}

// shell runs a script that must not fail, and returns its standard output. The script sees none of
// the user's settings for Ringlet, and times that suit a loaded machine.
func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	// Git may refuse a checkout that is another user's, and debugging data slows a link.
	script = `export GOFLAGS="$(go env GOFLAGS) -buildvcs=false -ldflags=-w"` + "\n" + script
	cmd := exec.Command("bash", append([]string{"-euxo", "pipefail", "-c", script, "bash"}, args...)...)
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "DHT_") || strings.HasPrefix(v, "TESTNET_") })
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(env, "DHT_LEASE=3s", "DHT_TIMEOUT=2m", "TESTNET_TIMEOUT=180")
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, stdout, &stderr)
	}
	return string(stdout)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
