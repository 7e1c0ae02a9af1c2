package main

import (
	"context"
	"time"

	"github.com/ringlet-dht/ringlet/cmd/internal/cmdline"
	"github.com/ringlet-dht/ringlet/dht"
)

// access is how both nodes and commands get to a ring.
type access struct {
	Seed       cmdline.List `placeholder:"ADDR,..." help:"Nodes of the ring, as host:port. With none, a node founds a ring, and a command tries 127.0.0.1:7400 to 7409."`
	SecretFile string       `placeholder:"FILE" help:"The ring's secret, from 'dhtnode secret'."`
}

func (a *access) secret() ([]byte, error) {
	if a.SecretFile == "" {
		return nil, nil
	}
	return dht.ReadSecret(a.SecretFile)
}

func (a *access) config(timeout duration) (dht.Config, error) {
	secret, err := a.secret()
	return dht.Config{Seeds: a.Seed, Secret: secret, Timeout: time.Duration(timeout)}, err
}

// use connects to the ring for as long as work takes.
func (a *access) use(ctx context.Context, timeout duration, work func(*dht.Client) error) error {
	cfg, err := a.config(timeout)
	if err != nil {
		return err
	}
	client, err := dht.Dial(ctx, cfg)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }() // the exit status is the outcome of the work alone
	return work(client)
}

// keyArg is the argument of commands on one key.
type keyArg struct {
	Key string `arg:"" help:"Up to 64 KiB. Put -- before a key that starts with a dash."`
}

// callFlags are for commands that make one short call.
type callFlags struct {
	Timeout duration `default:"${timeout}" placeholder:"D" help:"How long to try to connect, and then to call (${default})."`
}

// streamFlags are for commands that make many calls.
type streamFlags struct {
	Timeout duration `default:"${timeout}" placeholder:"D" help:"How long to try to connect, and then each call (${default}). The whole has no limit."`
}

// reportFlags are for commands that print a result.
type reportFlags struct {
	JSON bool `help:"Print JSON."`
}
