package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
)

// keepAlive is under the idle timeouts of common proxies.
const keepAlive = 15 * time.Second

// An event is a state of a watched key, or why the watch ends.
type event struct {
	dht.Change
	err error
}

// watch answers with server-sent events. The first is awaited before the status is sent, so that a
// watch that cannot start fails as any other request does.
func (s *Server) watch(c call) error {
	if _, err := parameters(c.r); err != nil {
		return err
	}
	if !s.watches.take(1) {
		return s.busy(limitWatches, s.limits.watches)
	}
	defer s.watches.give(1)

	var follower sync.WaitGroup
	defer follower.Wait()
	ctx, stop := context.WithCancel(c.r.Context())
	defer stop()
	defer context.AfterFunc(s.serving, stop)()
	events, sent := make(chan event), make(chan struct{}, 1)
	follower.Go(func() { s.follow(ctx, c, events, sent) })

	e, ok := <-events
	if !ok {
		return fmt.Errorf("%w: %w", dht.ErrUnavailable, errStopping)
	} else if e.err != nil {
		return e.err
	}
	c.w.Header().Set("Content-Type", "text/event-stream")
	c.w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold events back
	if c.r.Method == http.MethodHead {
		return nil
	}
	writeEvent(c.w, e)
	sent <- struct{}{}

	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	for out := http.NewResponseController(c.w); out.Flush() == nil; {
		select {
		case e, ok := <-events:
			if !ok {
				return nil
			}
			if writeEvent(c.w, e); e.err != nil {
				return nil
			}
			sent <- struct{}{}
		case <-ticker.C:
			fmt.Fprint(c.w, ": keep-alive\n\n")
		}
	}
	return nil
}

// follow passes on a key's states. It asks for each when the last has been sent, so that a slow
// reader holds one value and then skips to the latest.
func (s *Server) follow(ctx context.Context, c call, events chan<- event, sent <-chan struct{}) {
	defer close(events)
	memory := share{of: &s.bodies}
	defer memory.release()
	for change, err := range c.client.Watch(ctx, c.key) {
		if err == nil {
			err = s.hold(&memory, len(change.Value))
		}
		select {
		case events <- event{change, err}:
		case <-ctx.Done():
			return
		}
		select {
		case <-sent:
		case <-ctx.Done():
			return
		}
		memory.release()
	}
}

// writeEvent writes the data as one line of JSON, so that no value can end an event or forge one.
func writeEvent(to http.ResponseWriter, e event) {
	w := newJSONWriter(to, 256) // longer pieces go straight through
	switch {
	case e.err != nil:
		w.raw(fmt.Sprintf("event: failure\ndata: {\"status\":%d,", statusOf(e.err)))
		w.bytes("error", []byte(e.err.Error()))
	case e.Present:
		w.raw(`data: {"present":true`)
		w.version(e.Item)
		w.raw(",")
		w.bytes("value", e.Value)
	default:
		w.raw(`data: {"present":false`)
	}
	w.raw("}\n\n")
	w.flush()
}
