// Dhtnode runs a node of a Ringlet ring, and is the command-line client for one.
package main

import (
	"context"
	"errors"
	"os"

	"github.com/ringlet-dht/ringlet/dht"
)

const (
	exitDone        = 0
	exitNotMet      = 1
	exitWrongUse    = 2
	exitUnavailable = 3
	exitUnknown     = 4
)

// A loggedError is already in the log, which a line in another format would spoil.
type loggedError struct{ error }

func (e loggedError) Unwrap() error { return e.error }

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	command, via, err := parse(args)
	if err != nil {
		note(err.Error() + " (see dhtnode --help)")
		return exitWrongUse
	}
	command.BindTo(context.Background(), (*context.Context)(nil))
	err = command.Run(via)
	if err != nil && !errors.As(err, new(loggedError)) {
		note(err.Error())
	}
	return exitStatus(err)
}

// exitStatus counts all other errors as refused input: a full ring too, and a value that is too
// large or no number.
func exitStatus(err error) int {
	if status, ok := errors.AsType[commandStatus](err); ok {
		return int(status)
	}
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, dht.ErrUnknownOutcome):
		return exitUnknown
	case errors.Is(err, dht.ErrNotFound), errors.Is(err, dht.ErrConflict):
		return exitNotMet
	case errors.Is(err, dht.ErrUnavailable), errors.Is(err, errNoHandover):
		return exitUnavailable
	}
	return exitWrongUse
}
