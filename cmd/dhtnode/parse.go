package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/ringlet-dht/ringlet/cmd/internal/cmdline"
	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
)

// A command is a word of the command line. Its flags and arguments are the fields of grammar.
type command struct {
	name    string
	grammar interface{ Help() string }
	summary string
}

func commands() []command {
	return []command{
		{"put", new(putCmd), "Store a value, and print its version."},
		{"get", new(getCmd), "Print a key's value."},
		{"del", new(delCmd), "Delete a key."},
		{"incr", new(incrCmd), "Add to a counter, and print the sum."},
		{"append", new(appendCmd), "Add to the end of a value, and print its length."},
		{"expire", new(expireCmd), "Set or clear a value's lifetime."},
		{"mget", new(mgetCmd), "Print the values of several keys."},
		{"mput", new(mputCmd), "Store several values, and print their versions."},
		{"scan", new(scanCmd), "List the keys, or those with a prefix."},
		{"watch", new(watchCmd), "Print a key's value, and then each change."},
		{"lock", new(lockCmd), "Run a command while holding a lock."},
		{"lookup", new(lookupCmd), "Walk the ring to a key, and show its holders."},
		{"ring", new(ringCmd), "List the nodes and their shares."},
		{"status", new(statusCmd), "Show one node's lease, pointers, arcs and moves."},
		{"plan", new(planCmd), "Show the balance of a ring, and the keys that a change moves."},
		{"wait", new(waitCmd), "Wait until the ring is settled."},
		{"leave", new(leaveCmd), "Make a node hand its keys over and stop for good."},
		{"recover", new(recoverCmd), "List the arcs that cannot come back by themselves; restart them."},
		{"dump", new(dumpCmd), "Print every key and value, as JSON Lines."},
		{"restore", new(restoreCmd), "Store the keys and values of a dump."},
		{"secret", new(secretCmd), "Print a new secret for a ring."},
		{"version", new(versionCmd), "Print the version."},
	}
}

// parse returns the command to run, and how it gets to its ring.
func parse(args []string) (*kong.Context, *access, error) {
	switch {
	case len(args) > 0 && args[0] == "help":
		args = slices.Concat(args[1:], []string{"--help"})
	case len(args) > 0 && args[0] == "--version":
		args = slices.Concat([]string{"version"}, args[1:])
	}
	via := new(access)
	parsed, err := newParser(via, args).Parse(args)
	failure, failed := errors.AsType[*kong.ParseError](err)
	if !failed || failure.Context == nil || slices.Contains(args, "--") {
		return parsed, via, err
	}
	// There are no short flags but -h, so this was meant as an argument.
	i := slices.IndexFunc(args, func(arg string) bool { return len(arg) > 1 && arg[0] == '-' && arg[1] != '-' && arg != "-h" })
	switch {
	case i < 0:
	case failure.Context.Command() == "incr <key>" && '0' <= args[i][1] && args[i][1] <= '9':
		return parse(slices.Concat(args[:i], args[i+1:], []string{"--", args[i]}))
	default:
		err = fmt.Errorf("%w; a flag starts with two dashes, and -- goes before an argument that starts with one", err)
	}
	return nil, nil, err
}

// newParser knows only the command that args start with, if they do: building the grammar of all
// would take a third of a command's time.
func newParser(via *access, args []string) *kong.Kong {
	options := append(cmdline.Decoders(), kong.Name("dhtnode"), kong.Description(description),
		kong.Help(printHelp), kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 100}),
		kong.Resolvers(kong.ResolverFunc(fromEnvironment)),
		kong.Vars{
			"timeout":   dht.DefaultTimeout.String(),
			"listen":    node.DefaultListen,
			"replicas":  strconv.Itoa(node.DefaultReplicas),
			"lease":     node.DefaultLease.String(),
			"positions": strconv.Itoa(node.PositionsPerWeight),
		})
	known := commands()
	if i := slices.IndexFunc(known, func(c command) bool { return len(args) > 0 && c.name == args[0] }); i >= 0 {
		known = known[i : i+1]
	} else {
		options = append(options, kong.DynamicCommand("run", "Run a node.", "", new(runCmd), `default:"withargs" hidden:""`))
	}
	for _, c := range known {
		options = append(options, kong.DynamicCommand(c.name, c.summary, "", c.grammar))
	}
	return kong.Must(via, options...)
}

func fromEnvironment(ctx *kong.Context, parent *kong.Path, flag *kong.Flag) (any, error) {
	// Consent to losing data is never inherited. And in a node's own environment DHT_SEED names
	// some other node, which is not the one to leave.
	if flag.Name == "yes" || flag.Name == "seed" && ctx.Command() == "leave" {
		return nil, nil
	}
	return cmdline.FromEnvironment(ctx, parent, flag)
}
