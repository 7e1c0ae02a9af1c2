package transport

import (
	"context"
	"io"
	"runtime"
	"time"
)

const (
	urgent     = 0 // a QUIC priority; streams without it take turns
	maxYields  = 4
	writePiece = 256 << 10
)

// write sends whatever is queued, until the queue is sealed.
func (q *queue) write() error {
	l := q.link
	out, err := q.open()
	if err != nil {
		return err
	}
	var batch []*buffer
	var blind blindWrites
	for sealed := false; !sealed; {
		<-q.wake
		if q.stream > controlLane {
			q.gather()
		}
		q.mu.Lock()
		batch, q.buffers, sealed = q.buffers, batch[:0], q.sealed
		q.mu.Unlock()

		l.used.Store(true)
		for i, b := range batch {
			if q.stream != sessionStream && blind.add(l, len(b.data)) {
				l.doubt()
			}
			if err := q.writeBuffer(out, b); err != nil {
				return err
			}
			batch[i] = nil
		}
	}
	if l.state() == failed { // an end of stream would claim that nothing was dropped
		return nil
	}
	return out.Close()
}

// writeBuffer sends b in pieces, so that the patrol can tell a slow peer from a stuck one, and
// gives it back.
func (q *queue) writeBuffer(out io.Writer, b *buffer) error {
	l := q.link
	l.writing.Add(1)
	defer l.writing.Add(-1)
	for rest := b.data; len(rest) > 0; {
		n := min(len(rest), writePiece)
		if q.stream.windowed() {
			if n = q.awaitWindow(n); n == 0 {
				return context.Cause(l.ctx)
			}
		}
		if _, err := out.Write(rest[:n]); err != nil {
			return err
		}
		rest = rest[n:]
		q.flow.moved.Add(uint32(n))
	}
	q.flow.moved.Add(leastProgress)
	if q.budget != nil {
		q.mu.Lock()
		q.charge(-cap(b.data))
		q.mu.Unlock()
	}
	q.size.Add(-int64(len(b.data)))
	l.room.notify()
	l.endpoint.buffers.put(b)
	return nil
}

func (q *queue) open() (io.WriteCloser, error) {
	s := q.link.session.Load()
	if q.stream == sessionStream {
		return s.stream, nil
	}
	out, err := s.conn.OpenUniStream()
	if err != nil {
		return nil, err
	}
	if q.stream == controlLane {
		out.SetPriority(urgent, true)
	}
	_, err = out.Write([]byte{byte(q.stream)})
	return out, err
}

// gather lets goroutines that are ready to run add their frames first. Without it a batch holds
// two or three frames, however many callers there are; a sleep would cost a millisecond.
func (q *queue) gather() {
	for range maxYields {
		before := q.size.Load()
		runtime.Gosched()
		if after := q.size.Load(); after == before || after >= batchSize {
			return
		}
	}
}

// blindWrites is what a writer has sent since any packet, even an acknowledgement, last came
// back. It is how a link without calls notices a dead peer at no cost to one that is well.
type blindWrites struct {
	received uint64 // packets, at the first of these writes
	since    time.Time
	bytes    int
}

// blindLimit is under QUIC's smallest congestion window, so the watchdog is on the case before a
// write can block for good.
const blindLimit = 2 * initialPacketSize

// add reports whether the watchdog should look at the link.
func (b *blindWrites) add(l *Link, bytes int) bool {
	if received := l.session.Load().conn.ConnectionStats().PacketsReceived; received != b.received {
		*b = blindWrites{received: received, since: time.Now(), bytes: bytes}
		return bytes > blindLimit
	}
	b.bytes += bytes
	return b.bytes > blindLimit || time.Since(b.since) > pingTicks*tickInterval
}
