// Flood sends one node each kind of oversized, unfinished and unread traffic on each of its ports,
// while ordinary callers use the same ports. It fails if the node does not refuse what it should,
// or if one of those callers gets an error. scripts/overload runs it against a ring of its own.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/alecthomas/kong"

	"github.com/ringlet-dht/ringlet/dht"
)

// A target is a node, on a ring without a secret.
type target struct {
	Node  netip.AddrPort `required:"" help:"The node's QUIC address."`
	Redis netip.AddrPort `required:"" help:"Its Redis door."`
	HTTP  netip.AddrPort `required:"" help:"Its HTTP door."`
	Proxy netip.AddrPort `required:"" help:"Its proxy."`

	Idle int           `default:"10000" help:"Redis connections that stay open and silent throughout."`
	Hogs int           `default:"48" help:"Connections that each try to make the node hold 15 MiB or more."`
	Hold time.Duration `default:"3s" help:"For how long they do."`

	large, small string // keys that the node serves
}

// largeValue is the size of what hogs begin to send, and of what they ask for.
const largeValue = dht.MaxValueSize

// A trial is one kind of bad traffic. It returns what the node did about it.
type trial struct {
	port, what string
	run        func() (outcome string, err error)
}

func main() {
	var t target
	kong.Parse(&t, kong.Name("flood"))
	if err := t.run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "flood:", err)
		os.Exit(1)
	}
}

// Validate is called by kong.
func (t *target) Validate() error {
	for _, addr := range []netip.AddrPort{t.Node, t.Redis, t.HTTP, t.Proxy} {
		if addr.IsValid() && !addr.Addr().IsLoopback() {
			return fmt.Errorf("%s is not on loopback", addr)
		}
	}
	return nil
}

func (t *target) run(ctx context.Context) error {
	client, err := dht.Dial(ctx, dht.Config{Seeds: []string{t.Node.String()}})
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }() // the trials' outcome is what counts
	if t.large, err = t.store(ctx, client, "large", make([]byte, largeValue)); err != nil {
		return err
	}
	if t.small, err = t.store(ctx, client, "small", []byte(smallValue)); err != nil {
		return err
	}
	idle, err := dialAll(t.Redis, t.Idle)
	defer idle.close()
	if err != nil {
		return err
	}

	const row = "%-6s %-42s %-46s %7v %7v %9v\n"
	fmt.Printf(row, "PORT", "INPUT", "THE NODE", "OTHERS", "ERRORS", "LONGEST")
	var failures []error
	for _, trial := range append(t.quicTrials(ctx), t.tcpTrials()...) {
		stop := t.startBystanders(ctx, client)
		outcome, err := trial.run()
		others := stop()
		fmt.Printf(row, trial.port, trial.what, fmt.Sprintf("%.46s", outcome), others.calls, len(others.errs), others.longest.Round(time.Millisecond))
		if err := errors.Join(append(others.errs[:min(len(others.errs), 1)], err)...); err != nil {
			failures = append(failures, fmt.Errorf("%s, %s: %w", trial.port, trial.what, err))
		}
	}
	for i, conn := range idle {
		if _, err := exchange(conn, "+PONG", []byte("PING\r\n")); err != nil {
			return errors.Join(append(failures, fmt.Errorf("idle connection %d: %w", i, err))...)
		}
	}
	fmt.Printf("%d Redis connections were idle throughout, and each then answered a PING\n", len(idle))
	return errors.Join(failures...)
}

// store puts a value under a key of which the target is the primary, and returns that key.
func (t *target) store(ctx context.Context, client *dht.Client, prefix string, value []byte) (string, error) {
	for i := range 1000 {
		key := fmt.Sprint("flood-", prefix, "-", i)
		location, err := client.Lookup(ctx, key)
		if err != nil {
			return "", err
		}
		if location.Primary == t.Node.String() {
			_, err := client.Put(ctx, key, value)
			return key, err
		}
	}
	return "", fmt.Errorf("%s serves no key", t.Node)
}
