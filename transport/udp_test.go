package transport_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

func TestCallsOverUDP(t *testing.T) {
	var printed bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&printed)

	client := open(t, transport.Config{Secret: []byte("secret")})
	for _, listen := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(listen, func(t *testing.T) {
			socket, err := net.ListenPacket("udp", listen)
			if err != nil {
				t.Skip(err)
			}
			check(t, socket.Close())
			s := open(t, transport.Config{Listen: listen, ID: 1, Secret: []byte("secret")})
			var callers sync.WaitGroup
			for i, size := range []int{0, 1, 100, 1400, 32 << 10, 33 << 10, 200 << 10, 1 << 20} {
				callers.Go(func() {
					for range 3 {
						if err := roundTrip(t.Context(), client.Link(wire.Peer{Addr: s.Self().Addr}), uint64(i), size); err != nil {
							t.Error(err)
						}
					}
				})
			}
			callers.Wait()
		})
	}
	if printed.Len() > 0 {
		t.Errorf("the standard log got %q", &printed)
	}
}

func TestLargestValue(t *testing.T) {
	l := connect(t, open(t, transport.Config{}), open(t, transport.Config{Listen: "127.0.0.1:0"}))
	check(t, roundTrip(t.Context(), l, 1, wire.MaxValue))
	wantError(t, roundTrip(t.Context(), l, 2, wire.MaxFrame), transport.ErrNotSent, transport.ErrTooLarge)
	wantError(t, l.Call(t.Context(), &note{kind: kindInflate, N: wire.MaxFrame}, nil), transport.ErrLost)
	check(t, roundTrip(t.Context(), l, 3, 1))
}

func TestDialByName(t *testing.T) {
	s := open(t, transport.Config{Listen: "127.0.0.1:0", Advertise: "localhost:0", ID: 1})
	if addr := s.Self().Addr; !strings.HasPrefix(addr, "localhost:") || addr == "localhost:0" {
		t.Fatalf("advertised %s", addr)
	}
	connect(t, open(t, transport.Config{}), s)
}

func TestOpenRefusals(t *testing.T) {
	taken := open(t, transport.Config{Listen: "127.0.0.1:0"}).Self().Addr
	for listen, want := range map[string]error{
		taken: syscall.EADDRINUSE, ":0": transport.ErrNeedsSecret,
		"0.0.0.0:0": transport.ErrNeedsSecret, "[::]:0": transport.ErrNeedsSecret,
	} {
		_, err := transport.Open(transport.Config{Listen: listen})
		wantError(t, err, want)
	}
}

// mirror is a Handler that allocates nothing.
type mirror struct{ bodies sync.Pool }

type view struct {
	codec wire.Codec
	n     uint64
	data  []byte
}

func (v *view) Code(c *wire.Codec) {
	wire.Uint(c, &v.n)
	c.Bytes(&v.data, wire.MaxFrame)
}

func (m *mirror) Handle(l *transport.Link, f transport.Frame) error {
	v, _ := m.bodies.Get().(*view)
	if v == nil {
		v = new(view)
	}
	defer m.bodies.Put(v)
	if err := v.codec.Decode(f.Body, v); err != nil {
		return err
	}
	l.Reply(f.Call, v)
	return nil
}

func (m *mirror) Begin(*transport.Link, []transport.Frame) {}
func (m *mirror) End(*transport.Link)                      {}

// BenchmarkEcho runs both ends in one process, over loopback.
func BenchmarkEcho(b *testing.B) {
	for _, load := range []struct{ callers, size int }{{1, 100}, {64, 100}, {512, 100}, {16, 64 << 10}} {
		b.Run(fmt.Sprintf("callers=%d/bytes=%d", load.callers, load.size), func(b *testing.B) {
			s := open(b, transport.Config{Listen: "127.0.0.1:0", ID: 1, Handler: new(mirror)})
			client := open(b, transport.Config{})
			connect(b, client, s)
			b.SetBytes(int64(load.size))
			b.ReportAllocs()
			b.ResetTimer()
			var callers sync.WaitGroup
			for i := range load.callers {
				callers.Go(func() {
					ctx, cancel := context.WithCancel(b.Context())
					defer cancel()
					req, reply := echo(1, load.size), new(note)
					for n := i; n < b.N; n += load.callers {
						if err := client.Link(s.Self()).Call(ctx, req, reply); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			callers.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
		})
	}
}
