// Package upstream has the pools with which the proxy talks to backends. They are apart so that
// the bare proxy that it is measured against can have the same.
package upstream

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

// Limits on connections to backends.
const (
	connectTimeout = 2 * time.Second // and as long again for TLS
	answerTimeout  = 5 * time.Minute // until the response's header; long polls must fit

	idleTimeout     = time.Minute
	idlePerBackend  = 1024
	idleInAll       = 4096
	maxHeaderBytes  = 1 << 20
	continueTimeout = time.Second
	bufferSize      = 32 << 10
)

// A Dialer makes connections, as net.Dialer's DialContext does.
type Dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

// Transport returns a pool of HTTP/1.1 connections. It takes no proxy from the environment, and
// leaves bodies as they are. Either argument may be nil.
func Transport(dial Dialer, secure *tls.Config) *http.Transport {
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	protocols := &http.Protocols{}
	protocols.SetHTTP1(true)
	return &http.Transport{
		DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, connectTimeout)
			defer cancel()
			return dial(ctx, network, addr)
		},
		Protocols:              protocols,
		TLSClientConfig:        secure.Clone(),
		TLSHandshakeTimeout:    connectTimeout,
		DisableCompression:     true,
		MaxIdleConns:           idleInAll,
		MaxIdleConnsPerHost:    idlePerBackend,
		IdleConnTimeout:        idleTimeout,
		ResponseHeaderTimeout:  answerTimeout,
		ExpectContinueTimeout:  continueTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

// Buffers is an httputil.BufferPool. The zero value is ready for use.
type Buffers struct{ pool sync.Pool }

// Get returns a buffer.
func (b *Buffers) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

// Put takes back a buffer from Get.
func (b *Buffers) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }
