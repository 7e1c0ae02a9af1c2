package httpapi

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// protect makes an answer inert in a browser: not guessed at, run, embedded, framed or kept.
func protect(h http.Header) {
	values := []string{"nosniff", "sandbox; default-src 'none'; frame-ancestors 'none'", "same-origin", "no-store"}
	h["X-Content-Type-Options"] = values[0:1:1] // one allocation for all four
	h["Content-Security-Policy"] = values[1:2:2]
	h["Cross-Origin-Resource-Policy"] = values[2:3:3]
	h["Cache-Control"] = values[3:4:4]
}

// checkSite refuses what a browser sends on behalf of a page from elsewhere, with whatever
// password it remembers. Following a link to the ring's page is harmless, and allowed.
func checkSite(r *http.Request) error {
	const refusal = "refused: a web page from another origin may not use this port"
	if origin := r.Header.Get("Origin"); origin != "" {
		if _, host, ok := strings.Cut(origin, "://"); !ok || !strings.EqualFold(host, r.Host) {
			return refuse(http.StatusForbidden, refusal)
		}
	}
	if r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document" {
		return nil
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return nil
	}
	return refuse(http.StatusForbidden, refusal)
}

// admit wants the key, if there is one. If not, it wants a host name that nobody else controls: a
// page can point its own name at this machine (DNS rebinding), and is then of the same origin.
// Such a page would not have the key.
func (s *Server) admit(r *http.Request) error {
	switch {
	case s.cfg.Key == "" && !fixedHost(r.Host):
		return refuse(http.StatusForbidden, "refused: on a ring without a secret, the host must be an IP address or localhost")
	case s.cfg.Key != "" && subtle.ConstantTimeCompare([]byte(givenKey(r)), []byte(s.cfg.Key)) != 1:
		return refuse(http.StatusUnauthorized,
			"refused: give the key that `dhtnode secret --client` prints, as a bearer token or a Basic password")
	}
	return nil
}

// fixedHost reports whether a Host header means the same whatever the DNS says.
func fixedHost(host string) bool {
	name := strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
	if host == "" || name == "localhost" || strings.HasSuffix(name, ".localhost") { // no browser leaves it out
		return true
	}
	_, err := netip.ParseAddr(name)
	return err == nil
}

func givenKey(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	_, password, _ := r.BasicAuth()
	return password
}
