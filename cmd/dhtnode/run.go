package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/node"
)

var errNoHandover = errors.New("the ring will treat this node as failed")

// A loggedError is already in the log, which a line in another format would spoil.
type loggedError struct{ error }

func (e loggedError) Unwrap() error { return e.error }

type runCmd struct {
	Listen    string   `group:"Flags of a node:" placeholder:"ADDR" default:"${listen}" help:"UDP address for peers and clients (${default}). Off loopback it needs a secret."`
	Advertise string   `group:"Flags of a node:" placeholder:"ADDR" help:"How others reach this node, if not at --listen."`
	DataDir   string   `group:"Flags of a node:" placeholder:"DIR" help:"Where the node keeps its identity, ring state and keys (dht-data/<port>)."`
	Memory    bool     `group:"Flags of a node:" help:"Keep nothing on disk, and so take no --data-dir."`
	Weight    weight   `group:"Flags of a node:" placeholder:"W" help:"This node's share of the keys (1)."`
	Positions count    `group:"Flags of a node:" placeholder:"N" help:"How many points of the ring it stands on (${positions} per unit of weight)."`
	Position  points   `group:"Flags of a node:" placeholder:"HEX,..." help:"Stand on exactly these points instead."`
	Replicas  count    `group:"Flags of a node:" placeholder:"N" help:"Copies of each key (${replicas}). The founder sets it; joiners adopt it."`
	Lease     duration `group:"Flags of a node:" placeholder:"D" help:"Lease period, and so about how long a failover takes (${lease}). The founder sets it too."`
	LogLevel  string   `group:"Flags of a node:" placeholder:"LEVEL" default:"info" enum:"trace,debug,info,warn,error" help:"trace, debug, info, warn or error (${default})."`
	LogFormat string   `group:"Flags of a node:" placeholder:"FORMAT" default:"auto" enum:"auto,console,json" help:"console or json (auto: console on a terminal)."`
}

func (c *runCmd) Run(ctx context.Context, via *access) error {
	if c.Memory && c.DataDir != "" {
		return errors.New("--memory keeps nothing on disk, so it cannot go with --data-dir; give one of them (also check DHT_MEMORY and DHT_DATA_DIR)")
	}
	log, err := c.logger()
	if err != nil {
		return err
	}
	secret, err := via.secret()
	if err != nil {
		return err
	}
	tuneCollector()

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	signal.Ignore(syscall.SIGPIPE) // Ctrl-C also ends a pipe that reads the log, and the handover must go on
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- c.serve(ctx, node.Config{
			Listen: c.Listen, Advertise: c.Advertise, Seeds: via.Seed, Secret: secret, DataDir: c.dataDir(), Memory: c.Memory,
			Weight: float64(c.Weight), Positions: int(c.Positions), Points: c.Position,
			Replicas: int(c.Replicas), Lease: time.Duration(c.Lease), Log: log,
		})
	}()

	select {
	case err = <-ended:
	case received := <-signals:
		log.Info().Stringer("signal", received).Msg("stopping; a second signal skips the handover")
		stop()
		select {
		case err = <-ended:
		case <-signals:
			err = fmt.Errorf("stopped at once by a second signal; %w", errNoHandover)
		}
	}
	if err != nil {
		log.Error().Msg(printable(err.Error(), ""))
		return loggedError{err}
	}
	log.Info().Msg("stopped")
	return nil
}

func (c *runCmd) dataDir() string {
	if c.DataDir != "" || c.Memory {
		return c.DataDir
	}
	_, port, _ := net.SplitHostPort(c.Listen) // the node refuses an address without one
	return filepath.Join("dht-data", port)
}

// serve runs a node until ctx ends or the node is told to leave.
func (c *runCmd) serve(ctx context.Context, cfg node.Config) error {
	n, err := node.Start(ctx, cfg)
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	select {
	case <-n.Done():
		if err := n.Err(); err != nil {
			return fmt.Errorf("%w; %w", err, errNoHandover)
		}
		return nil
	case <-ctx.Done():
	}
	if err := n.Close(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("%w; %w", err, errNoHandover)
	}
	return nil
}

func (c *runCmd) logger() (zerolog.Logger, error) {
	level, err := zerolog.ParseLevel(c.LogLevel)
	if err != nil {
		return zerolog.Logger{}, err
	}
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	log := zerolog.New(os.Stderr)
	if terminal := isTerminal(os.Stderr); c.LogFormat == "console" || c.LogFormat == "auto" && terminal {
		log = zerolog.New(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: "15:04:05.000", NoColor: !terminal})
	}
	return log.Level(level).With().Timestamp().Logger(), nil
}
