package resp_test

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/ringlet-dht/ringlet/dht"
	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/nodetest"
)

// nodeDoor starts a node with its own Redis door, and returns the door's address.
func nodeDoor(t *testing.T, change func(*node.Config)) string {
	return steadyRing(t, 1, nodetest.Configure(func(_ int, cfg *node.Config) {
		cfg.Redis = "127.0.0.1:0"
		change(cfg)
	})).Node(0).Doors().Redis
}

// run runs a program, and checks that it prints each of wanted, and no complaint.
func run(t *testing.T, input string, cmd *exec.Cmd, wanted ...string) {
	t.Helper()
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil || strings.Contains(string(output), "WARNING") || strings.Contains(string(output), "ERR") {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, output)
	}
	for _, want := range wanted {
		if !strings.Contains(string(output), want) {
			t.Errorf("%v does not print %q:\n%s", cmd.Args, want, output)
		}
	}
}

// The same for go-redis is in a module of its own, in the folder goredis.
func TestF24ClientsWorkWithTheirDefaults(t *testing.T) {
	addr := nodeDoor(t, func(*node.Config) {})
	_, port, err := net.SplitHostPort(addr)
	check(t, err)
	tool := func(t *testing.T, name, args string) *exec.Cmd {
		need(t, name)
		return exec.CommandContext(t.Context(), name, strings.Fields("-p "+port+" "+args)...)
	}

	t.Run("valkey-cli", func(t *testing.T) {
		run(t, "SET cli:a 'hello there'\nGET cli:a\nINCRBY cli:n 42\n", tool(t, "valkey-cli", ""), "OK\nhello there\n42\n")
		run(t, "", tool(t, "valkey-cli", "-3 INFO"), "redis_version:7.2.4", "ringlet_replicas:3")
		run(t, "\uFEFF"+strings.Repeat("INCR cli:n\r\n", 1000), tool(t, "valkey-cli", "--pipe"), "errors: 0, replies: 1000")
		run(t, "", tool(t, "valkey-cli", "--scan --pattern cli:*"), "cli:a", "cli:n")
		run(t, "", tool(t, "valkey-cli", "--bigkeys"), "Biggest string found")
	})
	t.Run("valkey-benchmark", func(t *testing.T) {
		run(t, "", tool(t, "valkey-benchmark", "-n 200 -t ping,set,get,incr,mset -q"), "PING_INLINE: ", "SET: ", "GET: ", "MSET (10 keys): ")
		run(t, "", tool(t, "valkey-benchmark", "-n 3200 -r 1000 -P 32 -t set,get -q"), "GET: ")
		dial(t, addr).want("GET counter:__rand_int__", bulk("200"))
	})
	for _, library := range []string{"ioredis", "redis"} {
		t.Run("npm "+library, func(t *testing.T) {
			need(t, "node")
			if os.Getenv("NODE_PATH") == "" {
				missing(t, "NODE_PATH to name a node_modules that has ioredis and redis")
			}
			run(t, "", exec.CommandContext(t.Context(), "node", "testdata/clients.js", library, port), "all as expected")
		})
	}
	t.Run("valkey-go", func(t *testing.T) { useValkeyGo(t, valkey.ClientOption{InitAddress: []string{addr}}) })
}

func TestANodeWithASecretAndTLSWantsTheClientKey(t *testing.T) {
	secret := string(dht.NewSecret())
	issuer := httptest.NewTLSServer(nil) // only for its certificate
	issuer.Close()
	roots := x509.NewCertPool()
	roots.AddCert(issuer.Certificate())
	addr := nodeDoor(t, func(cfg *node.Config) { cfg.Secret, cfg.TLS = []byte(secret), issuer.TLS })

	c, err := tls.Dial("tcp", addr, &tls.Config{RootCAs: roots})
	check(t, err)
	p := newPeer(t, c)
	p.want("GET k", "-NOAUTH")
	p.want("AUTH "+secret, "-WRONGPASS")
	p.want("AUTH "+dht.ClientKey([]byte(secret)), "+OK")
	// More than sockets hold in either direction, so the door must read while it writes.
	const echoes = 24
	value := strings.Repeat("v", 1<<20)
	p.send(strings.Repeat(encode("ECHO", value), echoes))
	for range echoes {
		p.expect(bulk(value))
	}

	useValkeyGo(t, valkey.ClientOption{
		InitAddress: []string{addr}, Password: dht.ClientKey([]byte(secret)), TLSConfig: &tls.Config{RootCAs: roots},
	})
}

func useValkeyGo(t *testing.T, options valkey.ClientOption) {
	client, err := valkey.NewClient(options)
	check(t, err)
	defer client.Close()
	ctx, b := t.Context(), client.B()
	replies := client.DoMulti(ctx,
		b.Set().Key("go").Value("41").Nx().Ex(time.Hour).Build(), b.Incr().Key("go").Build(), b.Get().Key("none").Build())
	if n, err := replies[1].AsInt64(); n != 42 || err != nil || !valkey.IsValkeyNil(replies[2].Error()) {
		t.Errorf("got %v", replies)
	}

	// Nothing would tell the client of a change, so nothing may get into its cache.
	for range 2 {
		for name, cached := range map[string]valkey.Cacheable{
			"GET":        b.Get().Key("go").Cache(),
			"MGET":       b.Mget().Key("go").Cache(),
			"static GET": b.Get().Key("go").Cache().ToStaticTTL(),
		} {
			if err := client.DoCache(ctx, cached, time.Hour).Error(); err == nil || !strings.Contains(err.Error(), "DisableCache") {
				t.Errorf("DoCache of %s gives %v", name, err)
			}
		}
	}
	if got, err := client.Do(ctx, b.Get().Key("go").Build()).ToString(); got != "42" || err != nil {
		t.Errorf("after DoCache, GET gives %q, %v", got, err)
	}
}
