// Dhtnode runs a node of a Ringlet ring, and is the command-line client for one.
package main

import (
	"context"
	"errors"
	"os"

	"github.com/alecthomas/kong"

	"github.com/ringlet-dht/ringlet/dht"
)

const (
	exitDone        = 0
	exitNotMet      = 1
	exitWrongUse    = 2
	exitUnavailable = 3
	exitUnknown     = 4
)

// cli is the grammar of the command line.
type cli struct {
	Access access `embed:""`

	Node    runCmd     `cmd:"" name:"run" default:"withargs" hidden:"" help:"Run a node."`
	Put     putCmd     `cmd:"" help:"Store a value, and print its version."`
	Get     getCmd     `cmd:"" help:"Print a key's value."`
	Del     delCmd     `cmd:"" help:"Delete a key."`
	Lookup  lookupCmd  `cmd:"" help:"Walk the ring to a key, and show its holders."`
	Ring    ringCmd    `cmd:"" help:"List the nodes and their shares."`
	Status  statusCmd  `cmd:"" help:"Show one node's lease, pointers, arcs and moves."`
	Wait    waitCmd    `cmd:"" help:"Wait until the ring is settled."`
	Leave   leaveCmd   `cmd:"" help:"Make a node hand its keys over and stop for good."`
	Recover recoverCmd `cmd:"" help:"List the arcs that cannot come back by themselves; restart them."`
	Dump    dumpCmd    `cmd:"" help:"Print every key and value, as JSON Lines."`
	Restore restoreCmd `cmd:"" help:"Store the keys and values of a dump."`
	Secret  secretCmd  `cmd:"" help:"Print a new secret for a ring."`
	Version versionCmd `cmd:"" help:"Print the version."`
}

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	var grammar cli
	command, err := newParser(&grammar).Parse(args)
	if err != nil {
		note(err.Error() + " (see dhtnode --help)")
		return exitWrongUse
	}
	command.BindTo(context.Background(), (*context.Context)(nil))
	err = command.Run(&grammar.Access)
	if err != nil && !errors.As(err, new(loggedError)) {
		note(err.Error())
	}
	return exitStatus(err)
}

func newParser(grammar *cli) *kong.Kong {
	return kong.Must(grammar, kong.Name("dhtnode"), kong.Description(description),
		kong.Help(printHelp), kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 100}),
		kong.Resolvers(kong.ResolverFunc(fromEnvironment)), verbatimStrings(), defaults())
}

func exitStatus(err error) int {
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
