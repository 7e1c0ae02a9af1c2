package dht

import "errors"

// Every error of a Client wraps one of these. Match them with errors.Is. Only ErrUnknownOutcome
// can leave a key changed.
var (
	// ErrNotFound means that the key has no value.
	ErrNotFound = errors.New("key not found")
	// ErrConflict means that a write's condition did not hold, or that a Recovery is out of date.
	ErrConflict = errors.New("condition not met")
	// ErrTooLarge means that a key or value is past its limit.
	ErrTooLarge = errors.New("too large")
	// ErrFull is reserved for a ring that has no room for a write. Nodes have no memory limit,
	// so nothing returns it.
	ErrFull = errors.New("ring is full")
	// ErrInvalid means that the call cannot succeed as it was made, as with a wrong secret or
	// options that contradict each other.
	ErrInvalid = errors.New("refused")
	// ErrUnavailable means that no node could be sure of the answer in time. The call had no
	// effect and may be repeated.
	ErrUnavailable = errors.New("unavailable")
	// ErrUnknownOutcome means that a write may or may not have happened, or may happen yet.
	ErrUnknownOutcome = errors.New("outcome unknown")
	// ErrClosed means that the client, or the node that it belongs to, was closed.
	ErrClosed = errors.New("client is closed")
)
