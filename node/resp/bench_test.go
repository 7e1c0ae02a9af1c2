package resp_test

import (
	"io"
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/node/resp"
)

const depth = 32

// pipeline returns a function that sends depth commands on as many keys, and reads their replies.
func pipeline(t testing.TB, p *peer, name, reply string, args ...string) func() {
	var request []byte
	for _, key := range numbered("key:", depth) {
		request = append(request, encode(append([]string{name, key}, args...)...)...)
	}
	want := strings.Repeat(reply, depth)
	got := make([]byte, len(want))
	return func() {
		_, err := p.Write(request)
		if err == nil {
			_, err = io.ReadFull(p.Conn, got)
		}
		if err != nil || string(got) != want {
			t.Fatalf("got %.100q, %v", got, err)
		}
	}
}

func pipelines(t testing.TB) (set, get func()) {
	p := tcpDoor(t, steadyRing(t, 1).Node(0).Client(), resp.Config{}).connect()
	value := strings.Repeat("v", 100)
	set, get = pipeline(t, p, "SET", "+OK\r\n", value, "EX", "10000"), pipeline(t, p, "GET", bulk(value))
	set()
	return set, get
}

// This counts the ring's allocations too. The race detector adds a few, by emptying pools.
func TestPipelinesAllocateLessThanOnceACommand(t *testing.T) {
	set, get := pipelines(t)
	for name, round := range map[string]func(){"SET": set, "GET": get} {
		if n := testing.AllocsPerRun(100, round); n >= depth {
			t.Errorf("%d of %s allocate %v times", depth, name, n)
		}
	}
}

// BenchmarkPipeline measures 32 commands, through a socket to a ring of one node.
func BenchmarkPipeline(b *testing.B) {
	set, get := pipelines(b)
	for name, round := range map[string]func(){"SET": set, "GET": get} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				round()
			}
		})
	}
}
