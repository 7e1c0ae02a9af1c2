package protocol

import (
	"errors"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// ResultOf returns the Result of a call that ended with err, which may be nil.
func ResultOf(err error) *Result {
	if err == nil {
		return &Result{}
	}
	return &Result{Problem: wire.Clip(err.Error(), wire.MaxText)}
}

// Err returns the result's problem as an error, or nil.
func (r *Result) Err() error {
	if r.Problem == "" {
		return nil
	}
	return errors.New(r.Problem)
}
