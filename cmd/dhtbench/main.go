// Dhtbench puts a ring, or a Redis or Valkey server, under load, times it and checks its answers.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/alecthomas/kong"

	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/load"
	"github.com/ringlet-dht/ringlet/cmd/dhtbench/internal/plot"
	"github.com/ringlet-dht/ringlet/cmd/internal/cmdline"
	"github.com/ringlet-dht/ringlet/dht"
)

const (
	exitDone = iota
	exitWrongAnswer
	exitWrongUse
	exitUnavailable
	exitUndecided
)

func main() {
	ctx, _ := cmdline.UntilSignal(context.Background()) // for as long as the process lives
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var f flags
	parser := kong.Must(&f, append(cmdline.Decoders(), kong.Name("dhtbench"), kong.Writers(stdout, stderr),
		kong.Resolvers(kong.ResolverFunc(cmdline.FromEnvironment)),
		kong.Description("Put a ring, or a Redis or Valkey server, under load, time it and check its answers.\n\n"+
			"Flags can be set in the environment: --value-size is DHT_VALUE_SIZE."))...)
	log := newProgress(stderr, &f)
	if _, err := parser.Parse(args); err != nil {
		log.say("dhtbench: %v (see dhtbench --help)", err)
		return exitWrongUse
	}
	err := bench(ctx, &f, stdout, log)
	if err == nil {
		return exitDone
	}
	log.say("dhtbench: %v", err)
	switch {
	case errors.Is(err, load.ErrWrong):
		return exitWrongAnswer
	case errors.Is(err, load.ErrUndecided):
		return exitUndecided
	case errors.Is(err, dht.ErrUnavailable), errors.Is(err, dht.ErrUnknownOutcome), ctx.Err() != nil:
		return exitUnavailable
	}
	return exitWrongUse
}

func bench(ctx context.Context, f *flags, stdout io.Writer, log *progress) (err error) {
	store, info, err := f.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	log.say("%s", describeTarget(info))
	report, err := load.Run(ctx, store, f.load(), log.show)
	if err != nil {
		return err
	}
	log.clear()

	r := results{Info: info, Report: report}
	failures := []error{report.Err()}
	if len(report.History.Ops()) > 0 {
		if err := report.History.WritePicture(f.Picture); err != nil {
			failures = append(failures, err)
		} else {
			r.Picture = f.Picture
		}
	}
	if f.Plot != "" {
		title := fmt.Sprintf("%s; workload %s, %s", describeTarget(info), f.Workload, count(f.Callers, "caller", "callers"))
		failures = append(failures, os.WriteFile(f.Plot, plot.SVG(title, report), 0o666))
	}
	return errors.Join(append(failures, r.print(stdout, f.JSON))...)
}
