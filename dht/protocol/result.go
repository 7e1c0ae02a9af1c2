package protocol

import (
	"errors"
	"strings"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// ResultOf returns the Result of a call that ended with err, which may be nil.
func ResultOf(err error) *Result {
	if err == nil {
		return &Result{}
	}
	return &Result{Problem: Clip(err.Error())}
}

// Err returns the result's problem as an error, or nil.
func (r *Result) Err() error {
	if r.Problem == "" {
		return nil
	}
	return errors.New(r.Problem)
}

// Clip cuts a text for people to the length that a message may carry, between characters.
func Clip(text string) string { return strings.ToValidUTF8(text[:min(len(text), wire.MaxText)], "") }
