// Dhtnode runs a node of a Ringlet ring, and is the command-line client for one.
package main

import (
	"context"
	"errors"
	"os"
	"slices"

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
	Incr    incrCmd    `cmd:"" help:"Add to a counter, and print the sum."`
	Append  appendCmd  `cmd:"" help:"Add to the end of a value, and print its length."`
	Expire  expireCmd  `cmd:"" help:"Set or clear a value's lifetime."`
	Mget    mgetCmd    `cmd:"" help:"Print the values of several keys."`
	Mput    mputCmd    `cmd:"" help:"Store several values, and print their versions."`
	Scan    scanCmd    `cmd:"" help:"List the keys, or those with a prefix."`
	Watch   watchCmd   `cmd:"" help:"Print a key's value, and then each change."`
	Lock    lockCmd    `cmd:"" help:"Run a command while holding a lock."`
	Lookup  lookupCmd  `cmd:"" help:"Walk the ring to a key, and show its holders."`
	Ring    ringCmd    `cmd:"" help:"List the nodes and their shares."`
	Status  statusCmd  `cmd:"" help:"Show one node's lease, pointers, arcs and moves."`
	Plan    planCmd    `cmd:"" help:"Show the balance of a ring, and the keys that a change moves."`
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
	command, err := parse(&grammar, args)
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

// parse takes a negative number after incr's key for its N, where kong would see a flag.
func parse(grammar *cli, args []string) (*kong.Context, error) {
	command, err := newParser(grammar).Parse(args)
	failure, failed := errors.AsType[*kong.ParseError](err)
	if !failed || failure.Context == nil || failure.Context.Command() != "incr <key>" || slices.Contains(args, "--") {
		return command, err
	}
	i := slices.IndexFunc(args, func(arg string) bool { return len(arg) > 1 && arg[0] == '-' && '0' <= arg[1] && arg[1] <= '9' })
	if i < 0 {
		return nil, err
	}
	*grammar = cli{}
	return newParser(grammar).Parse(slices.Concat(args[:i], args[i+1:], []string{"--", args[i]}))
}

func newParser(grammar *cli) *kong.Kong {
	return kong.Must(grammar, kong.Name("dhtnode"), kong.Description(description),
		kong.Help(printHelp), kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 100}),
		kong.Resolvers(kong.ResolverFunc(fromEnvironment)), verbatimStrings(), defaults())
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
