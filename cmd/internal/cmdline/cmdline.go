// Package cmdline has dhtnode and dhtbench read their flags, environment and signals alike.
package cmdline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

// errEmpty refuses an empty flag, which is mostly a shell variable that was not set.
var errEmpty = errors.New("must not be empty")

// Decoders replaces those of kong's that misread: it changes bytes that are not UTF-8, and takes
// 010 for eight.
func Decoders() []kong.Option {
	return []kong.Option{
		kong.KindMapper(reflect.String, kong.MapperFunc(decodeString)),
		kong.KindMapper(reflect.Int, kong.MapperFunc(decodeDecimal)),
		kong.KindMapper(reflect.Int64, kong.MapperFunc(decodeDecimal)),
		kong.KindMapper(reflect.Uint16, kong.MapperFunc(decodeDecimal)),
		kong.KindMapper(reflect.Uint64, kong.MapperFunc(decodeDecimal)),
	}
}

func decodeString(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	if err != nil {
		return err
	}
	if token.String() == "" && ctx.Value.Flag != nil {
		return errEmpty
	}
	target.SetString(token.String())
	return nil
}

func decodeDecimal(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("number")
	if err != nil {
		return err
	}
	text, bits := token.String(), target.Type().Bits()
	if target.CanUint() {
		n, err := strconv.ParseUint(text, 10, bits)
		if err != nil {
			return fmt.Errorf("want a whole number of %d bits, zero or above, not %q", bits, text)
		}
		target.SetUint(n)
		return nil
	}
	n, err := strconv.ParseInt(text, 10, bits)
	if err != nil {
		return fmt.Errorf("want a whole number of %d bits, not %q", bits, text)
	}
	target.SetInt(n)
	return nil
}

// A List gathers a flag that is repeated or comma-separated.
type List []string

// UnmarshalText adds one or more items.
func (l *List) UnmarshalText(text []byte) error {
	items := strings.Fields(strings.ReplaceAll(string(text), ",", " "))
	if len(items) == 0 {
		return errEmpty
	}
	*l = append(*l, items...)
	return nil
}

// FromEnvironment is a [kong.ResolverFunc]. It gives a flag the value of its DHT_ variable, unless the
// command line has that flag or one that excludes it. An empty variable counts as unset, as
// templates leave them.
func FromEnvironment(ctx *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	name := "DHT_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
	value := os.Getenv(name)
	if value == "" || flag.Name == "help" || excluded(ctx, flag) {
		return nil, nil
	}
	// A trial, so that the error can say where the value came from.
	trial := reflect.New(flag.Target.Type()).Elem()
	if err := flag.Mapper.Decode(&kong.DecodeContext{Value: flag.Value, Scan: kong.Scan().PushTyped(value, kong.FlagValueToken)}, trial); err != nil {
		return nil, fmt.Errorf("from %s: %w", name, err)
	}
	return value, nil
}

func excluded(ctx *kong.Context, flag *kong.Flag) bool {
	return slices.ContainsFunc(ctx.Path, func(given *kong.Path) bool {
		return given.Flag != nil && slices.ContainsFunc(given.Flag.Xor, func(group string) bool { return slices.Contains(flag.Xor, group) })
	})
}

// UntilSignal returns a context that Ctrl-C or SIGTERM ends. A second signal ends the process.
func UntilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
