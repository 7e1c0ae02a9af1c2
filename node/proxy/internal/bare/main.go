// Command bare is the yardstick of scripts/compare-proxy: an httputil.ReverseProxy with the
// proxy's pools of connections and buffers and nothing else, which takes its backends in turn.
//
//	bare LISTEN BACKEND...     each as host:port
package main

import (
	"log"
	"net/http"
	"net/http/httputil"
	"os"
	"sync/atomic"

	"github.com/ringlet-dht/ringlet/node/proxy/internal/upstream"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: bare LISTEN BACKEND...")
	}
	backends := os.Args[2:]
	var turn atomic.Uint64
	log.Fatal(http.ListenAndServe(os.Args[1], &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", backends[turn.Add(1)%uint64(len(backends))]
			r.SetXForwarded()
		},
		Transport:  upstream.Transport(nil, nil),
		BufferPool: &upstream.Buffers{},
	}))
}
