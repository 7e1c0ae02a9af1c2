package main

import (
	"fmt"

	"github.com/alecthomas/kong"
)

const description = `Run a node of a Ringlet ring or, with a command, use a ring.

A node keeps its keys in memory. SIGTERM or Ctrl-C makes it hand them over and stop; a second signal stops it at once.`

const overview = `
Examples:
  dhtnode --memory                                                  # found a ring
  dhtnode --memory --listen 127.0.0.1:7401 --seed 127.0.0.1:7400    # join it
  dhtnode put greeting hello
  dhtnode get greeting

Flags can be set in the environment: --secret-file is DHT_SECRET_FILE.
Exit status: 0 done, 1 not found or condition not met, 2 wrong use or refused input,
3 unavailable, 4 outcome unknown.
`

// printHelp shows a node's flags on the first page, since running one takes no command.
func printHelp(options kong.HelpOptions, ctx *kong.Context) error {
	if ctx.Selected() != nil {
		return kong.DefaultHelpPrinter(options, ctx)
	}
	ctx.Model.Flags = append(ctx.Model.Flags, ctx.Model.DefaultCmd.Flags...)
	options.NoAppSummary = true
	if _, err := fmt.Fprint(ctx.Stdout, "Usage: dhtnode [flags]\n       dhtnode <command> [flags]\n"); err != nil {
		return err
	}
	if err := kong.DefaultHelpPrinter(options, ctx); err != nil {
		return err
	}
	_, err := fmt.Fprint(ctx.Stdout, overview)
	return err
}

func (*putCmd) Help() string {
	return `Examples:

	dhtnode put greeting hello --ttl 10m
	dhtnode put photo < photo.jpg
	dhtnode put lock mine --if-absent
	dhtnode put -- -key -1`
}

func (*getCmd) Help() string {
	return `A file or pipe gets the exact bytes. On a terminal, control characters are escaped.

Examples:

	dhtnode get photo > photo.jpg
	dhtnode get greeting --json    # with its version and expiry`
}

func (*delCmd) Help() string {
	return `Examples:

	dhtnode del greeting
	dhtnode del lock --if-version "$version"`
}

func (*lookupCmd) Help() string {
	return `The walk starts at the first seed that answers. The key need not have a value.

Example:

	dhtnode lookup greeting --seed 127.0.0.1:7403`
}

func (*ringCmd) Help() string {
	return `Example:

	dhtnode ring --json`
}

func (*statusCmd) Help() string {
	return `It describes the first seed that answers.

Example:

	dhtnode status --seed 127.0.0.1:7402`
}

func (*waitCmd) Help() string {
	return `Settled means exactly that many nodes, juries at full size, every arc on its wanted holders and no move to come. It keeps trying while the seed is down.

Example:

	dhtnode wait --nodes 5 --timeout 30s`
}

func (*leaveCmd) Help() string {
	return `Name the node with one --seed on the command line; DHT_SEED is not read. A ring's last node refuses.

Example:

	dhtnode leave --seed 127.0.0.1:7402`
}

func (*recoverCmd) Help() string {
	return `Use it only when the missing nodes are gone for good: whatever only they have is given up. Without --yes it changes nothing.

Examples:

	dhtnode recover
	dhtnode recover --yes`
}

func (*secretCmd) Help() string {
	return `Example:

	(umask 077; dhtnode secret > ring.secret)`
}
