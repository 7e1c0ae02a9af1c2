package resp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node/nodetest"
	"github.com/ringlet-dht/ringlet/node/resp"
)

// withDoor runs a test on a door to one node, with a clock that skips ahead when everything waits.
func withDoor(t *testing.T, cfg resp.Config, test func(*testing.T, *door)) {
	synctest.Test(t, func(t *testing.T) { test(t, pipeDoor(t, nodetest.Start(t, 1).Node(0).Client(), cfg)) })
}

func (p *peer) sendZeros(n int) {
	p.t.Helper()
	for piece := make([]byte, 64<<10); n > 0; n -= len(piece) {
		_, err := p.Write(piece[:min(n, len(piece))])
		check(p.t, err)
	}
}

func (p *peer) sendArgument(n int) {
	p.t.Helper()
	p.send(fmt.Sprintf("$%d\r\n", n))
	p.sendZeros(n)
	p.send("\r\n")
}

func liveBytes() int64 {
	runtime.GC()
	runtime.GC() // which empties pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestOversizedInputIsRefusedAndTheConnectionGoesOn(t *testing.T) {
	withDoor(t, resp.Config{MaxBuffered: resp.MinBuffered}, func(t *testing.T, d *door) {
		p := d.connect()
		p.send("SET k before\r\n*4\r\n" + bulk("SET") + bulk("k"))
		p.sendArgument(dht.MaxValueSize + 1)
		p.send(bulk("GET") + "GET k\r\n")
		p.expect("+OK", "-ERR argument is too large: the limit is 16 MiB", bulk("before"))

		p.send("*5\r\n" + bulk("MSET"))
		for range 2 {
			p.send(bulk("k"))
			p.sendArgument(dht.MaxValueSize)
		}
		p.expect("-ERR command is too large: the limit is 21 MiB") // a third of the budget

		p.send(encode("MSET", "k", "after", strings.Repeat("k", dht.MaxKeySize+1), "v"))
		p.expect("-ERR key is too large: the limit is 64 KiB")
		p.send(encode("SET", strings.Repeat("k", dht.MaxKeySize), "v") + encode("CLIENT", "SETNAME", strings.Repeat("n", 257)))
		p.expect("+OK", "-ERR Client names cannot be longer than 256 bytes")
		p.want("GET k", bulk("before"))

		p.send("*1048577\r\n") // refused without waiting for the rest
		p.expect("-ERR too many arguments: the limit is 1048576")

		p = d.connect()
		p.send(strings.Repeat("x", 64<<10))
		p.expect("-ERR Protocol error: too big inline request")
		p.expectEnd()
	})
}

func TestLongRepliesAreStreamed(t *testing.T) {
	withDoor(t, resp.Config{MaxBuffered: resp.MinBuffered}, func(t *testing.T, d *door) {
		p := d.connect()
		p.send("*3\r\n" + bulk("SET") + bulk("k"))
		p.sendArgument(dht.MaxValueSize)
		p.expect("+OK")
		p.want("APPEND k x", "-ERR string exceeds maximum allowed size")
		before := liveBytes()
		p.send(encode(append([]string{"MGET"}, slices.Repeat([]string{"k"}, 1000)...)...))
		const header = "*1000\r\n$16777216\r\n"
		start := make([]byte, len(header))
		_, err := io.ReadFull(p, start)
		check(t, err)
		_, err = io.CopyN(io.Discard, p, 2*dht.MaxValueSize)
		check(t, err)
		synctest.Wait()
		if held := liveBytes() - before; string(start) != header || held > 3*dht.MaxValueSize {
			t.Errorf("the reply starts with %q, and holds %d MiB", start, held>>20)
		}
		check(t, p.Close())
	})
}

func TestKeysHasALimitAndScanGoesOn(t *testing.T) {
	withDoor(t, resp.Config{MaxBuffered: 9 << 20}, func(t *testing.T, d *door) {
		p := d.connect()
		for _, key := range numbered(strings.Repeat("k", 60_000), 60) {
			p.send(encode("SET", key, ""))
			p.expect("+OK")
		}
		p.want("KEYS *", "-ERR reply is too large: the limit is 3 MiB; use SCAN")
		p.want("SCAN 0", "*2\r\n")
	})
}

func TestMemoryFollowsTheBytesReceived(t *testing.T) {
	const clients = 200
	withDoor(t, resp.Config{}, func(t *testing.T, d *door) {
		before := liveBytes()
		for range clients {
			d.connect().send("*1000000\r\n$16777216\r\n" + strings.Repeat("x", 1000))
		}
		synctest.Wait()
		if each := (liveBytes() - before) / clients; each > 10<<10 || d.Lent() != 0 {
			t.Errorf("each holds %d bytes, and %d are lent", each, d.Lent())
		}
	})
}

func TestIdleConnectionsHoldAlmostNothing(t *testing.T) {
	const clients = 200
	withDoor(t, resp.Config{}, func(t *testing.T, d *door) {
		before := liveBytes()
		for range clients {
			p := d.connect()
			p.send(encode("SET", "k", strings.Repeat("v", 50_000)) + strings.Repeat("GET none\r\n", 20) + "GET k\r\n")
			for range 22 {
				p.read()
			}
		}
		time.Sleep(time.Minute) // past every timeout
		// This counts both ends of the pipe too.
		if each := (liveBytes() - before) / clients; each > 8<<10 || d.Lent() != 0 || d.Connections() != clients {
			t.Errorf("each of %d holds %d bytes, and %d are lent", d.Connections(), each, d.Lent())
		}
	})
}

