package main

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
)

const patience = 30 * time.Second

func (t *target) tcpTrials() []trial {
	filler := bytes.Repeat([]byte("x"), 2*largeValue)
	longKey := string(filler[:dht.MaxKeySize+1])
	refused := func(addr netip.AddrPort, want, head string, fill int, tail string) func() (string, error) {
		return func() (string, error) { return once(addr, want, []byte(head), filler[:fill], []byte(tail)) }
	}
	held := func(addr netip.AddrPort, head string, fill int) func() (string, error) {
		return func() (string, error) { return t.hog(addr, []byte(head), filler[:fill]) }
	}
	set := func(size int) string { return fmt.Sprintf("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n", size) }
	put := func(size int64) string {
		return requestHead("PUT", "k") + fmt.Sprintf("Content-Length: %d\r\n\r\n", size)
	}
	chunked := requestHead("PUT", "k") + fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n", len(filler))
	const most = largeValue - 1<<20
	return []trial{
		{"Redis", "a key of 64 KiB and a byte", refused(t.Redis, "-ERR", fmt.Sprintf("*2\r\n$3\r\nGET\r\n$%d\r\n", len(longKey)), len(longKey), "\r\n")},
		{"Redis", "a value of 32 MiB", refused(t.Redis, "-ERR", set(len(filler)), len(filler), "\r\n")},
		{"Redis", "a value that claims 1 GiB", refused(t.Redis, "-ERR", set(1<<30), 0, "")},
		{"Redis", "a command that claims 2^40 arguments", refused(t.Redis, "-ERR", fmt.Sprintf("*%d\r\n", int64(1)<<40), 0, "")},
		{"Redis", "a line of 32 MiB", refused(t.Redis, "-ERR", "", len(filler), "")},
		{"Redis", "values that stop at 15 of 16 MiB", held(t.Redis, set(largeValue), most)},
		{"Redis", "replies of 16 MiB, never read", held(t.Redis, strings.Repeat("GET "+t.large+"\r\n", unreadCalls), 0)},
		{"HTTP", "a key of 64 KiB and a byte", refused(t.HTTP, "HTTP/1.1 41", requestHead("GET", longKey), 0, "\r\n")},
		{"HTTP", "a header of 32 MiB", refused(t.HTTP, "HTTP/1.1 431", requestHead("GET", "k")+"X: ", len(filler), "")},
		{"HTTP", "a body that claims 1 TiB", refused(t.HTTP, "HTTP/1.1 413", put(1<<40), 0, "")},
		{"HTTP", "a chunk of 32 MiB", refused(t.HTTP, "HTTP/1.1 413", chunked, len(filler), "")},
		{"HTTP", "bodies that stop at 15 of 16 MiB", held(t.HTTP, put(largeValue), most)},
		{"HTTP", "replies of 16 MiB, never read", held(t.HTTP, strings.Repeat(requestHead("GET", t.large)+"\r\n", unreadCalls), 0)},
		{"proxy", "a header of 32 MiB", refused(t.Proxy, "HTTP/1.1 431", requestHead("GET", "k")+"X: ", len(filler), "")},
	}
}

// requestHead lacks the empty line that ends it.
func requestHead(method, key string) string {
	return method + " /v1/keys/" + key + " HTTP/1.1\r\nHost: localhost\r\n"
}

type connections []net.Conn

// dialAll returns those that it opened even if it fails.
func dialAll(addr netip.AddrPort, n int) (all connections, err error) {
	for i := range n {
		conn, err := net.DialTimeout("tcp", addr.String(), patience)
		if err != nil {
			return all, fmt.Errorf("connection %d: %w", i, err)
		}
		all = append(all, conn)
	}
	return all, nil
}

func (all connections) close() {
	for _, conn := range all {
		_ = conn.Close() // the node may have been first
	}
}

// once makes one exchange on a new connection.
func once(addr netip.AddrPort, want string, request ...[]byte) (string, error) {
	conns, err := dialAll(addr, 1)
	if err != nil {
		return "", err
	}
	defer conns.close()
	return exchange(conns[0], want, request...)
}

// exchange returns the first line of the answer, which must start with want. That may come before
// all of the request has left.
func exchange(conn net.Conn, want string, request ...[]byte) (string, error) {
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return "", err
	}
	var sender sync.WaitGroup
	sender.Go(func() { send(conn, request) })
	line, err := bufio.NewReader(conn).ReadString('\n')
	_ = conn.SetDeadline(time.Now()) // only to stop the sender
	sender.Wait()
	if line = strings.TrimSpace(line); err == nil && !strings.HasPrefix(line, want) {
		err = fmt.Errorf("got %q, want %q", line, want)
	}
	return line, err
}

func send(conn net.Conn, request [][]byte) {
	parts := net.Buffers(slices.Clone(request))
	_, _ = parts.WriteTo(conn) // the node may hang up on it
}

// hog sends the same request on many connections, and then neither sends nor reads.
func (t *target) hog(addr netip.AddrPort, request ...[]byte) (string, error) {
	conns, err := dialAll(addr, t.Hogs)
	var senders sync.WaitGroup
	defer senders.Wait()
	defer conns.close()
	if err != nil {
		return "", err
	}
	for _, conn := range conns {
		senders.Go(func() { send(conn, request) })
	}
	time.Sleep(t.Hold)
	return t.endured(), nil
}

func (t *target) endured() string { return fmt.Sprintf("bore %d such clients for %v", t.Hogs, t.Hold) }
