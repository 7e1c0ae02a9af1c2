package history

import (
	"fmt"
	"math"
	"time"
)

// A Value stands for the bytes of one put, or is a counter's sum.
type Value uint64

// Garbage is what to record for a get that returned bytes which no put wrote.
const Garbage Value = math.MaxUint64

// A Kind is what a call asks for.
type Kind uint8

// The kinds of call: three on a register, two on a counter and two on a lock.
const (
	Get Kind = iota
	Put
	Delete
	// Incr adds one to a counter, and returns the sum.
	Incr
	// Count reads a counter. One without a value is NotFound.
	Count
	// Lock takes a lock, and returns its fencing token as the Version.
	Lock
	// Hold is an instant at which the context of the lock with this Version had not ended.
	Hold
	// lapse is no call, but the instant from which a put's value may expire.
	lapse
)

// A Condition is what must hold for a write to happen.
type Condition uint8

// The conditions. Only a Put takes IfAbsent.
const (
	Always Condition = iota
	IfAbsent
	IfVersion
	IfPresent
	IfValue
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
	// Expect is the version that IfVersion asks for, or the Value that IfValue does.
	Expect uint64
	// Lifetime, unless zero, lets a put's value vanish at any time from so long after Call.
	Lifetime time.Duration
	// Value is what a put wrote, what a get found, or a counter's sum.
	Value Value
	// Version is what a successful put or get returned, or zero if the store has no versions.
	Version uint64
	// Call and Return are readings of [Recorder.Now] from before and after the call.
	Call, Return time.Duration
}

// expiryMargin is how much sooner than its lifetime says a value may expire, since stores keep
// expiry times in whole milliseconds.
const expiryMargin = 2 * time.Millisecond

// expires returns the earliest time at which a put's value may expire, or zero for never.
func (op *Op) expires() time.Duration {
	if op.Lifetime == 0 {
		return 0
	}
	return op.Call + max(op.Lifetime-expiryMargin, 1)
}

// String describes the call and its result, such as "put #7 if v3: ok v4".
func (op Op) String() string {
	switch op.Kind {
	case Hold:
		return fmt.Sprintf("token %d is still held", op.Version)
	case lapse:
		return fmt.Sprintf("#%d may expire from now on", op.Value)
	}
	return op.request() + ": " + op.result()
}

func (op Op) request() string {
	call := [...]string{Get: "get", Put: "put " + describe(op.Value, 0), Delete: "delete", Incr: "incr", Count: "count", Lock: "lock"}[op.Kind]
	if op.Lifetime != 0 {
		call += fmt.Sprintf(" for %v", op.Lifetime)
	}
	switch op.Condition {
	case IfAbsent:
		call += " if absent"
	case IfPresent:
		call += " if present"
	case IfVersion:
		call += fmt.Sprintf(" if v%d", op.Expect)
	case IfValue:
		call += fmt.Sprintf(" if #%d", op.Expect)
	}
	return call
}

func (op Op) result() string {
	switch {
	case op.Outcome != OK:
		return [...]string{NotFound: "not found", Conflict: "conflict", Dropped: "no effect", Unknown: "unknown"}[op.Outcome]
	case op.Kind == Get, op.Value == Garbage:
		return describe(op.Value, op.Version)
	case op.Kind == Incr, op.Kind == Count:
		return fmt.Sprint(op.Value)
	case op.Kind == Lock:
		return fmt.Sprintf("token %d", op.Version)
	case op.Version != 0:
		return fmt.Sprintf("ok v%d", op.Version)
	}
	return "ok"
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
