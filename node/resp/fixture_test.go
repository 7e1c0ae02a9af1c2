package resp_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
	"github.com/ringlet-dht/ringlet/node/resp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is how long anything may take before a test fails.
const patience = 2 * time.Minute

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fewArcs makes a ring quick to start and to scan.
func fewArcs() nodetest.Option {
	return nodetest.Configure(func(_ int, cfg *node.Config) { cfg.Positions = 3 })
}

// steadyRing returns a ring for tests in real time, which a busy machine must not disturb.
func steadyRing(t testing.TB, nodes int, opts ...nodetest.Option) *nodetest.Ring {
	return nodetest.Start(t, nodes, append(opts, fewArcs(), nodetest.Configure(func(_ int, cfg *node.Config) {
		cfg.Lease, cfg.Timeout = 30*time.Second, patience
	}))...)
}

// A door is a server under test.
type door struct {
	*resp.Server
	t    testing.TB
	addr string
	pipe *pipeListener // nil over TCP
}

// tcpDoor serves client on a loopback port.
func tcpDoor(t testing.TB, client *dht.Client, cfg resp.Config) *door {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	return openDoor(t, l, client, cfg)
}

// pipeDoor serves client over connections that buffer nothing, and that work under testing/synctest.
func pipeDoor(t testing.TB, client *dht.Client, cfg resp.Config) *door {
	l := &pipeListener{make(chan net.Conn), make(chan struct{})}
	d := openDoor(t, l, client, cfg)
	d.pipe = l
	return d
}

func openDoor(t testing.TB, l net.Listener, client *dht.Client, cfg resp.Config) *door {
	d := &door{Server: resp.New(l, cfg), t: t, addr: l.Addr().String()}
	d.Open(client)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		check(t, d.Close(ctx))
		if lent := d.Lent(); lent != 0 {
			t.Errorf("%d bytes were never given back to the budget", lent)
		}
	})
	return d
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) dial() net.Conn {
	near, far := net.Pipe()
	l.conns <- far
	return near
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	select {
	case <-l.closed:
	default:
		close(l.closed)
	}
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

func (d *door) connect() *peer {
	if d.pipe == nil {
		return dial(d.t, d.addr)
	}
	return newPeer(d.t, d.pipe.dial())
}

// A peer is a client that shows exactly what is sent.
type peer struct {
	net.Conn
	t testing.TB
	r *bufio.Reader
}

func dial(t testing.TB, addr string) *peer {
	c, err := net.Dial("tcp", addr)
	check(t, err)
	return newPeer(t, c)
}

func newPeer(t testing.TB, c net.Conn) *peer {
	t.Cleanup(func() { _ = c.Close() }) // the test may have done so
	return &peer{c, t, bufio.NewReaderSize(c, 64)}
}

func encode(words ...string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "*%d\r\n", len(words))
	for _, w := range words {
		b.WriteString(bulk(w))
	}
	return b.String()
}

func bulk(s string) string { return "$" + strconv.Itoa(len(s)) + "\r\n" + s + "\r\n" }

func (p *peer) send(raw string) {
	p.t.Helper()
	check(p.t, p.SetWriteDeadline(time.Now().Add(patience)))
	_, err := io.WriteString(p, raw)
	check(p.t, err)
}

// A reply is one as it was sent, and taken apart.
type reply struct {
	raw   string
	text  string
	parts []reply
}

func (p *peer) read() reply {
	p.t.Helper()
	_ = p.SetReadDeadline(time.Now().Add(patience)) // a pipe refuses once its far end is closed
	r, err := readReply(p.r)
	check(p.t, err)
	return r
}

func readReply(from *bufio.Reader) (r reply, err error) {
	if r.raw, err = from.ReadString('\n'); err != nil {
		return r, err
	}
	r.text = strings.TrimSuffix(r.raw[1:], "\r\n")
	n, _ := strconv.Atoi(r.text) // only where it is a length
	switch r.raw[0] {
	case '$', '=':
		if n >= 0 {
			body := make([]byte, len(r.raw)+n+2)
			_, err = io.ReadFull(from, body[copy(body, r.raw):])
			r.raw = string(body)
			r.text = r.raw[len(r.raw)-n-2 : len(r.raw)-2]
		}
	case '%':
		n *= 2
		fallthrough
	case '*', '~':
		raws := []string{r.raw}
		for i := 0; i < n && err == nil; i++ {
			var part reply
			part, err = readReply(from)
			r.parts, raws = append(r.parts, part), append(raws, part.raw)
		}
		r.raw = strings.Join(raws, "")
	}
	return r, err
}

func (r reply) texts() (texts []string) {
	for _, part := range r.parts {
		texts = append(texts, part.text)
	}
	return texts
}

func (p *peer) do(words ...string) reply {
	p.t.Helper()
	p.send(encode(words...))
	return p.read()
}

// expect reads a reply for each of starts, which it must start with.
func (p *peer) expect(starts ...string) {
	p.t.Helper()
	for i, start := range starts {
		if got := p.read().raw; !strings.HasPrefix(got, start) {
			p.t.Fatalf("reply %d is %.200q (%d bytes), want %.200q (%d bytes)", i, got, len(got), start, len(start))
		}
	}
}

// want sends a command, and expects a reply that starts so.
func (p *peer) want(command, start string) {
	p.t.Helper()
	p.send(encode(strings.Fields(command)...))
	p.expect(start)
}

// expectEnd reads the end of the connection, with nothing before it.
func (p *peer) expectEnd() {
	p.t.Helper()
	_ = p.SetReadDeadline(time.Now().Add(patience)) // a pipe refuses once its far end is closed
	if b, err := p.r.ReadByte(); err == nil || os.IsTimeout(err) {
		p.t.Fatalf("the connection goes on: read %q, %v", b, err)
	}
}

// missing skips the test, or fails it if CI is set.
func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("when CI is set, this test needs %s", what)
	}
	t.Skipf("skipped: needs %s", what)
}

func need(t testing.TB, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		missing(t, program+" on PATH")
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func numbered(prefix string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = prefix + strconv.Itoa(i)
	}
	return keys
}

// fill gives each key itself as its value.
func (p *peer) fill(keys []string) {
	p.t.Helper()
	p.send(mset(keys))
	p.expect("+OK")
}

func mset(keys []string) string {
	words := []string{"MSET"}
	for _, key := range keys {
		words = append(words, key, key)
	}
	return encode(words...)
}
