package dht

import "errors"

// Every error of a Client wraps one of these. Match them with errors.Is. Only ErrUnknownOutcome
// can leave a key changed.
var (
	// ErrNotFound means that the key has no value.
	ErrNotFound = errors.New("key not found")
	// ErrConflict means that a write's condition did not hold, or that a Recovery is out of date.
	ErrConflict = errors.New("condition not met")
	// ErrLongValue means that the key's value is longer than the option IfAtMost allowed.
	ErrLongValue = errors.New("the value is longer than was asked for")
	// ErrTooLarge means that a key or value is past its limit.
	ErrTooLarge = errors.New("too large")
	// ErrFull means that a node which holds the key is at its memory limit. Reads and deletes
	// still work, and so do writes that make a value no longer.
	ErrFull = errors.New("ring is full")
	// ErrNotNumber means that an increment found a value, or was given one, that is not a number.
	ErrNotNumber = errors.New("the value is not a number")
	// ErrOverflow means that the sum of an increment is out of range.
	ErrOverflow = errors.New("the sum is out of range")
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
