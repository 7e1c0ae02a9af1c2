package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/dump"
)

type dumpCmd struct{ streamFlags }

func (c *dumpCmd) Run(ctx context.Context, via *access) error {
	var done dump.Progress
	began := time.Now()
	err := via.use(ctx, c.Timeout, func(client *dht.Client) (err error) {
		done, err = dump.Dump(ctx, client, os.Stdout, showProgress(func(p dump.Progress) string {
			return fmt.Sprintf("dumping: %s, %s of the ring", amount(p), percent(p.Share))
		}))
		return err
	})
	if err != nil {
		return fmt.Errorf("the output is incomplete, with %s: %w", plural(done.Keys, "key"), err)
	}
	note(fmt.Sprintf("dumped %s in %v", amount(done), since(began)))
	return nil
}

type restoreCmd struct {
	File string `arg:"" help:"The output of dump, or - for standard input."`
	streamFlags
}

func (c *restoreCmd) Run(ctx context.Context, via *access) error {
	in, name, began := os.Stdin, "standard input", time.Now()
	if c.File != "-" {
		file, err := os.Open(c.File)
		if err != nil {
			return fmt.Errorf("cannot read the dump: %w", err)
		}
		defer func() { _ = file.Close() }() // it was only read
		in, name = file, c.File
	} else if isTerminal(in) {
		note("reading the dump from the terminal; end it with Ctrl-D")
	}
	total, err := checkFile(in)
	if err != nil {
		return fmt.Errorf("nothing was written: %s: %w", name, err)
	}
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		done, err := dump.Restore(ctx, client, in, showProgress(func(p dump.Progress) string {
			if total == 0 {
				return "restoring: " + amount(p)
			}
			return fmt.Sprintf("restoring: %s, %s of the file", amount(p), percent(float64(p.Keys+p.Expired)/float64(total)))
		}))
		if err != nil {
			return fmt.Errorf("the restore is incomplete after %s, and may be run again: %s: %w", plural(done.Keys, "key"), name, err)
		}
		note(fmt.Sprintf("restored %s in %v; skipped %d that had expired", amount(done), since(began), done.Expired))
		return nil
	})
}

// checkFile counts and checks the records of a regular file, without moving its offset. Anything
// else can be read only once, and counts as zero.
func checkFile(file *os.File) (records int, err error) {
	info, err := file.Stat()
	switch {
	case err != nil:
		return 0, err
	case info.IsDir():
		return 0, errors.New("it is a directory; restore takes the output of `dhtnode dump`")
	case !info.Mode().IsRegular():
		return 0, nil
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	return dump.Check(io.NewSectionReader(file, start, info.Size()-start))
}

// showProgress notes a line every second on a terminal, and every five in a log.
func showProgress(describe func(dump.Progress) string) dump.Options {
	last, interval := time.Now(), 5*time.Second
	if isTerminal(os.Stderr) {
		interval = time.Second
	}
	return dump.Options{Progress: func(p dump.Progress) {
		if time.Since(last) >= interval {
			last = time.Now()
			note(describe(p))
		}
	}}
}

func amount(p dump.Progress) string {
	return fmt.Sprintf("%s (%s)", plural(p.Keys, "key"), size(p.Bytes))
}

func since(t time.Time) time.Duration { return time.Since(t).Round(time.Millisecond) }
