package transport

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A Handler receives an endpoint's messages. Each link has a reader for each lane and two for
// requests, and they call it concurrently. A reader hands on what it has buffered in batches: Begin,
// Handle for each frame, and End. It waits for nothing in between, so a Handler can hold one lock.
// Readers of requests enter Begin one at a time, so messages wait for that lock behind one of them
// at most, however many links are busy.
type Handler interface {
	// Begin shows the frames that are likely to follow.
	Begin(l *Link, frames []Frame)
	// Handle runs inline on a reader, so later frames of that lane wait for it. An error fails
	// a call with ErrRejected and the error's text; for a one-way frame it closes the link.
	Handle(l *Link, f Frame) error
	// End follows each Begin.
	End(l *Link)
}

// maxBatch is how many frames a Handler gets between Begin and End.
const maxBatch = 128

type noHandler struct{}

func (noHandler) Handle(*Link, Frame) error { return errors.New("this endpoint serves nothing") }
func (noHandler) Begin(*Link, []Frame)      {}
func (noHandler) End(*Link)                 {}

var errUnhandled = errors.New("cannot handle a message")

// readStream hands the frames of one incoming stream on, a bufferful at a time.
func (l *Link) readStream(in source) error {
	var first [1]byte
	if _, err := io.ReadFull(in, first[:]); err != nil {
		return err
	}
	var deliver func(*frameReader) error
	kind := stream(first[0])
	switch kind {
	case controlLane, dataLane, bulkLane:
		deliver = inBatches(l.deliverMessages)
	case smallRequests, largeRequests:
		gate := &l.gates[kind-smallRequests]
		requests := inBatches(func(frames []Frame) (int, error) { return l.deliverRequests(frames, gate) })
		deliver = func(r *frameReader) error {
			if r.caughtUp() {
				gate.waitsUntil = time.Time{}
			}
			return requests(r)
		}
	case smallReplies, largeReplies:
		codec := new(wire.Codec)
		replies := inBatches(func(frames []Frame) (int, error) { return l.deliverReplies(frames, codec) })
		deliver = func(r *frameReader) error {
			l.hear()
			return replies(r)
		}
	default:
		return malformed("unknown stream %d", kind)
	}
	if bit := uint32(1) << first[0]; l.streamsOpened.Or(bit)&bit != 0 {
		return malformed("stream %d was opened twice", first[0])
	}

	if kind.windowed() {
		in = &tellingSource{source: in, link: l, read: progress{stream: kind}}
	}
	r := &frameReader{src: in, limit: wire.MaxFrame}
	if kind == smallRequests || kind == largeRequests || l.client() {
		r.budget = &l.endpoint.receiving
		l.readers[kind].Store(r)
		defer r.charge(0)
		defer l.readers[kind].Store(nil)
	}
	for l.state() != failed {
		if err := r.fill(); err == io.EOF {
			l.streamsEnded.Add(1)
			l.room.notify()
			return nil
		} else if err != nil {
			return err
		}
		l.used.Store(true)
		if err := deliver(r); err != nil {
			return err
		}
	}
	return nil
}

// inBatches has deliver take the buffered frames. It returns how many of a batch it took.
func inBatches(deliver func([]Frame) (taken int, err error)) func(*frameReader) error {
	var batch []Frame
	return func(r *frameReader) error {
		for {
			for len(batch) < maxBatch {
				f, ok := r.next()
				if !ok {
					break
				}
				batch = append(batch, f)
			}
			if len(batch) == 0 {
				return nil
			}
			taken, err := deliver(batch)
			if err != nil {
				return err
			}
			batch = slices.Delete(batch, 0, taken) // which clears the rest, or it would keep a large buffer alive
		}
	}
}

func (l *Link) deliverMessages(frames []Frame) (int, error) {
	e := l.endpoint
	if e.closing.Load() || l.state() == failed {
		return len(frames), nil
	}
	e.handler.Begin(l, frames)
	defer e.handler.End(l)
	for _, f := range frames {
		if f.Call != 0 {
			return 0, malformed("a call came on a one-way lane")
		}
		if f.Kind == kindBusy {
			return 0, ErrBusy
		}
		if err := e.handler.Handle(l, f); err != nil {
			return 0, fmt.Errorf("%w of kind %d: %w", errUnhandled, f.Kind, err)
		}
	}
	return len(frames), nil
}

// deliverReplies claims its calls together, so that their cache misses overlap.
func (l *Link) deliverReplies(frames []Frame, codec *wire.Codec) (int, error) {
	var calls [maxBatch]*Call
	for _, f := range frames {
		if f.Kind < kindReply || f.Kind > kindDropped {
			return 0, malformed("a frame of kind %d came among replies", f.Kind)
		}
	}
	l.mu.Lock()
	for i := range frames {
		calls[i] = l.calls.take(frames[i].Call)
	}
	l.mu.Unlock()
	l.room.notify()
	for i, c := range calls[:len(frames)] {
		if c != nil {
			c.end(l.decodeReply(codec, frames[i], c.reply))
		}
	}
	return len(frames), nil
}

func (l *Link) decodeReply(codec *wire.Codec, f Frame, reply wire.Body) error {
	switch f.Kind {
	case kindBusy:
		return outcome(ErrNotSent, l.blame(ErrBusy))
	case kindDropped:
		return outcome(ErrLost, l.blame(ErrBusy))
	case kindReply:
		if reply == nil {
			return nil
		}
		if err := codec.Decode(f.Body, reply); err != nil {
			return outcome(ErrLost, l.blame(err))
		}
		return nil
	}
	var why text
	switch err := codec.Decode(f.Body, &why); {
	case err != nil:
		return outcome(ErrLost, l.blame(err))
	case f.Kind == kindRejected:
		return fmt.Errorf("%w by %s: %s", ErrRejected, l.target.Addr, why)
	default:
		return fmt.Errorf("%w: %s could not send its reply: %s", ErrLost, l.target.Addr, why)
	}
}

// readSession serves the transport's own messages. It never calls the Handler, so a peer is
// answered however busy that is.
func (l *Link) readSession(s *session) error {
	var codec wire.Codec
	for {
		f, err := s.frames.read()
		if err == io.EOF {
			return l.peerHasEverything()
		} else if err != nil {
			return err
		}
		l.used.Store(true)
		if err := l.deliverOwn(&codec, f); err != nil {
			return err
		}
	}
}

func (l *Link) deliverOwn(codec *wire.Codec, f Frame) error {
	switch f.Kind {
	case kindPing:
		if l.mayTell() {
			l.tell(kindPong, nil)
		}
	case kindPong:
		l.hear()
	case kindProgress:
		var p progress
		if err := codec.Decode(f.Body, &p); err != nil {
			return err
		}
		l.queues[p.stream].window.advance(p.bytes)
	case kindRegrouped:
		if e := l.endpoint; e.self.ID != 0 {
			e.mu.Lock()
			e.retire(l)
			e.mu.Unlock()
		}
	case kindGoodbye:
		var r receipt
		if err := codec.Decode(f.Body, &r); err != nil {
			return err
		}
		l.peerLeaves(r)
	case kindSealed:
		tally := new(streamTally)
		if err := codec.Decode(f.Body, tally); err != nil {
			return err
		}
		l.streamsDue.Store(tally)
		l.room.notify()
	default:
		return malformed("a frame of kind %d came on the session stream", f.Kind)
	}
	return nil
}
