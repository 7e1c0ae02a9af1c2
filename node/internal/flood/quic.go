package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/protocol"
	"github.com/ringlet-dht/ringlet/transport"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// unreadCalls is how many replies each hog asks for.
const unreadCalls = 16

func (t *target) quicTrials(ctx context.Context) []trial {
	refused := func(key, value int) func() (string, error) {
		return func() (string, error) {
			return t.refuse(ctx, &protocol.Request{Op: protocol.Put, Key: make([]byte, key), Value: make([]byte, value)})
		}
	}
	return []trial{
		{"QUIC", "10,000 datagrams of noise", t.noise},
		{"QUIC", "a key of 64 KiB and a byte", refused(dht.MaxKeySize+1, 0)},
		{"QUIC", "a value of 16 MiB and a byte", refused(1, dht.MaxValueSize+1)},
		{"QUIC", "frames that stop at 15 of 16 MiB", func() (string, error) {
			put := &protocol.Request{Op: protocol.Put, Key: []byte("k"), Value: make([]byte, largeValue)}
			return t.hogLinks(ctx, func() transport.Network { return &failingNetwork{bytes: largeValue - 1<<20} }, put, 1)
		}},
		{"QUIC", "replies of 16 MiB, never read", func() (string, error) {
			return t.hogLinks(ctx, func() transport.Network { return nil }, &protocol.Request{Key: []byte(t.large)}, unreadCalls)
		}},
	}
}

func (t *target) noise() (string, error) {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(t.Node))
	if err != nil {
		return "", err
	}
	packet := make([]byte, 1400)
	for i := 0; i < 10_000 && err == nil; i++ {
		_, _ = rand.Read(packet) // never fails
		_, err = conn.Write(packet[:1+i%len(packet)])
	}
	return "ignored them", errors.Join(err, conn.Close())
}

// refuse sends what package dht would have refused itself.
func (t *target) refuse(ctx context.Context, req *protocol.Request) (string, error) {
	endpoint, err := transport.Open(transport.Config{})
	if err != nil {
		return "", err
	}
	defer endpoint.Kill()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = endpoint.Link(wire.Peer{Addr: t.Node.String()}).Call(ctx, req, nil)
	if !errors.Is(err, transport.ErrRejected) {
		return "", errors.Join(errors.New("the request was not rejected"), err)
	}
	return err.Error()[strings.LastIndex(err.Error(), ": ")+2:], nil
}

// hogLinks starts calls on many links, and never takes a reply. The links then vanish without a word.
func (t *target) hogLinks(ctx context.Context, network func() transport.Network, req *protocol.Request, calls int) (string, error) {
	var endpoints []*transport.Endpoint
	over := make(stuckReply)
	defer func() {
		close(over)
		for _, endpoint := range endpoints {
			endpoint.Kill()
		}
	}()
	var links []*transport.Link
	for i := range t.Hogs {
		endpoint, err := transport.Open(transport.Config{Network: network()})
		if err != nil {
			return "", err
		}
		endpoints, links = append(endpoints, endpoint), append(links, endpoint.Link(wire.Peer{Addr: t.Node.String()}))
		if err := links[i].Call(ctx, &protocol.Greet{}, nil); err != nil {
			return "", fmt.Errorf("link %d: %w", i, err)
		}
	}
	for _, link := range links {
		for range calls {
			if _, err := link.Start(ctx, req, over); err != nil {
				return "", err
			}
		}
	}
	time.Sleep(t.Hold)
	return t.endured(), nil
}

// A stuckReply holds up its link's reader until it is closed.
type stuckReply chan struct{}

func (s stuckReply) Code(*wire.Codec) { <-s }

// A failingNetwork is UDP that loses all that is sent after so many bytes. It is for literal
// loopback addresses, which need none of the other methods.
type failingNetwork struct {
	transport.Network
	bytes int64
}

func (n *failingNetwork) Listen(addr string) (net.PacketConn, error) {
	conn, err := net.ListenPacket("udp", addr)
	if err != nil {
		return nil, err
	}
	return &failingConn{PacketConn: conn, limit: n.bytes}, nil
}

func (*failingNetwork) Source(to netip.AddrPort) (netip.Addr, error) { return to.Addr(), nil }

type failingConn struct {
	net.PacketConn
	limit int64
	sent  atomic.Int64
}

func (c *failingConn) WriteTo(packet []byte, to net.Addr) (int, error) {
	if c.sent.Add(int64(len(packet))) > c.limit {
		return len(packet), nil
	}
	return c.PacketConn.WriteTo(packet, to)
}
