package transport

import (
	"sync"
	"sync/atomic"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A queue holds the frames that wait for one stream. Its writer starts with the first of them.
type queue struct {
	link   *Link
	stream stream
	size   atomic.Int64 // bytes that QUIC has not taken yet
	budget *budget      // nil if its buffers count against none
	flow   flow
	window window // if the stream has one

	mu        sync.Mutex
	charged   int // bytes of the budget
	buffers   []*buffer
	codec     wire.Codec
	frames    uint64 // ever pushed
	connected bool
	sealed    bool          // takes no more frames; the writer ends the stream after the last
	wake      chan struct{} // nil until the writer starts
}

// gathered encodes a small frame straight into the queue's last buffer, if that has room. Otherwise
// the frame needs a buffer of its own, and push.
func (q *queue) gathered(kind wire.Kind, call uint64, body wire.Body) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.buffers) == 0 || q.sealed || body == nil {
		return false
	}
	last := q.buffers[len(q.buffers)-1]
	used := len(last.data)
	room := min(min(cap(last.data), batchSize)-used, LargeFrame)
	if room <= headerSize {
		return false
	}
	frame, size := q.codec.AppendWithin(appendHeader(last.data[used:used:used+room], kind, call), body)
	if frame == nil {
		return false
	}
	setLength(frame)
	last.data = last.data[:used+size]
	q.frames++
	q.size.Add(int64(size))
	return true
}

// push takes over a buffer with one frame in it.
func (q *queue) push(frame *buffer) {
	pool := &q.link.endpoint.buffers
	q.mu.Lock()
	if !q.sealed {
		q.frames++
		q.size.Add(int64(len(frame.data)))
		n := len(q.buffers)
		if n > 0 && len(q.buffers[n-1].data)+len(frame.data) <= batchSize {
			before := cap(q.buffers[n-1].data)
			q.buffers[n-1] = pool.extend(q.buffers[n-1], frame.data)
			q.charge(cap(q.buffers[n-1].data) - before)
		} else {
			q.charge(cap(frame.data))
			q.buffers, frame = append(q.buffers, frame), nil
		}
		if n == 0 {
			q.wakeWriter()
		}
	}
	q.mu.Unlock()
	if frame != nil {
		pool.put(frame)
	}
}

// charge adds to the queue's part of the budget, or takes from it what is left. It needs q.mu.
func (q *queue) charge(bytes int) {
	if bytes = max(bytes, -q.charged); q.budget != nil && bytes != 0 {
		q.charged += bytes
		q.budget.used.Add(int64(bytes))
	}
}

// wakeWriter needs q.mu.
func (q *queue) wakeWriter() {
	if q.wake == nil && q.connected && len(q.buffers) > 0 {
		q.wake = make(chan struct{}, 1)
		q.link.endpoint.tasks.Go(func() { q.link.failOn(q.write()) })
	}
	poke(q.wake)
}

func (q *queue) connect() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.connected = true
	q.wakeWriter()
}

// seal lets the frames that are queued be the last, and reports whether the stream is in use.
func (q *queue) seal() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.sealed = true
	q.wakeWriter()
	return q.wake != nil
}

func (q *queue) discard() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.sealed, q.buffers = true, nil
	q.charge(-q.charged)
	q.wakeWriter()
}

func (q *queue) pushed() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.frames
}
