package httpapi

import (
	"fmt"
	"io"
	"net/http"
	"runtime/pprof"
	"runtime/trace"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
)

const maxProfileSeconds = 300

// profile serves what `go tool pprof` and `go tool trace` read. Importing net/http/pprof instead
// would also put the profiles on http.DefaultServeMux, unguarded, in every program that embeds a node.
func (s *Server) profile(w http.ResponseWriter, r *http.Request, name string) error {
	switch name {
	case "":
		index := []byte("profile?seconds=30\ntrace?seconds=1\n")
		for _, profile := range pprof.Profiles() {
			index = fmt.Appendln(index, profile.Name())
		}
		return send(w, textType, index)
	case "profile":
		return s.record(w, r, 30, pprof.StartCPUProfile, pprof.StopCPUProfile)
	case "trace":
		return s.record(w, r, 1, trace.Start, trace.Stop)
	}
	profile := pprof.Lookup(name)
	if profile == nil {
		return refuse(http.StatusNotFound, "no such profile: /debug/pprof/ lists them")
	}
	query, err := parameters(r, "debug")
	if err != nil {
		return err
	}
	debug, err := number(query, "debug", 0, 0, 2)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", bytesType)
	if debug > 0 {
		w.Header().Set("Content-Type", textType)
	}
	_ = profile.WriteTo(w, debug) // only the connection can fail
	return nil
}

// record runs one of the runtime's recorders for as long as the request says.
func (s *Server) record(w http.ResponseWriter, r *http.Request, usual int, start func(io.Writer) error, stop func()) error {
	query, err := parameters(r, "seconds")
	if err != nil {
		return err
	}
	seconds, err := number(query, "seconds", usual, 1, maxProfileSeconds)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", bytesType)
	if err := start(w); err != nil {
		return fmt.Errorf("%w: %w", dht.ErrUnavailable, err)
	}
	defer stop()
	select {
	case <-time.After(time.Duration(seconds) * time.Second):
	case <-r.Context().Done():
	case <-s.serving.Done():
	}
	return nil
}
