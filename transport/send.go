package transport

import (
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A stream is one of a link's kinds of traffic. The session stream goes both ways and is opened
// by the dialler. Each of the others goes one way, is opened on first use, and starts with its
// number in one byte.
type stream uint8

const (
	sessionStream stream = iota
	controlLane          // the lanes are in the order of wire.Lane
	dataLane
	bulkLane
	smallRequests
	largeRequests
	smallReplies
	largeReplies
	streamCount
)

// Send queues a one-way message, which it encodes before it returns. It never blocks and never
// calls the Handler. The message is dropped if the link fails, if the lane's queue is over its
// limit, or if it does not fit a frame.
func (l *Link) Send(lane wire.Lane, m wire.Message) {
	e := l.endpoint
	q, limit := &l.queues[controlLane+stream(lane)], int64(MaxDataQueue)
	if lane == wire.Control {
		limit = MaxControlQueue
	}
	if l.state() == failed {
		return
	}
	if l.silent.Load() {
		l.doubt()
	}
	if q.size.Load() >= limit {
		e.warnings.Warn().Stringer("peer", l.Peer()).Int64("limit", limit).
			Msg("dropping messages to a peer that does not keep up")
		return
	}
	if q.gathered(m.Kind(), 0, m) {
		return
	}
	if frame := e.buffers.encode(m.Kind(), 0, m); frame.bodySize() > wire.MaxFrame {
		e.warnings.Error().Stringer("peer", l.Peer()).Err(tooLarge(frame.bodySize())).Msg("dropping a message")
	} else {
		q.push(frame)
	}
}

// Reply answers a call, during Handle or later, from any goroutine. Like Send it encodes body
// before it returns and never blocks. A nil body is an empty one. If the endpoint is at MaxReplying,
// a large reply is dropped and its caller is told so.
func (l *Link) Reply(call uint64, body wire.Body) {
	if b := &l.endpoint.replying; b.used.Load() >= MaxReplying && body != nil {
		// Measured, not encoded: a queue of reads for large values must not cost a copy each.
		if size := int64(wire.Size(body)); size > freeBytes && !b.admits(l.replyBacklog()+size, MaxReplying) {
			l.answer(kindDropped, call, nil)
			return
		}
	}
	l.answer(kindReply, call, body)
}

func (l *Link) answer(kind wire.Kind, call uint64, body wire.Body) {
	if call == 0 || l.queues[smallReplies].gathered(kind, call, body) {
		return
	}
	frame := l.endpoint.buffers.encode(kind, call, body)
	switch size := frame.bodySize(); {
	case size > wire.MaxFrame:
		l.answer(kindOversize, call, textOf(tooLarge(size)))
	case size > LargeFrame:
		l.queues[largeReplies].push(frame)
	default:
		l.queues[smallReplies].push(frame)
	}
}

// mayTell reports false if the peer reads none of what it is told.
func (l *Link) mayTell() bool { return l.queues[sessionStream].size.Load() < maxSessionQueue }

// tell sends one of the transport's own messages.
func (l *Link) tell(kind wire.Kind, body wire.Body) {
	l.queues[sessionStream].push(l.endpoint.buffers.encode(kind, 0, body))
}
