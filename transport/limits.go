package transport

import "time"

// Limits on an endpoint.
const (
	// MaxLinks bounds the links of an endpoint, accepted and dialled together.
	MaxLinks = 8192
	// MaxClients bounds the links that clients opened, so that the rest is always there for nodes.
	MaxClients = 4096
	// MaxHandshakes bounds the incoming connections that have not yet proved the secret.
	MaxHandshakes = 128

	// Beyond this many unproven connections, a dialler must first show that it still listens at
	// its address. That keeps abandoned dials, which pile up during a pause, from taking every
	// place.
	trustedHandshakes = MaxHandshakes / 4
)

// Limits on the bytes in flight, over all the links of an endpoint. Beyond them calls fail with
// ErrBusy. Messages between nodes are not counted: nothing that callers do may cost a lease.
const (
	// MaxReceiving bounds the buffers of requests that are arriving.
	MaxReceiving = 128 << 20
	// MaxReplying bounds the buffers of replies that wait to leave. From half of it on, links with
	// a backlog have their requests refused. At the limit a large reply is dropped, and its call lost.
	MaxReplying = 128 << 20

	freeBytes     = 4 << 10   // a link may always hold this much
	modestBytes   = 256 << 10 // and up to this much, while
	modestReserve = 32 << 20  // this lasts, which comes on top of each limit
)

// Limits on a link. A queue that is under its limit takes one more frame of any size.
const (
	// MaxCalls bounds the outstanding calls. Beyond it Start waits.
	MaxCalls = 1 << slotBits
	// MaxRequestQueue bounds the bytes of small requests that wait to leave, and again those of
	// large ones. Beyond it Start waits.
	MaxRequestQueue = 32 << 20
	// MaxReplyQueue bounds the bytes of replies that wait to leave. Beyond it requests wait, and
	// after requestPatience fail with ErrBusy.
	MaxReplyQueue = 32 << 20
	// MaxControlQueue bounds the bytes that wait in the Control lane. Beyond it Send drops.
	MaxControlQueue = 4 << 20
	// MaxDataQueue bounds the bytes that wait in the Data lane, and again in Bulk. Beyond it Send drops.
	MaxDataQueue = 128 << 20
	// LargeFrame is the size above which requests and replies have streams of their own.
	LargeFrame = 32 << 10

	slotBits        = 14      // a call's ID is a sequence number, then its slot in this many bits
	refusalRoom     = 1 << 20 // beyond MaxReplyQueue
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

	requestPatience = 200 * time.Millisecond

	leaveTimeout = time.Second
	replyGrace   = 250 * time.Millisecond // of leaveTimeout, for replies that the Handler still owes

	// A link is closed if it stays inside a frame, or takes none of its replies, for so many patrols.
	leastProgress  = 16 << 10 // bytes of one frame that count as more than staying
	patrolInterval = time.Second
	clientPatience = 10
	shortPatience  = 3 // for any link, while the bytes in flight are at a limit

	warningBurst  = 3 // log lines of one kind in each
	warningPeriod = time.Minute

	sweepInterval = 20 * time.Second
	idleSweeps    = 3
	// Links close gracefully long before QUIC would drop them.
	quicIdleTimeout = 2 * (idleSweeps + 1) * sweepInterval
)
