package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"github.com/ringlet-dht/ringlet/cmd/internal/bytesize"
	"github.com/ringlet-dht/ringlet/cmd/internal/cmdline"
	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/node"
)

// anyBytes is a flag that may be empty, as a value may.
type anyBytes string

func (b *anyBytes) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("string")
	*b = anyBytes(token.String())
	return err
}

// points gathers a flag that is repeated or comma-separated.
type points []ring.Point

func (p *points) UnmarshalText(text []byte) error {
	var items cmdline.List
	err := items.UnmarshalText(text)
	for _, item := range items {
		var point ring.Point
		if err := point.UnmarshalText([]byte(item)); err != nil {
			return err
		}
		*p = append(*p, point)
	}
	return err
}

// These are above zero if they were given. The libraries take zero to mean their default, so an
// explicit zero must not get through.
type (
	duration  time.Duration
	count     int
	weight    float64
	byteCount bytesize.Size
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

func (b *byteCount) UnmarshalText(text []byte) error {
	if err := (*bytesize.Size)(b).UnmarshalText(text); err != nil || *b == 0 {
		return fmt.Errorf("want a size above zero, such as 256MiB or 1.5GB, not %q", text)
	}
	return nil
}

// An expiry is the option that says when a value expires.
type expiry struct{ option dht.Option }

func (e *expiry) UnmarshalText(text []byte) error {
	var lifetime duration
	var at time.Time
	switch {
	case string(text) == "never":
		e.option = dht.ExpiresAt(time.Time{})
	case lifetime.UnmarshalText(text) == nil:
		e.option = dht.TTL(time.Duration(lifetime))
	case at.UnmarshalText(text) == nil && !at.IsZero():
		e.option = dht.ExpiresAt(at)
	default:
		return fmt.Errorf("want a duration above zero such as 30s or 2h, a time such as 2031-05-06T07:08:09Z, or never; not %q", text)
	}
	return nil
}
