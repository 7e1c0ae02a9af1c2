package httpapi

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
)

// A survey is kept for a second, or on a large ring for this long for each node.
const keepPerNode = 20 * time.Millisecond

// A survey is one look at every node, in the two forms in which it is sent.
type survey struct {
	ring, picture func() ([]byte, error)
	staleAt       time.Time
}

// A ringAnswer is what `dhtnode ring --json` prints, and how the ring keeps its copies.
type ringAnswer struct {
	dht.Ring
	Replicas int  `json:"replicas"`
	Durable  bool `json:"durable"` // this node's copies are on disk
}

// surveys lets any number of callers share one survey.
type surveys struct {
	turn chan struct{} // a lock that a caller can give up on
	last survey
}

// recentSurvey returns the last survey, after making a new one if that is stale.
func (s *Server) recentSurvey(c call) (survey, error) {
	select {
	case s.surveys.turn <- struct{}{}:
		defer func() { <-s.surveys.turn }()
	case <-c.ctx.Done():
		return survey{}, fmt.Errorf("%w: %w", dht.ErrUnavailable, c.ctx.Err())
	}
	if !time.Now().Before(s.surveys.last.staleAt) {
		s.metrics.surveys.Inc()
		s.surveys.last = takeSurvey(s.serving, c.client) // not this caller's to cancel: others wait for it
	}
	return s.surveys.last, nil
}

// takeSurvey keeps a failure like any other result, so that a ring in trouble is not asked more often.
func takeSurvey(ctx context.Context, client *dht.Client) survey {
	var ring dht.Ring
	self, err := client.Status(ctx)
	if err == nil {
		ring, err = client.Ring(ctx)
	}
	s := survey{staleAt: time.Now().Add(max(time.Second, time.Duration(len(ring.Nodes))*keepPerNode))}
	if err != nil {
		s.ring = func() ([]byte, error) { return nil, err }
		s.picture = s.ring
		return s
	}
	s.ring = sync.OnceValues(func() ([]byte, error) { return encodeJSON(ringAnswer{ring, client.Replicas(), client.Durable()}) })
	s.picture = sync.OnceValues(func() ([]byte, error) { return encodeJSON(draw(ring, self.ID, self.Replicas)) })
	return s
}

func (s *Server) ring(c call) error {
	return s.sendSurvey(c, func(survey survey) ([]byte, error) { return survey.ring() })
}

func (s *Server) picture(c call) error {
	return s.sendSurvey(c, func(survey survey) ([]byte, error) { return survey.picture() })
}

func (s *Server) sendSurvey(c call, form func(survey) ([]byte, error)) error {
	survey, err := s.recentSurvey(c)
	if err != nil {
		return err
	}
	body, err := form(survey)
	if err != nil {
		return err
	}
	return send(c.w, jsonType, body)
}

// lookup takes its key from the path or, since browsers rewrite a path that ends in "..", from ?key=.
func (s *Server) lookup(c call) error {
	query, err := parameters(c.r, "key")
	if err != nil {
		return err
	}
	if query.Has("key") && c.key != "" {
		return fmt.Errorf("%w: the key goes in the path or in ?key=, not in both", dht.ErrInvalid)
	}
	if !s.lookups.take(1) {
		return s.busy(limitLookups, s.limits.lookups)
	}
	defer s.lookups.give(1)
	location, err := c.client.Lookup(c.ctx, c.key+query.Get("key"))
	if err != nil {
		return err
	}
	body, err := encodeJSON(location)
	if err != nil {
		return err
	}
	return send(c.w, jsonType, body)
}
