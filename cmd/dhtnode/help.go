package main

import (
	"fmt"

	"github.com/alecthomas/kong"
)

const description = `Run a node of a Ringlet ring or, with a command, use a ring.

A node keeps its keys in its data directory, and returns to its ring when it is started again. SIGTERM or Ctrl-C stops it cleanly, with --memory after handing its keys over; a second signal stops it at once.`

const overview = `
Examples:
  dhtnode                                                  # found a ring
  dhtnode --listen 127.0.0.1:7401 --seed 127.0.0.1:7400    # join it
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
	dhtnode put leader me --if-absent
	dhtnode put state done --if-value running --keep-ttl    # compare and swap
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
	dhtnode del leader --if-value me`
}

func (*incrCmd) Help() string {
	return `A counter is a 64-bit integer in decimal. A key with no value counts as 0, and a lifetime is kept.

Examples:

	dhtnode incr visits
	dhtnode incr stock -5 --if-present`
}

func (*appendCmd) Help() string {
	return `A key with no value counts as empty, and a lifetime is kept.

Examples:

	dhtnode append path :/opt/bin
	date | dhtnode append log`
}

func (*expireCmd) Help() string {
	return `A time that has passed deletes the key. "dhtnode get --json" shows when a value expires.

Examples:

	dhtnode expire session 30m
	dhtnode expire offer 2031-05-06T07:08:09Z
	dhtnode expire session never`
}

func (*mgetCmd) Help() string {
	return `It prints a line for each key that has a value: the key, a tab and the value. Each key is read at an instant of its own. The exit status is the highest of any key's.

Example:

	dhtnode mget user:1 user:2 --json`
}

func (*mputCmd) Help() string {
	return `It prints a line for each key that was stored: the key, a tab and the version. Some may be stored while others fail, and the exit status is the highest of any key's. For a file of keys, see "dhtnode restore".

Example:

	dhtnode mput user:1 Ada user:2 Grace --ttl 1h`
}

func (*scanCmd) Help() string {
	return `It prints a key a line, in no set order; one with control characters is in double quotes, with escapes. A key that exists throughout is printed once. A scan that stops early prints its cursor on standard error.

Examples:

	dhtnode scan user: --values
	dhtnode scan --limit 100 --cursor 1fc809e0902f8742`
}

func (*watchCmd) Help() string {
	return `Each line is the version, a tab and the value, or "absent". Changes that come faster than they are read are skipped, but never the latest. It goes on through failovers, until Ctrl-C.

Examples:

	dhtnode watch config --json
	dhtnode watch config --limit 2    # return after one change`
}

func (*lockCmd) Help() string {
	return `The command gets the fencing token, which is higher than any earlier holder's, in DHT_LOCK_TOKEN, and its exit status becomes dhtnode's. If the lock is lost, the command gets SIGTERM and soon SIGKILL, and the exit status is 4.

Examples:

	dhtnode lock migration -- ./migrate --all
	dhtnode lock backup --no-wait -- sh -c 'backup --fence "$DHT_LOCK_TOKEN"'`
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
	return `Name the node with one --seed on the command line; DHT_SEED is not read. The node empties its data directory. A ring's last node refuses.

Example:

	dhtnode leave --seed 127.0.0.1:7402`
}

func (*recoverCmd) Help() string {
	return `Use it only when the missing nodes are gone for good: whatever only they have is given up. Without --yes it changes nothing.

Examples:

	dhtnode recover
	dhtnode recover --yes`
}

func (*dumpCmd) Help() string {
	return `The ring serves on meanwhile: a key that exists throughout is printed once, in no set order. If part of the ring is unavailable, the output is incomplete and the exit status is 3.

Example:

	dhtnode dump > keys.jsonl`
}

func (*restoreCmd) Help() string {
	return `It replaces the values of the dump's keys, and leaves other keys alone. Expiry times are kept, and what has expired is skipped. A regular file is checked in full before anything is written.

Examples:

	dhtnode restore keys.jsonl
	dhtnode dump --seed 127.0.0.1:7400 | dhtnode restore - --seed 127.0.0.1:8400`
}

func (*secretCmd) Help() string {
	return `Nodes need the secret. Give clients the client key, as their --secret-file or their password at the doors: it allows key operations and read-only commands, but not joining, leave or recover.

Examples:

	(umask 077; dhtnode secret > ring.secret)
	(umask 077; dhtnode secret --client --secret-file ring.secret > client.secret)`
}

func (*versionCmd) Help() string {
	return `Example:

	dhtnode version --json`
}
