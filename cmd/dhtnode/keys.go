package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/ringlet-dht/ringlet/dht"
)

// matchFlags are the conditions on a value that exists.
type matchFlags struct {
	IfVersion *uint64   `xor:"condition" placeholder:"V" help:"Only if the key's value has this version."`
	IfValue   *anyBytes `xor:"condition" placeholder:"OLD" help:"Only if the key has this value."`
}

func (f matchFlags) options() (options []dht.Option) {
	if f.IfVersion != nil {
		options = append(options, dht.IfVersion(*f.IfVersion))
	}
	if f.IfValue != nil {
		options = append(options, dht.IfValue([]byte(*f.IfValue)))
	}
	return options
}

// conditionFlags are all the conditions, of which a write takes one.
type conditionFlags struct {
	IfAbsent  bool `xor:"condition" help:"Only if the key has no value."`
	IfPresent bool `xor:"condition" help:"Only if the key has a value."`
	matchFlags
}

func (f conditionFlags) options() []dht.Option {
	switch {
	case f.IfAbsent:
		return []dht.Option{dht.IfAbsent()}
	case f.IfPresent:
		return []dht.Option{dht.IfPresent()}
	}
	return f.matchFlags.options()
}

// putFlags are for commands that replace values.
type putFlags struct {
	TTL     duration `xor:"lifetime" placeholder:"D" help:"Let the value expire after this long."`
	KeepTTL bool     `xor:"lifetime" help:"Leave the key's lifetime as it is, instead of clearing it."`
	conditionFlags
}

func (f putFlags) options() []dht.Option {
	options := f.conditionFlags.options()
	switch {
	case f.TTL != 0:
		return append(options, dht.TTL(time.Duration(f.TTL)))
	case f.KeepTTL:
		return append(options, dht.KeepLifetime())
	}
	return options
}

// valueArgs are the arguments of a command that writes bytes.
type valueArgs struct {
	Key   string  `arg:"" help:"Up to 64 KiB. Put -- before a key or value that starts with a dash."`
	Value *string `arg:"" optional:"" help:"Up to 16 MiB. With none, standard input is read."`
}

func (a valueArgs) value() ([]byte, error) {
	if a.Value != nil {
		return []byte(*a.Value), nil
	}
	if isTerminal(os.Stdin) {
		note("reading the value from the terminal; end it with Ctrl-D")
	}
	value, err := io.ReadAll(io.LimitReader(os.Stdin, dht.MaxValueSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the value: %w", err)
	}
	if len(value) > dht.MaxValueSize {
		return nil, fmt.Errorf("%w: the value on standard input is past the limit of %s", dht.ErrTooLarge, size(dht.MaxValueSize))
	}
	return value, nil
}

// reportWrite prints the number that a write returned.
func (f reportFlags) reportWrite(name string, number int64) error {
	return written(f.report(map[string]int64{name: number}, func(p *page) { p.line("%d", number) }))
}

// written is the error of a write whose result could not be printed. Any other exit status would
// say that nothing was written.
func written(err error) error {
	if err != nil {
		return fmt.Errorf("%w: the write was made, but its result was not printed: %w", dht.ErrUnknownOutcome, err)
	}
	return nil
}

type putCmd struct {
	valueArgs
	putFlags
	callFlags
	reportFlags
}

func (c *putCmd) Run(ctx context.Context, via *access) error {
	value, err := c.value()
	if err != nil {
		return err
	}
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		version, err := client.Put(ctx, c.Key, value, c.options()...)
		if err != nil {
			return err
		}
		return c.reportWrite("version", int64(version))
	})
}

type getCmd struct {
	keyArg
	callFlags
	reportFlags
}

func (c *getCmd) Run(ctx context.Context, via *access) error {
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		item, err := client.Get(ctx, c.Key)
		switch {
		case err != nil:
		case c.JSON:
			err = printJSON(newItemJSON(item))
		case isTerminal(os.Stdout):
			_, err = fmt.Println(printable(strings.TrimSuffix(string(item.Value), "\n"), "\n\t"))
		default:
			_, err = os.Stdout.Write(item.Value)
		}
		return err
	})
}

type delCmd struct {
	keyArg
	matchFlags
	callFlags
}

func (c *delCmd) Run(ctx context.Context, via *access) error {
	return via.use(ctx, c.Timeout, func(client *dht.Client) error { return client.Delete(ctx, c.Key, c.options()...) })
}
