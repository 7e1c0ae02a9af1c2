package httpapi

import "net"

// Limits replace those of the defaults that are not zero here.
type Limits struct{ Connections, Watches, Listings, Lookups, HeadBytes, BodyBytes int64 }

// SpareConnections are taken beyond the limit.
const SpareConnections = spareConnections

// NewWithin is New with smaller limits.
func NewWithin(l net.Listener, cfg Config, changes Limits) *Server {
	limits := defaultLimits()
	for limit, change := range map[*int64]int64{
		&limits.connections: changes.Connections, &limits.watches: changes.Watches, &limits.listings: changes.Listings,
		&limits.lookups: changes.Lookups, &limits.headBytes: changes.HeadBytes, &limits.bodyBytes: changes.BodyBytes,
	} {
		if change != 0 {
			*limit = change
		}
	}
	return newServer(l, cfg, limits)
}
