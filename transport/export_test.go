package transport

// BytesSent returns what QUIC has sent on an established link.
func BytesSent(l *Link) uint64 { return l.session.Load().conn.ConnectionStats().BytesSent }
