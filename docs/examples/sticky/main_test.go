package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"testing"
	"time"

	"github.com/ringlet-dht/ringlet/node"
)

// start runs the example until the test ends.
func start(t *testing.T, name, seed string) (n *node.Node) {
	ctx, stop := context.WithCancel(context.Background())
	ready, ended := make(chan *node.Node), make(chan error, 1)
	go func() {
		ended <- run(ctx, options{name, "127.0.0.1:0", "127.0.0.1:0", seed}, func(n *node.Node) { ready <- n })
	}()
	t.Cleanup(stop)
	select {
	case n = <-ready:
	case err := <-ended:
		t.Fatal(err)
	}
	t.Cleanup(func() { n.Kill(); stop(); <-ended })
	return n
}

func TestUsersKeepTheirServerThroughEitherProxy(t *testing.T) {
	a := start(t, "a", "")
	b := start(t, "b", a.Addr())
	// Until both proxies know both servers, they may disagree.
	for end := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		err := browse(a.Doors().Proxy, b.Doors().Proxy)
		if err == nil {
			break
		} else if time.Now().After(end) {
			t.Fatal(err)
		}
	}
}

// browse has new users visit the proxies in turn.
func browse(proxies ...string) error {
	servers := map[string]bool{}
	for range 30 {
		jar, _ := cookiejar.New(nil)
		browser := &http.Client{Jar: jar}
		for visit := 1; visit <= 4; visit++ {
			response, err := browser.Get("http://" + proxies[visit%len(proxies)])
			if err != nil {
				return err
			}
			page, _ := io.ReadAll(response.Body)
			_ = response.Body.Close()
			var server string
			if _, err := fmt.Sscanf(string(page), fmt.Sprint("visit ", visit, " at %s"), &server); err != nil {
				return fmt.Errorf("visit %d got %q", visit, page)
			}
			servers[server] = true
		}
	}
	if len(servers) != 2 {
		return fmt.Errorf("users met only %v", servers)
	}
	return nil
}
