package main

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
)

const (
	smallValue     = "still here"
	bystanderPause = 5 * time.Millisecond
)

// A tally is how the ordinary callers fared.
type tally struct {
	calls   int
	errs    []error
	longest time.Duration
}

// startBystanders starts an ordinary caller on each port that serves keys. Each makes one call at
// least. Those at the doors connect anew for each call.
func (t *target) startBystanders(ctx context.Context, client *dht.Client) (stop func() tally) {
	door := func(addr netip.AddrPort, want, request string) func() error {
		return func() error {
			_, err := once(addr, want, []byte(request))
			return err
		}
	}
	var mu sync.Mutex
	var total tally
	var callers sync.WaitGroup
	running, cancel := context.WithCancel(ctx)
	for _, call := range []func() error{
		func() error {
			_, err := client.Put(ctx, t.small, []byte(smallValue))
			return err
		},
		door(t.Redis, fmt.Sprint("$", len(smallValue)), "GET "+t.small+"\r\n"),
		door(t.HTTP, "HTTP/1.1 200", requestHead("GET", t.small)+"\r\n"),
	} {
		callers.Go(func() {
			for first := true; first || running.Err() == nil; first = false {
				began := time.Now()
				err := call()
				mu.Lock()
				total.calls, total.longest = total.calls+1, max(total.longest, time.Since(began))
				if err != nil {
					total.errs = append(total.errs, fmt.Errorf("another caller: %w", err))
				}
				mu.Unlock()
				time.Sleep(bystanderPause)
			}
		})
	}
	return func() tally {
		cancel()
		callers.Wait()
		return total
	}
}
