// Package valkeytest runs Valkey servers for tests.
package valkeytest

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/valkey-io/valkey-go"
)

// A Server is a valkey-server process, which ends with its test.
type Server struct {
	Addr, Port string
	// BusPort is where other nodes of a cluster reach it.
	BusPort string
	Process *os.Process

	t      *testing.T
	client valkey.Client
}

// Start runs a server with these further arguments. Without valkey-server on PATH it skips the
// test, or fails it if CI is set.
func Start(t *testing.T, args ...string) *Server {
	t.Helper()
	if _, err := exec.LookPath("valkey-server"); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal("valkey-server must be on PATH when CI is set")
		}
		t.Skip("skipped: valkey-server is not on PATH")
	}
	ports := freePorts(t, 2)
	s := &Server{Addr: "127.0.0.1:" + ports[0], Port: ports[0], BusPort: ports[1], t: t}
	dir := t.TempDir()
	cmd := exec.Command("valkey-server", append([]string{
		"--bind", "127.0.0.1", "--port", s.Port, "--cluster-port", s.BusPort, "--dir", dir, "--logfile", "log",
		"--save", "", "--repl-diskless-sync-delay", "0",
	}, args...)...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	s.Process = cmd.Process
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // the test may have done so
		_ = cmd.Wait()         // and either way it died of a signal
	})
	Eventually(t, "valkey-server to listen", func() bool {
		log, err := os.ReadFile(filepath.Join(dir, "log"))
		return err == nil && strings.Contains(string(log), "Ready to accept connections")
	})
	return s
}

func freePorts(t *testing.T, n int) (ports []string) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = l.Close() }() // nothing was sent on it
		ports = append(ports, strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

// Do runs a command whose reply is text, and fails the test on an error.
func (s *Server) Do(command ...string) string {
	s.t.Helper()
	if s.client == nil {
		client, err := valkey.NewClient(valkey.ClientOption{InitAddress: []string{s.Addr}, ForceSingleClient: true, DisableCache: true})
		if err != nil {
			s.t.Fatal(err)
		}
		s.client = client
		s.t.Cleanup(client.Close)
	}
	reply, err := s.client.Do(context.Background(), s.client.B().Arbitrary(command...).Build()).ToString()
	if err != nil {
		s.t.Fatalf("%v: %v", command, err)
	}
	return reply
}

// Await repeats a command until its reply contains text.
func (s *Server) Await(text string, command ...string) {
	s.t.Helper()
	Eventually(s.t, text, func() bool { return strings.Contains(s.Do(command...), text) })
}

// Eventually waits for a condition, and fails the test if it takes half a minute.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
