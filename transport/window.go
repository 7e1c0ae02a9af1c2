package transport

import (
	"sync/atomic"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// All of a peer's streams share its socket, so a small frame waits for every packet that is ahead of
// it there. QUIC's own windows grow until that is megabytes. So the writer of a stream of large frames
// stays only a little ahead of its reader, which tells it how far it has come.
const (
	// A window grows with the round trip, to allow for so many bytes a second:
	fastRate = 512 << 20 // at the shortest one
	slowRate = 16 << 20  // at the present one, if the path has grown longer or is crowded

	reportsPerWindow = 3
)

// leastWindow is zero for a stream that has none.
func (s stream) leastWindow() uint64 {
	switch s {
	case bulkLane, largeRequests:
		return 64 << 10
	case largeReplies: // they queue at a client, where they hold up no other's calls
		return 256 << 10
	}
	return 0
}

func (s stream) windowed() bool { return s.leastWindow() > 0 }

// progress is how much of a stream has been read, after its first byte.
type progress struct {
	stream stream
	bytes  uint64
}

func (p *progress) Code(c *wire.Codec) {
	wire.Uint(c, &p.stream)
	wire.Uint(c, &p.bytes)
	c.Require(p.stream.windowed(), "progress on a stream without a window")
}

// A window is the writer's side.
type window struct {
	written uint64
	read    atomic.Uint64
	moved   signal
}

func (w *window) advance(read uint64) {
	w.read.Store(read)
	w.moved.notify()
}

// awaitWindow waits until some of so many bytes may be written, and returns how many, or zero if the link fails.
func (q *queue) awaitWindow(bytes int) int {
	l, w := q.link, &q.window
	path := l.session.Load().conn.ConnectionStats()
	size := uint64(max(float64(q.stream.leastWindow())+path.MinRTT.Seconds()*fastRate, path.SmoothedRTT.Seconds()*slowRate))
	ahead := func() uint64 { return w.written - min(w.read.Load(), w.written) }
	var room uint64
	if !w.moved.await(l.ctx.Done(), func() bool { room = size - min(ahead(), size); return room > 0 }) {
		return 0
	}
	room = min(room, uint64(bytes))
	w.written += room
	return int(room)
}

// A tellingSource is the reader's side.
type tellingSource struct {
	source
	link *Link
	read progress
	told uint64
}

func (s *tellingSource) Read(p []byte) (int, error) {
	n, err := s.source.Read(p)
	if s.read.bytes += uint64(n); s.read.bytes-s.told >= s.read.stream.leastWindow()/reportsPerWindow && s.link.mayTell() {
		s.told = s.read.bytes
		s.link.tell(kindProgress, &s.read)
	}
	return n, err
}
