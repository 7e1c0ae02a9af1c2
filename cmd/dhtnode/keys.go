package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ringlet-dht/ringlet/dht"
)

type putCmd struct {
	Key       string   `arg:"" help:"Up to 64 KiB. Put -- before a key or value that starts with a dash."`
	Value     *string  `arg:"" optional:"" help:"Up to 16 MiB. With none, standard input is read."`
	TTL       duration `placeholder:"D" help:"Let the value expire after this long."`
	IfAbsent  bool     `xor:"condition" help:"Only if the key has no value."`
	IfVersion *uint64  `xor:"condition" placeholder:"V" help:"Only if the key's value has this version."`
	callFlags
	reportFlags
}

func (c *putCmd) Run(ctx context.Context, via *access) error {
	value, err := c.value()
	if err != nil {
		return err
	}
	options := versionCondition(c.IfVersion)
	if c.IfAbsent {
		options = append(options, dht.IfAbsent())
	}
	if c.TTL != 0 {
		options = append(options, dht.TTL(time.Duration(c.TTL)))
	}
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		version, err := client.Put(ctx, c.Key, value, options...)
		if err != nil {
			return err
		}
		err = c.report(map[string]uint64{"version": version}, func(p *page) { p.line("%d", version) })
		if err != nil {
			// Any other status would say that nothing was written.
			return fmt.Errorf("%w: the value is stored, but its version was not printed: %w", dht.ErrUnknownOutcome, err)
		}
		return nil
	})
}

func (c *putCmd) value() ([]byte, error) {
	if c.Value != nil {
		return []byte(*c.Value), nil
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

func versionCondition(version *uint64) []dht.Option {
	if version == nil {
		return nil
	}
	return []dht.Option{dht.IfVersion(*version)}
}

type getCmd struct {
	Key string `arg:"" help:"Put -- before a key that starts with a dash."`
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

// itemJSON has Value if the bytes are UTF-8, and Base64 if not.
type itemJSON struct {
	Value     *string   `json:"value,omitempty"`
	Base64    []byte    `json:"value_base64,omitempty"`
	Version   uint64    `json:"version"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

func newItemJSON(item dht.Item) itemJSON {
	j := itemJSON{Version: item.Version, ExpiresAt: item.ExpiresAt.UTC()}
	if utf8.Valid(item.Value) {
		j.Value = new(string(item.Value))
	} else {
		j.Base64 = item.Value
	}
	return j
}

type delCmd struct {
	Key       string  `arg:"" help:"Put -- before a key that starts with a dash."`
	IfVersion *uint64 `placeholder:"V" help:"Only if the key's value has this version."`
	callFlags
}

func (c *delCmd) Run(ctx context.Context, via *access) error {
	return via.use(ctx, c.Timeout, func(client *dht.Client) error {
		return client.Delete(ctx, c.Key, versionCondition(c.IfVersion)...)
	})
}
