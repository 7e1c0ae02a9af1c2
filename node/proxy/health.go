package proxy

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	checkInterval = time.Second
	checkTimeout  = 2 * time.Second
	// checksToTurn is how many checks in a row change a backend's health, so that one slow answer
	// moves no users.
	checksToTurn = 2
	maxCheckBody = 64 << 10 // read so that the connection can be used again
)

// watch checks a backend until ctx ends. The first check decides alone, and then checked is called.
func (bs *backends) watch(ctx context.Context, b *backend, checked func()) {
	log := bs.log.With().Stringer("backend", &b.url).Logger()
	turn := func(err error) {
		if ctx.Err() != nil {
			return
		}
		bs.setHealthy(b, err == nil)
		if err == nil {
			log.Info().Msg("a backend is healthy and takes its keys")
		} else {
			log.Warn().Err(err).Msg("a backend fails its health check; its keys go to the next on the ring")
		}
	}
	state := bs.probe(ctx, &b.url)
	turn(state)
	checked()
	for ticks, against := time.Tick(checkInterval), 0; ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		if err := bs.probe(ctx, &b.url); (err == nil) == (state == nil) {
			against = 0
		} else if against++; against == checksToTurn {
			state, against = err, 0
			turn(state)
		}
	}
}

// probe makes one health check. It follows no redirect.
func (p *Server) probe(ctx context.Context, backend *url.URL) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	path := cmp.Or(p.cfg.Health, "/")
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, backend.String()+path, nil)
	if err != nil {
		return err
	}
	r.Header.Set("User-Agent", "ringlet-health-check")
	r.Header.Set(loopHeader, p.name)
	response, err := p.transport.RoundTrip(r)
	if err != nil {
		return fmt.Errorf("GET %s: %w", path, err)
	}
	defer func() { _ = response.Body.Close() }()
	status := response.StatusCode
	if status < http.StatusOK || status >= http.StatusInternalServerError || p.cfg.Health != "" && status >= http.StatusBadRequest {
		return fmt.Errorf("GET %s: status %d", path, status)
	}
	_, _ = io.CopyN(io.Discard, response.Body, maxCheckBody) // the status alone decides
	return nil
}
