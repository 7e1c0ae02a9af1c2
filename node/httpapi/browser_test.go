package httpapi_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// A browser is one tab of a headless Chromium, driven by the DevTools protocol over two pipes.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	in       *bufio.Reader
	lastID   int
	session  string
	// complaints are the exceptions and breaches of policy that its pages have caused.
	complaints []string
}

// startBrowser skips the test without chromium on PATH, or fails it if CI is set.
func startBrowser(t *testing.T) *browser {
	t.Helper()
	if _, err := exec.LookPath("chromium"); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal("chromium must be on PATH when CI is set")
		}
		t.Skip("skipped: chromium is not on PATH")
	}
	profile, err := os.MkdirTemp("", "chromium") //nolint:usetesting // t.TempDir fails the test if a child of the browser writes there late
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	cmd := exec.Command("chromium", "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
		"--host-resolver-rules=MAP site.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+profile, "XDG_CACHE_HOME="+profile)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it does not start as root otherwise
	}
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}
	// Its children inherit this, so Wait also waits for them to leave the profile alone.
	cmd.Stderr, cmd.WaitDelay = io.Discard, 10*time.Second
	must(t, cmd.Start())
	must(t, errors.Join(theirCommands.Close(), theirReplies.Close()))
	t.Cleanup(func() {
		must(t, errors.Join(commands.Close(), replies.Close())) // at which it quits
		impatience := time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() })
		defer impatience.Stop()
		_ = cmd.Wait() // how it ends says nothing of the page
	})

	b := &browser{t: t, commands: commands, replies: replies, in: bufio.NewReader(replies)}
	target := b.call("Target.createTarget", `{"url":"about:blank"}`).TargetID
	b.session = b.call("Target.attachToTarget", `{"targetId":%q,"flatten":true}`, target).SessionID
	b.call("Runtime.enable", `{}`)
	b.call("Log.enable", `{}`)
	b.call("Emulation.setFocusEmulationEnabled", `{"enabled":true}`)
	b.look(1280, 720, "light")
	return b
}

// A reply has the fields of every command that the tests use.
type reply struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value json.RawMessage }
}

// call runs a command whose parameters are JSON with fmt's verbs in it.
func (b *browser) call(method, params string, args ...any) reply {
	b.t.Helper()
	result, refusal := b.try(method, fmt.Sprintf(params, args...))
	if refusal != nil {
		b.t.Fatalf("%s: %s", method, refusal)
	}
	return result
}

func (b *browser) try(method, params string) (result reply, refusal json.RawMessage) {
	b.t.Helper()
	b.lastID++
	_, err := fmt.Fprintf(b.commands, `{"id":%d,"sessionId":%q,"method":%q,"params":%s}`+"\x00", b.lastID, b.session, method, params)
	must(b.t, errors.Join(err, b.replies.SetReadDeadline(time.Now().Add(2*time.Minute))))
	for {
		text, err := b.in.ReadBytes(0)
		must(b.t, err)
		var message struct {
			ID     int
			Method string
			Params struct{ Entry struct{ Source string } }
			Result reply
			Error  json.RawMessage
		}
		must(b.t, json.Unmarshal(text[:len(text)-1], &message))
		if message.ID == b.lastID {
			return message.Result, message.Error
		}
		if message.Method == "Runtime.exceptionThrown" || message.Params.Entry.Source == "security" {
			b.complaints = append(b.complaints, string(text))
		}
	}
}

func (b *browser) look(width, height int, scheme string) {
	b.call("Emulation.setDeviceMetricsOverride", `{"width":%d,"height":%d,"deviceScaleFactor":1,"mobile":false}`, width, height)
	b.call("Emulation.setEmulatedMedia", `{"features":[{"name":"prefers-color-scheme","value":%q}]}`, scheme)
}

func (b *browser) visit(url string) { b.call("Page.navigate", `{"url":%q}`, url) }

// await waits until a JavaScript expression gives want, as JSON. In it $ and $$ select elements.
func (b *browser) await(expression, want string) {
	b.t.Helper()
	params := fmt.Sprintf(`{"expression":%q,"returnByValue":true,"awaitPromise":true,"includeCommandLineAPI":true}`, expression)
	for end := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		got, refusal := b.try("Runtime.evaluate", params) // refused while a page is being replaced
		if string(got.Result.Value) == want {
			return
		} else if time.Now().After(end) {
			b.t.Fatalf("%s gives %s %s, want %s; complaints: %q", expression, got.Result.Value, refusal, want, b.complaints)
		}
	}
}

// lookUp types a key into the page's box, and presses Enter.
func (b *browser) lookUp(key string) {
	b.t.Helper()
	b.await(`$('#key').focus(), $('#key').select(), true`, "true")
	b.call("Input.insertText", `{"text":%q}`, key)
	b.call("Input.dispatchKeyEvent", `{"type":"keyDown","key":"Enter","windowsVirtualKeyCode":13,"text":"\r"}`)
	b.await(fmt.Sprintf(`$('#found .typed').textContent === %q`, key), "true")
}

// screenshot saves what the tab shows, if RINGLET_SCREENSHOTS names a directory.
func (b *browser) screenshot(name string) {
	if dir := os.Getenv("RINGLET_SCREENSHOTS"); dir != "" {
		must(b.t, os.WriteFile(filepath.Join(dir, name+".png"), b.call("Page.captureScreenshot", `{}`).Data, 0o644))
	}
}

func (b *browser) wantNoComplaints() {
	b.t.Helper()
	if len(b.complaints) > 0 {
		b.t.Fatalf("the browser complains: %q", b.complaints)
	}
}
