package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/ringlet-dht/ringlet/node"
)

var errNoHandover = errors.New("the ring will treat this node as failed")

type runCmd struct {
	Listen      string    `group:"Flags of a node:" placeholder:"ADDR" default:"${listen}" help:"UDP address for peers and clients (${default}). Off loopback it needs a secret."`
	Advertise   string    `group:"Flags of a node:" placeholder:"ADDR" help:"How others reach this node, if not at --listen."`
	Expect      count     `group:"Flags of a node:" placeholder:"N" help:"Found no ring before N seeds answer, as when DNS lists them one by one (1)."`
	DataDir     string    `group:"Flags of a node:" placeholder:"DIR" help:"Where the node keeps its identity, ring state and keys (dht-data/<port>)."`
	Memory      bool      `group:"Flags of a node:" help:"Keep nothing on disk, and so take no --data-dir."`
	MaxMemory   byteCount `group:"Flags of a node:" placeholder:"SIZE" help:"The most that its keys may take, such as 256MiB (half of the machine or cgroup)."`
	Zone        string    `group:"Flags of a node:" placeholder:"NAME" help:"Its failure domain. Copies go to distinct zones."`
	Weight      weight    `group:"Flags of a node:" placeholder:"W" help:"This node's share of the keys (1)."`
	Positions   count     `group:"Flags of a node:" placeholder:"N" help:"How many points of the ring it stands on (${positions} per unit of weight)."`
	Position    points    `group:"Flags of a node:" placeholder:"HEX,..." help:"Stand on exactly these points instead."`
	Replicas    count     `group:"Flags of a node:" placeholder:"N" help:"Copies of each key (${replicas}). The founder sets it; joiners adopt it."`
	Lease       duration  `group:"Flags of a node:" placeholder:"D" help:"Lease period, and so about how long a failover takes (${lease}). The founder sets it too."`
	Mode        string    `group:"Flags of a node:" placeholder:"MODE" help:"When full, store refuses writes and cache evicts keys (store). The founder sets it too."`
	Redis       string    `group:"Flags of its doors:" placeholder:"ADDR" help:"Serve Redis clients at this TCP address."`
	HTTP        string    `group:"Flags of its doors:" placeholder:"ADDR" help:"Serve keys, metrics and the ring's page over HTTP at this address."`
	TLSCert     string    `group:"Flags of its doors:" placeholder:"FILE" and:"tls" help:"Serve both over TLS, with this PEM certificate."`
	TLSKey      string    `group:"Flags of its doors:" placeholder:"FILE" and:"tls" help:"The certificate's private key."`
	Pprof       bool      `group:"Flags of its doors:" help:"Serve Go's profiles at /debug/pprof of --http."`
	Backend     string    `group:"Flags of its doors:" placeholder:"URL" help:"Offer this server to the ring's proxies."`
	Proxy       string    `group:"Flags of its doors:" placeholder:"ADDR" help:"Take requests here, and send each to the backend that owns its key."`
	ProxyCookie string    `group:"Flags of its doors:" placeholder:"NAME" help:"Without the header X-Ring-Key, route on this cookie (else on the path)."`
	ProxyQuery  string    `group:"Flags of its doors:" placeholder:"NAME" help:"Without either, route on this query parameter."`
	ProxyHealth string    `group:"Flags of its doors:" placeholder:"PATH" help:"Where a healthy backend answers below status 400 (/, below 500)."`
	LogLevel    string    `group:"Flags of a node:" placeholder:"LEVEL" default:"info" enum:"trace,debug,info,warn,error" help:"trace, debug, info, warn or error (${default})."`
	LogFormat   string    `group:"Flags of a node:" placeholder:"FORMAT" default:"auto" enum:"auto,console,json" help:"console or json (auto: console on a terminal)."`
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
	tlsConfig, err := c.tlsConfig()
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
		ended <- serve(ctx, node.Config{
			Listen: c.Listen, Advertise: c.Advertise, Seeds: via.Seed, Secret: secret, DataDir: c.dataDir(), Memory: c.Memory,
			Weight: float64(c.Weight), Positions: int(c.Positions), Points: c.Position,
			Replicas: int(c.Replicas), Lease: time.Duration(c.Lease), Mode: node.Mode(strings.ToLower(c.Mode)), Log: log,
			Expect: int(c.Expect), Zone: c.Zone, MaxMemory: cmp.Or(int64(c.MaxMemory), node.MachineMemory()/2),
			Redis: c.Redis, HTTP: c.HTTP, TLS: tlsConfig, Pprof: c.Pprof, Backend: c.Backend, Proxy: c.Proxy,
			ProxyCookie: c.ProxyCookie, ProxyQuery: c.ProxyQuery, ProxyHealth: c.ProxyHealth,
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

func (c *runCmd) tlsConfig() (*tls.Config, error) {
	if c.TLSCert == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("cannot use --tls-cert %s with --tls-key %s: %w", c.TLSCert, c.TLSKey, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, nil
}

func (c *runCmd) dataDir() string {
	if c.DataDir != "" || c.Memory {
		return c.DataDir
	}
	_, port, _ := net.SplitHostPort(c.Listen) // the node refuses an address without one
	return filepath.Join("dht-data", port)
}

// serve runs a node until ctx ends or the node is told to leave.
func serve(ctx context.Context, cfg node.Config) error {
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
