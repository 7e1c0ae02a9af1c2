package transport

import "time"

// Limits on an endpoint.
const (
	// MaxLinks bounds the links of an endpoint, accepted and dialled together.
	MaxLinks = 4096
	// MaxHandshakes bounds the incoming connections that have not yet proved the secret.
	MaxHandshakes = 128

	// Beyond this many unproven connections, a dialler must first show that it still listens at
	// its address. That keeps abandoned dials, which pile up during a pause, from taking every
	// place.
	trustedHandshakes = MaxHandshakes / 4
)

// Limits on a link. A queue that is under its limit takes one more frame of any size.
const (
	// MaxCalls bounds the outstanding calls. Beyond it Start waits.
	MaxCalls = 1 << slotBits
	// MaxRequestQueue bounds the bytes of small requests that wait to leave, and again those of
	// large ones. Beyond it Start waits.
	MaxRequestQueue = 32 << 20
	// MaxReplyQueue bounds the bytes of replies that wait to leave. Beyond it no request is read.
	MaxReplyQueue = 32 << 20
	// MaxControlQueue bounds the bytes that wait in the Control lane. Beyond it Send drops.
	MaxControlQueue = 4 << 20
	// MaxDataQueue bounds the bytes that wait in the Data lane. Beyond it Send drops.
	MaxDataQueue = 128 << 20

	slotBits        = 14       // a call's ID is a sequence number, then its slot in this many bits
	largeFrame      = 32 << 10 // larger requests and replies have streams of their own
	maxSessionFrame = 1 << 10
	maxSessionQueue = 64 << 10
	maxReason       = 500 // bytes of text in a QUIC close, which must fit one packet
)

// QUIC settings.
const (
	initialPacketSize   = 1200 // fits a path MTU of 1280; discovery raises it
	initialStreamWindow = 512 << 10
	maxStreamWindow     = 4 << 20
	// Streams that are not being read can never use this up, so they never block the others.
	connectionWindow = 2 * uint64(streamCount) * maxStreamWindow
	socketBuffer     = 7 << 20
)

// Times.
const (
	handshakeTimeout = 5 * time.Second
	redialBackoff    = 100 * time.Millisecond
	silenceMemory    = time.Second // for which an unanswered dial counts against the next

	leaveTimeout = time.Second
	replyGrace   = 250 * time.Millisecond // of leaveTimeout, for replies that the Handler still owes

	sweepInterval = 20 * time.Second
	idleSweeps    = 3
	// Links close gracefully long before QUIC would drop them.
	quicIdleTimeout = 2 * (idleSweeps + 1) * sweepInterval
)
