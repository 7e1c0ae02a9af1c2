package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node"
)

var errEmpty = errors.New("must not be empty")

// access is how both nodes and commands get to a ring.
type access struct {
	Seed       addresses `placeholder:"ADDR,..." help:"Nodes of the ring, as host:port. With none, a node founds a ring, and a command tries 127.0.0.1:7400 to 7409."`
	SecretFile string    `placeholder:"FILE" help:"The ring's secret, from 'dhtnode secret'."`
}

func (a *access) secret() ([]byte, error) {
	if a.SecretFile == "" {
		return nil, nil
	}
	return dht.ReadSecret(a.SecretFile)
}

// use connects to the ring for as long as work takes.
func (a *access) use(ctx context.Context, timeout duration, work func(*dht.Client) error) error {
	secret, err := a.secret()
	if err != nil {
		return err
	}
	client, err := dht.Dial(ctx, dht.Config{Seeds: a.Seed, Secret: secret, Timeout: time.Duration(timeout)})
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }() // the exit status is the outcome of the work alone
	return work(client)
}

// callFlags are for commands that make one short call.
type callFlags struct {
	Timeout duration `default:"${timeout}" placeholder:"D" help:"How long to try to connect, and then to call (${default})."`
}

// reportFlags are for commands that print a result.
type reportFlags struct {
	JSON bool `help:"Print JSON."`
}

func defaults() kong.Vars {
	return kong.Vars{
		"timeout":   dht.DefaultTimeout.String(),
		"listen":    node.DefaultListen,
		"replicas":  strconv.Itoa(node.DefaultReplicas),
		"lease":     node.DefaultLease.String(),
		"positions": strconv.Itoa(node.PositionsPerWeight),
	}
}

// fromEnvironment gives a flag that is not on the command line the value of its DHT_ variable.
// An empty variable counts as unset, as templates leave them.
func fromEnvironment(ctx *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	// Consent to losing data is never inherited. And in a node's own environment DHT_SEED names
	// some other node, which is not the one to leave.
	if flag.Name == "help" || flag.Name == "yes" || flag.Name == "seed" && ctx.Command() == "leave" {
		return nil, nil
	}
	name := "DHT_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
	value := os.Getenv(name)
	if value == "" {
		return nil, nil
	}
	// A trial, so that the error can say where the value came from.
	trial := reflect.New(flag.Target.Type()).Elem()
	if err := flag.Mapper.Decode(&kong.DecodeContext{Value: flag.Value, Scan: kong.Scan().PushTyped(value, kong.FlagValueToken)}, trial); err != nil {
		return nil, fmt.Errorf("from %s: %w", name, err)
	}
	return value, nil
}

// verbatimStrings replaces kong's decoder of strings, which changes bytes that are not UTF-8. It
// refuses an empty flag, which is mostly a shell variable that was not set.
func verbatimStrings() kong.Option {
	return kong.KindMapper(reflect.String, kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
		token, err := ctx.Scan.PopValue("string")
		if err != nil {
			return err
		}
		if token.String() == "" && ctx.Value.Flag != nil {
			return errEmpty
		}
		target.SetString(token.String())
		return nil
	}))
}

// anyBytes is a flag that may be empty, as a value may.
type anyBytes string

func (b *anyBytes) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("string")
	*b = anyBytes(token.String())
	return err
}

// Addresses and points gather a flag that is repeated or comma-separated.
type (
	addresses []string
	points    []ring.Point
)

func (a *addresses) UnmarshalText(text []byte) error {
	items, err := splitList(text)
	*a = append(*a, items...)
	return err
}

func (p *points) UnmarshalText(text []byte) error {
	items, err := splitList(text)
	for _, item := range items {
		var point ring.Point
		if err := point.UnmarshalText([]byte(item)); err != nil {
			return err
		}
		*p = append(*p, point)
	}
	return err
}

func splitList(text []byte) ([]string, error) {
	items := strings.Fields(strings.ReplaceAll(string(text), ",", " "))
	if len(items) == 0 {
		return nil, errEmpty
	}
	return items, nil
}

// A duration, count or weight is above zero if it was given. The libraries take zero to mean
// their default, so an explicit zero must not get through.
type (
	duration time.Duration
	count    int
	weight   float64
)

func (d *duration) UnmarshalText(text []byte) error {
	value, err := time.ParseDuration(string(text))
	if err != nil || value <= 0 {
		return fmt.Errorf("want a duration above zero, such as 500ms, 30s or 2h, not %q", text)
	}
	*d = duration(value)
	return nil
}

func (c *count) UnmarshalText(text []byte) error {
	value, err := strconv.Atoi(string(text))
	if err != nil || value <= 0 {
		return fmt.Errorf("want a whole number above zero, not %q", text)
	}
	*c = count(value)
	return nil
}

func (w *weight) UnmarshalText(text []byte) error {
	value, err := strconv.ParseFloat(string(text), 64)
	if inRange := value > 0 && value <= node.MaxWeight; err != nil || !inRange {
		return fmt.Errorf("want a number above zero and at most %d, not %q", node.MaxWeight, text)
	}
	*w = weight(value)
	return nil
}
