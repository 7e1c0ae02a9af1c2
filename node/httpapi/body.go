package httpapi

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/internal/fair"
)

var errValueTooLarge = fmt.Errorf("%w: the limit for a value is 16 MiB", dht.ErrTooLarge)

// hold counts n more bytes of a value that is on its way in or out.
func (s *Server) hold(memory *share, n int) error {
	if !memory.grow(n) {
		return s.busy(limitBodies, s.limits.bodyBytes)
	}
	return nil
}

// readBody returns a value, in memory that grows with the bytes received rather than with the
// length that the request claims.
func (s *Server) readBody(c call, memory *share) ([]byte, error) {
	most := int(c.r.ContentLength)
	if c.r.ContentLength > dht.MaxValueSize {
		return nil, errValueTooLarge
	} else if most < 0 {
		most = dht.MaxValueSize + 1 // a chunked body shows that it is too large only by being so
	}
	var body []byte
	for deadlineAt := 0; len(body) < most; {
		if len(body) == cap(body) {
			size := min(max(2*len(body), smallSize), most)
			if err := s.hold(memory, size-len(body)); err != nil {
				return nil, err
			}
			body = fair.Grow(body, size)
		}
		if len(body)-deadlineAt >= stride {
			deadlineAt = len(body)
			// If this fails the connection is closed, and so the read fails too.
			_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(strideTimeout))
		}
		n, err := fair.Read(c.r.Body, body[len(body):cap(body)])
		body = body[:len(body)+n]
		if err == io.EOF {
			break
		} else if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, refuse(http.StatusRequestTimeout, "the body came too slowly: each 64 KiB has 30 s")
		} else if err != nil {
			return nil, fmt.Errorf("%w: the body cannot be read: %w", dht.ErrInvalid, err)
		}
	}
	if len(body) > dht.MaxValueSize {
		return nil, errValueTooLarge
	}
	return body, nil
}
