package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ringlet-dht/ringlet/dht"
)

// A call is a request that has passed the guards, on a node that has joined.
type call struct {
	ctx    context.Context // for work that ends by itself; a watch ends with r's
	w      http.ResponseWriter
	r      *http.Request
	client *dht.Client
	key    string // the rest of the path
}

// An endpoint answers a call, or returns an error before it has written anything.
type endpoint func(*Server, call) error

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	if err := s.route(w, r); err != nil {
		fail(w, err)
	}
}

// route is no http.ServeMux, since that cleans paths, and "a//b" and ".." are keys like any other.
func (s *Server) route(w http.ResponseWriter, r *http.Request) error {
	path, spare := r.URL.Path, connOf(r).spare
	if spare {
		w.Header().Set("Connection", "close")
	}
	if err := checkSite(r); err != nil {
		return err
	}
	if path == "/healthz" || path == "/readyz" {
		return s.probe(w, r)
	}
	if spare {
		return s.busy(limitConnections, s.limits.connections)
	}
	if err := s.admit(r); err != nil {
		return err
	}
	if key, ok := strings.CutPrefix(path, "/v1/keys/"); ok {
		switch r.Method {
		case http.MethodGet, http.MethodHead:
			return s.call((*Server).get, w, r, key)
		case http.MethodPut:
			return s.call((*Server).put, w, r, key)
		case http.MethodPost:
			return s.call((*Server).incr, w, r, key)
		case http.MethodDelete:
			return s.call((*Server).delete, w, r, key)
		}
		return wrongMethod(w, "GET, HEAD, PUT, POST, DELETE")
	}
	if err := onlyRead(w, r); err != nil {
		return err
	}
	if key, ok := strings.CutPrefix(path, "/v1/watch/"); ok {
		return s.call((*Server).watch, w, r, key)
	}
	if key, ok := strings.CutPrefix(path, "/v1/lookup/"); ok {
		return s.call((*Server).lookup, w, r, key)
	}
	if name, ok := strings.CutPrefix(path, "/debug/pprof"); ok && s.cfg.Pprof {
		return s.profile(w, r, strings.TrimPrefix(name, "/"))
	}
	switch path {
	case "/v1/keys":
		return s.call((*Server).list, w, r, "")
	case "/v1/ring":
		return s.call((*Server).ring, w, r, "")
	case "/page/picture":
		return s.call((*Server).picture, w, r, "")
	case "/metrics":
		s.metrics.handler.ServeHTTP(w, r)
		return nil
	}
	return servePage(w, path)
}

func (s *Server) call(answer endpoint, w http.ResponseWriter, r *http.Request, key string) error {
	client := s.client.Load()
	if client == nil {
		return fmt.Errorf("%w: %w", dht.ErrUnavailable, errNotJoined)
	}
	return answer(s, call{connOf(r).life, w, r, client, key})
}

// probe answers anyone, under any host name, but says why a node is not ready only to those who
// may use it: the reason can name other nodes.
func (s *Server) probe(w http.ResponseWriter, r *http.Request) error {
	if r.Method != http.MethodOptions { // which HAProxy's checks use by default
		if err := onlyRead(w, r); err != nil {
			return err
		}
	}
	if r.URL.Path == "/readyz" {
		if err := s.ready(); err != nil && s.admit(r) == nil {
			return refuse(http.StatusServiceUnavailable, err.Error())
		} else if err != nil {
			return refuse(http.StatusServiceUnavailable, "not ready")
		}
	}
	return send(w, textType, []byte("ok\n"))
}

func onlyRead(w http.ResponseWriter, r *http.Request) error {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return nil
	}
	return wrongMethod(w, "GET, HEAD")
}

func wrongMethod(w http.ResponseWriter, allowed string) error {
	w.Header().Set("Allow", allowed)
	return refuse(http.StatusMethodNotAllowed, "this path takes only "+allowed)
}

// parameters returns the query, which may have each of the known names once. Another name is
// refused, since it is a misspelling or the rest of a key with a bare "?" in it.
func parameters(r *http.Request, known ...string) (url.Values, error) {
	if r.URL.RawQuery == "" {
		return nil, nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("%w: the query cannot be read: %w", dht.ErrInvalid, err)
	}
	for name, values := range query {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%w: this request takes no parameter %.40q (in a key, write ? as %%3F)", dht.ErrInvalid, name)
		}
		if len(values) > 1 {
			return nil, fmt.Errorf("%w: the parameter %s is given more than once", dht.ErrInvalid, name)
		}
	}
	return query, nil
}

// number returns a parameter that is a whole number within limits, or usual if it is empty or not given.
func number(query url.Values, name string, usual, least, most int) (int, error) {
	if query.Get(name) == "" {
		return usual, nil
	}
	n, err := strconv.Atoi(query.Get(name))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%w: %s must be a whole number from %d to %d, not %.40q", dht.ErrInvalid, name, least, most, query.Get(name))
	}
	return n, nil
}
