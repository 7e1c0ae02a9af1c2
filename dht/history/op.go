package history

import (
	"fmt"
	"math"
	"time"
)

// A Value stands for the bytes of one put.
type Value uint64

// Garbage is what to record for a get that returned bytes which no put wrote.
const Garbage Value = math.MaxUint64

// A Kind is what a call asks for.
type Kind uint8

// The kinds of call.
const (
	Get Kind = iota
	Put
	Delete
)

// A Condition is what must hold for a write to happen.
type Condition uint8

// The conditions. Only a Put takes IfAbsent.
const (
	Always Condition = iota
	IfAbsent
	IfVersion
)

// An Outcome is how a call ended.
type Outcome uint8

// The outcomes.
const (
	// OK means that a get found a value, or that a write happened.
	OK Outcome = iota
	// NotFound means that a get or a delete found no value.
	NotFound
	// Conflict means that a write's condition did not hold.
	Conflict
	// Dropped means that the call failed and certainly had no effect.
	Dropped
	// Unknown means that a write may take effect at any time after its call, or never.
	Unknown
)

// An Op is one call and its result.
type Op struct {
	Key string
	// Caller numbers, from zero, the row of the picture that the call is drawn in.
	Caller    int
	Kind      Kind
	Condition Condition
	Outcome   Outcome
	// Expect is the version that IfVersion asks for.
	Expect uint64
	// Value is what a put wrote or a get found.
	Value Value
	// Version is what a successful put or get returned, or zero if the store has no versions.
	Version uint64
	// Call and Return are readings of [Recorder.Now] from before and after the call.
	Call, Return time.Duration
}

// String describes the call and its result, such as "put #7 if v3: ok v4".
func (op Op) String() string {
	call := "get"
	switch op.Kind {
	case Put:
		call = "put " + describe(op.Value, 0)
	case Delete:
		call = "delete"
	}
	switch op.Condition {
	case IfAbsent:
		call += " if absent"
	case IfVersion:
		call += fmt.Sprintf(" if v%d", op.Expect)
	}
	switch {
	case op.Outcome == NotFound:
		return call + ": not found"
	case op.Outcome == Conflict:
		return call + ": conflict"
	case op.Outcome == Dropped:
		return call + ": no effect"
	case op.Outcome == Unknown:
		return call + ": unknown"
	case op.Kind == Get:
		return call + ": " + describe(op.Value, op.Version)
	case op.Version != 0:
		return fmt.Sprintf("%s: ok v%d", call, op.Version)
	}
	return call + ": ok"
}

func describe(value Value, version uint64) string {
	switch {
	case value == Garbage:
		return "garbage"
	case version == 0:
		return fmt.Sprintf("#%d", value)
	}
	return fmt.Sprintf("#%d v%d", value, version)
}
