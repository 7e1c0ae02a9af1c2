package proxy_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ringlet-dht/ringlet/node"
	"github.com/ringlet-dht/ringlet/node/proxy"
)

func TestBackendHasOneCanonicalURL(t *testing.T) {
	for text, want := range map[string]string{
		"http://10.0.0.1:8080/":    "http://10.0.0.1:8080",
		"HTTP://App_1.Internal:80": "http://app_1.internal",
		"https://app:443":          "https://app",
		"https://app:080":          "https://app:80",
		"http://[2001:DB8:0::1]:9": "http://[2001:db8::1]:9",
	} {
		expect(t, text, must(proxy.ParseBackend(text)).String(), want)
	}
}

func TestNodeRefusesBadSettingsWithTheCause(t *testing.T) {
	for _, c := range []struct {
		cfg  node.Config
		want string
	}{
		{node.Config{Backend: "localhost:8080"}, "must start with http:// or https://"},
		{node.Config{Backend: "unix:///run/app"}, "must start with http:// or https://"},
		{node.Config{Backend: "http://:8080"}, "no host"},
		{node.Config{Backend: "http://0.0.0.0:8080"}, "an address to listen on"},
		{node.Config{Backend: "http://[::]:8080"}, "an address to listen on"},
		{node.Config{Backend: "http://[fe80::1%25eth0]"}, "zone"},
		{node.Config{Backend: "http://a,b"}, "neither a DNS name"},
		{node.Config{Backend: "http://app:http"}, "invalid port"},
		{node.Config{Backend: "http://app:65536"}, "from 1 to 65535"},
		{node.Config{Backend: "http://app:0"}, "from 1 to 65535"},
		{node.Config{Backend: "http://app/api"}, "cannot have a path"},
		{node.Config{Backend: "http://app\r"}, `"http://app\r"`},
		{node.Config{Backend: "http://me:hunter2@app"}, "user or password"},
		{node.Config{Backend: "http://" + strings.Repeat("a", 300)}, "at most 300 bytes"},
		{node.Config{ProxyCookie: "id=1"}, "name of a cookie"},
		{node.Config{ProxyQuery: "?user"}, "name of a query parameter"},
		{node.Config{ProxyHealth: "healthz"}, "path such as /healthz"},
		{node.Config{ProxyHealth: "http://app/healthz"}, "path such as /healthz"},
	} {
		c.cfg.Listen, c.cfg.Memory = "127.0.0.1:0", true
		n, err := node.Start(t.Context(), c.cfg)
		if err == nil {
			n.Kill()
		}
		if !errors.Is(err, node.ErrConfig) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func FuzzParseBackend(f *testing.F) {
	for _, seed := range []string{"http://a", "https://[::1]:8443/", "http://a:?#", "http://[::ffff:1.2.3.4]", "http://::1:80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := proxy.ParseBackend(text)
		if err != nil {
			return
		}
		if again, err := proxy.ParseBackend(u.String()); err != nil || *again != *u {
			t.Errorf("%q is %v, which is %v, %v", text, u, again, err)
		}
	})
}
