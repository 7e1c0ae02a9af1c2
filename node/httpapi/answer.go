package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/ringlet-dht/ringlet/dht"
)

const (
	textType  = "text/plain; charset=utf-8"
	jsonType  = "application/json"
	bytesType = "application/octet-stream"
)

// The limits, as errors and metrics name them.
const (
	limitConnections = "connections"
	limitHeads       = "header bytes"
	limitBodies      = "body bytes"
	limitWatches     = "watches"
	limitListings    = "listings"
	limitLookups     = "lookups"
)

// A refusal is an error of the door's own, with its status.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

func refuse(status int, text string) error { return &refusal{status, text} }

// busy counts and returns a refusal for a limit that all callers share.
func (s *Server) busy(name string, limit int64) error {
	s.metrics.refusals.WithLabelValues(name).Inc()
	return fmt.Errorf("%w: the node is at its limit of %d %s at once; try again", dht.ErrUnavailable, limit, name)
}

// statusOf returns the status that stands for an error.
func statusOf(err error) int {
	if own, ok := errors.AsType[*refusal](err); ok {
		return own.status
	}
	switch {
	case errors.Is(err, dht.ErrUnknownOutcome): // first: whatever its cause, the key may have changed
		return http.StatusGatewayTimeout
	case errors.Is(err, dht.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, dht.ErrConflict):
		return http.StatusPreconditionFailed
	case errors.Is(err, dht.ErrNotNumber), errors.Is(err, dht.ErrOverflow):
		return http.StatusConflict
	case errors.Is(err, dht.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, dht.ErrFull):
		return http.StatusInsufficientStorage
	case errors.Is(err, dht.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, dht.ErrUnavailable), errors.Is(err, dht.ErrClosed):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// fail answers with an error, as a line of text.
func fail(w http.ResponseWriter, err error) {
	status := statusOf(err)
	switch status {
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header()["Www-Authenticate"] = []string{`Basic realm="Ringlet"`, `Bearer realm="Ringlet"`}
	}
	http.Error(w, err.Error(), status)
}

// send answers with a body. It returns nil, for its caller to return: a client that does not take
// its answer cannot be told so.
func send(w http.ResponseWriter, contentType string, body []byte) error {
	describe(w.Header(), contentType, int64(len(body)))
	_, _ = w.Write(body)
	return nil
}

func describe(h http.Header, contentType string, length int64) {
	values := []string{contentType, strconv.FormatInt(length, 10)}
	h["Content-Type"], h["Content-Length"] = values[0:1:1], values[1:2:2]
}

func encodeJSON[T any](value T) ([]byte, error) {
	body, err := json.Marshal(value)
	return append(body, '\n'), err
}