func TestConnectionsPastTheLimitAreTold(t *testing.T) {
	withDoor(t, resp.Config{MaxConnections: 2}, func(t *testing.T, d *door) {
		first, second, third := d.connect(), d.connect(), d.connect()
		third.expect("-ERR max number of clients reached\r\n")
		third.expectEnd()
		first.want("PING", "+PONG")
		second.want("QUIT", "+OK")
		synctest.Wait()
		d.connect().want("PING", "+PONG")
	})
}

func TestStrangersGetLittle(t *testing.T) {
	withDoor(t, resp.Config{Password: "sesame"}, func(t *testing.T, d *door) {
		for input, reply := range map[string]string{
			"*11\r\n":                   "unauthenticated multibulk length",
			"*3\r\n$16385\r\n":          "unauthenticated bulk length",
			strings.Repeat("x", 16<<10): "too big inline request",
			"":                          "timed out waiting for authentication",
		} {
			p := d.connect()
			p.send(input)
			p.expect("-ERR Protocol error: " + reply)
			p.expectEnd()
		}
		p := d.connect()
		p.send("AUTH sesame\r\n" + encode("SET", "k", strings.Repeat("v", 100_000)))
		p.expect("+OK", "+OK")
	})
}

func TestResetGivesAStrangerNoMoreTime(t *testing.T) {
	withDoor(t, resp.Config{Password: "sesame"}, func(t *testing.T, d *door) {
		stranger, known := d.connect(), d.connect()
		known.want("AUTH sesame", "+OK")
		time.Sleep(20 * time.Second)
		stranger.want("RESET", "+RESET")
		known.want("RESET", "+RESET")
		time.Sleep(20 * time.Second)
		stranger.expect("-ERR Protocol error: timed out waiting for authentication")
		known.want("AUTH sesame", "+OK")
	})
}

func TestStalledClientsTimeOut(t *testing.T) {
	withDoor(t, resp.Config{Timeout: 5 * time.Second}, func(t *testing.T, d *door) {
		dripping, deaf, slow := d.connect(), d.connect(), d.connect()
		dripping.send("*2\r\n$4\r\nECHO\r\n$100\r\n")
		deaf.send("PING\r\n")
		slow.send("*3\r\n" + bulk("SET") + bulk("k") + fmt.Sprintf("$%d\r\n", 4<<16))
		for i := range 4 {
			time.Sleep(2 * time.Second)
			slow.sendZeros(1 << 16)
			if i < 2 {
				dripping.send("x")
			} else if i == 2 {
				dripping.expect("-ERR Protocol error: timed out waiting for the rest of a command")
			}
		}
		slow.send("\r\n")
		slow.expect("+OK")
		dripping.expectEnd()
		deaf.expectEnd()
	})
}

func TestSmallCommandsAreServedWhenTheBudgetIsSpent(t *testing.T) {
	withDoor(t, resp.Config{MaxBuffered: 256 << 10}, func(t *testing.T, d *door) {
		medium := strings.Repeat("v", 20_000)
		p := d.connect()
		p.send(encode("SET", "medium", medium))
		p.expect("+OK")
		time.Sleep(2 * time.Second) // for its buffer to shrink
		var hogs []*peer
		for range 2 {
			hogs = append(hogs, d.connect())
			hogs[len(hogs)-1].send("*2\r\n$4\r\nECHO\r\n$30000\r\n" + medium)
		}
		p.send(encode("SET", "k", medium) + "GET medium\r\n" + strings.Repeat("INCR n\r\n", 99) + "GET n\r\n")
		p.expect("-TRYAGAIN this node's buffers", "-TRYAGAIN this node's buffers")
		p.expect(append(slices.Repeat([]string{":"}, 99), bulk("99"))...)

		p.send("GET medium\r\n") // which waits for a loan
		check(t, hogs[0].Close())
		p.expect(bulk(medium))
	})
}

func TestAPipelineMayBeSentWholeBeforeAnyReplyIsRead(t *testing.T) {
	withDoor(t, resp.Config{MaxBuffered: 1 << 20}, func(t *testing.T, d *door) {
		command := encode("INCR", strings.Repeat("n", 200))
		p := d.connect()
		p.send(strings.Repeat(command, 2000))
		for i := range 2000 {
			p.expect(fmt.Sprintf(":%d\r", i+1))
		}

		// Past half of the budget, the rest is refused.
		p.send(strings.Repeat(command, 4000))
		answered := 2000
		reply := p.read()
		for ; reply.raw[0] == ':'; reply = p.read() {
			answered++
		}
		p.expectEnd()
		if !strings.Contains(reply.text, "too many commands were sent before reading") || answered < 4000 {
			t.Errorf("after %d replies: %s", answered, reply.text)
		}
		d.connect().want("GET "+strings.Repeat("n", 200), bulk(fmt.Sprint(answered)))
	})
}

func TestCloseAnswersCommandsUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ring := nodetest.Start(t, 2)
		d := pipeDoor(t, ring.Node(0).Client(), resp.Config{})
		busy, idle := d.connect(), d.connect()
		ring.Net().SetDelay(20 * time.Millisecond)
		busy.send("SET k v\r\nPING\r\nGET k\r\nSET k par")
		closed := make(chan error)
		go func() { closed <- d.Close(t.Context()) }()
		idle.expectEnd()
		busy.expect("+OK", "+PONG", bulk("v"))
		busy.expectEnd()
		check(t, <-closed)
	})
}

func TestCloseCutsOffClientsAtItsDeadline(t *testing.T) {
	withDoor(t, resp.Config{}, func(t *testing.T, d *door) {
		deaf := d.connect()
		deaf.send("PING\r\n")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := d.Close(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Close returns %v", err)
		}
		deaf.expectEnd()
	})
}

func TestCloseBeforeOpenFreesThePort(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, resp.New(l, resp.Config{}).Close(t.Context()))
	if err := l.Close(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the listener was open: %v", err)
	}
}
