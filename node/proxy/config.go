package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/rs/zerolog"
)

// KeyHeader is the header that names a request's key.
const KeyHeader = "X-Ring-Key"

// DefaultMaxConnections is how many clients a proxy serves at once unless its Config says otherwise.
const DefaultMaxConnections = 10_000

// maxBackendURL has room for the longest name in DNS.
const maxBackendURL = 300

// Config has a proxy's settings. The zero value works. Proxies agree on a request's backend only
// if they have the same Cookie, Query and Health.
type Config struct {
	// Cookie and Query name a cookie and a query parameter. A request's key is the first that is
	// not empty of its KeyHeader, that cookie, that parameter and its path.
	Cookie, Query string
	// Health is the path, such as /healthz, at which a healthy backend answers a GET with a status
	// below 400. Without one, a backend is healthy if it answers for / with a status below 500.
	Health string
	// MaxConnections limits the clients' connections, WebSockets included.
	MaxConnections int
	// Log takes the proxy's messages. The zero value discards them.
	Log zerolog.Logger
	// BackendTLS is for https backends, if the system's roots are not enough.
	BackendTLS *tls.Config
	// Dial makes the connections to backends, in place of plain TCP.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
}

// Check returns what is wrong with the settings, if anything.
func (c *Config) Check() error {
	if c.Cookie != "" && (&http.Cookie{Name: c.Cookie}).Valid() != nil {
		return fmt.Errorf("%q cannot be the name of a cookie: give the name alone, such as session", c.Cookie)
	}
	if strings.ContainsAny(c.Query, "?=&") {
		return fmt.Errorf("%q is not the name of a query parameter: give the name alone, such as user", c.Query)
	}
	if _, err := url.ParseRequestURI(c.Health); c.Health != "" && (err != nil || c.Health[0] != '/' || strings.ContainsAny(c.Health, " #")) {
		return fmt.Errorf("the health check takes a path such as /healthz, not %q", c.Health)
	}
	if c.MaxConnections < 0 {
		return fmt.Errorf("the limit on connections must be above zero, not %d", c.MaxConnections)
	}
	return nil
}

// ParseBackend returns the URL of a backend in its one canonical form, or says what is wrong with
// it. A backend is http:// or https://, a host and perhaps a port.
func ParseBackend(text string) (*url.URL, error) {
	if strings.Contains(text, "@") { // and so the text must not be repeated
		return nil, errors.New("a backend's URL cannot have a user or password, since the whole ring is told it")
	}
	if len(text) > maxBackendURL {
		return nil, fmt.Errorf("a backend's URL has at most %d bytes, not %d", maxBackendURL, len(text))
	}
	u, err := parseOrigin(text)
	if err != nil {
		return nil, fmt.Errorf("the backend %q is not a URL such as http://10.0.0.1:8080: %w", text, err)
	}
	return u, nil
}

func parseOrigin(text string) (*url.URL, error) {
	lower := strings.ToLower(text)
	if !strings.HasPrefix(lower, "http://") && !strings.HasPrefix(lower, "https://") {
		return nil, errors.New("it must start with http:// or https://")
	}
	u, err := url.Parse(text)
	if err != nil {
		return nil, errors.Unwrap(err) // without the text again
	}
	host := u.Hostname()
	ip, notIP := netip.ParseAddr(host)
	port, badPort := strconv.ParseUint(u.Port(), 10, 16)
	switch {
	case host == "":
		return nil, errors.New("it has no host")
	case notIP != nil && strings.ContainsFunc(host, func(r rune) bool { return !strings.ContainsRune(nameLetters, r) }):
		return nil, errors.New("its host is neither a DNS name nor an IP address (with brackets for IPv6)")
	case ip.Zone() != "":
		return nil, errors.New("its address has a zone, which means nothing on other machines")
	case ip.Unmap().IsUnspecified():
		return nil, fmt.Errorf("%s is an address to listen on: give one at which proxies can reach the server", host)
	case u.Port() != "" && (badPort != nil || port == 0):
		return nil, errors.New("its port must be from 1 to 65535")
	case u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("it cannot have a path or query, since requests keep their own")
	}
	if ip.Is6() {
		host = "[" + ip.String() + "]"
	}
	if usual := u.Scheme == "http" && port == 80 || u.Scheme == "https" && port == 443; u.Port() != "" && !usual {
		host += ":" + strconv.FormatUint(port, 10)
	}
	return &url.URL{Scheme: u.Scheme, Host: strings.ToLower(host)}, nil
}

const nameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

// key returns what a request is routed on.
func (c *Config) key(r *http.Request) string {
	if values := r.Header[KeyHeader]; len(values) > 0 && values[0] != "" {
		return values[0]
	}
	if c.Cookie != "" {
		if cookie, err := r.Cookie(c.Cookie); err == nil && cookie.Value != "" {
			return cookie.Value
		}
	}
	if c.Query != "" && r.URL.RawQuery != "" {
		if value := r.URL.Query().Get(c.Query); value != "" {
			return value
		}
	}
	return r.URL.Path
}
