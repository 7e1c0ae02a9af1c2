// Command sticky is a web server that keeps its sessions in its own memory. Each process embeds a
// node, offers itself as a backend and runs a proxy, so a user meets the same server through any
// of them.
//
//	go run ./docs/examples/sticky -name a -proxy 127.0.0.1:8080 -listen 127.0.0.1:7400
//	go run ./docs/examples/sticky -name b -proxy 127.0.0.1:8081 -listen 127.0.0.1:7401 -seed 127.0.0.1:7400
//	curl -b session=ada 127.0.0.1:8080    # visit 1 at a or b
//	curl -b session=ada 127.0.0.1:8081    # visit 2 at the same
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ringlet-dht/ringlet/node"
)

const (
	cookieName  = "session"
	maxCookie   = 64
	maxSessions = 100_000
)

type options struct{ name, proxy, listen, seed string }

func main() {
	var o options
	flag.StringVar(&o.name, "name", "a", "what this server calls itself")
	flag.StringVar(&o.proxy, "proxy", "127.0.0.1:8080", "where users' requests come in")
	flag.StringVar(&o.listen, "listen", node.DefaultListen, "the node's address")
	flag.StringVar(&o.seed, "seed", "", "another node's address, unless this is the first")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, o, func(n *node.Node) { log.Printf("serving http://%s", n.Doors().Proxy) }); err != nil {
		log.Fatal(err)
	}
}

// run serves until ctx ends.
func run(ctx context.Context, o options, ready func(*node.Node)) error {
	l, err := net.Listen("tcp", "127.0.0.1:0") // only the proxies need to know the port
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", &sessions{name: o.name, visits: map[string]int{}})
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	defer func() { _ = server.Close() }()

	n, err := node.Start(ctx, node.Config{
		Listen: o.listen, Seeds: strings.Fields(o.seed), Memory: true,
		Backend: "http://" + l.Addr().String(),
		Proxy:   o.proxy, ProxyCookie: cookieName, ProxyHealth: "/healthz",
	})
	if err != nil {
		return err
	}
	ready(n)
	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	return errors.Join(err, n.Close(context.WithoutCancel(ctx)))
}

// sessions counts each user's visits. Other servers know nothing of them.
type sessions struct {
	name   string
	lock   sync.Mutex
	visits map[string]int
}

func (s *sessions) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	cookie, err := r.Cookie(cookieName)
	if err != nil || cookie.Value == "" || len(cookie.Value) > maxCookie {
		// The new session may belong to another server, so it begins only with the next request.
		http.SetCookie(w, &http.Cookie{Name: cookieName, Value: rand.Text(), HttpOnly: true, SameSite: http.SameSiteLaxMode})
		http.Redirect(w, r, "/", http.StatusSeeOther)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintf(w, "visit %d at %s\n", s.visit(cookie.Value), s.name)
}

func (s *sessions) visit(id string) int {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.visits[id] == 0 && len(s.visits) == maxSessions {
		clear(s.visits) // a real server would let idle sessions expire
	}
	id = strings.Clone(id) // apart from the rest of its header
	s.visits[id]++
	return s.visits[id]
}
