package transport

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/quic-go/quic-go"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// A link closes gracefully in four steps. Either end may begin, and the other follows.
//
//  1. Stop handling requests, and send a goodbye with a receipt for those that were handled. The
//     peer fails its other calls with ErrNotSent.
//  2. Give the Handler a moment for the replies that it owes. Then seal the queues, so that each
//     stream ends after its last frame, and say how many streams there are.
//  3. Once all the peer's streams have been read to their ends, end the session stream.
//  4. Once the peer has ended it too, close the connection, which discards whatever is unread.

// parting is a link's progress through those steps.
type parting struct {
	receipt       atomic.Pointer[receipt] // ours
	streamsOpened atomic.Uint32           // a bit for each of the peer's
	streamsEnded  atomic.Uint32
	streamsDue    atomic.Pointer[streamTally]
	peerDone      atomic.Bool
}

// A receipt names the last call that reached the Handler from each stream of requests. No later
// one ever will.
type receipt struct{ small, large uint64 }

func (r *receipt) Code(c *wire.Codec) {
	wire.Uint(c, &r.small)
	wire.Uint(c, &r.large)
}

func (r *receipt) covers(c *Call) bool {
	if c.large {
		return c.id <= r.large
	}
	return c.id <= r.small
}

const receiptFormat = "handled %d %d"

// hangUp repeats the receipt in the close itself, for a peer that has not read the goodbye.
func (r *receipt) hangUp(conn *quic.Conn) {
	_ = conn.CloseWithError(codeLeft, fmt.Sprintf(receiptFormat, r.small, r.large)) // always nil
}

func receiptIn(err error) (r receipt, ok bool) {
	closed, ok := errors.AsType[*quic.ApplicationError](err)
	if !ok || !closed.Remote || closed.ErrorCode != codeLeft {
		return r, false
	}
	_, err = fmt.Sscanf(closed.ErrorMessage, receiptFormat, &r.small, &r.large)
	return r, err == nil
}

// A streamTally is the number of one-way streams that an end has opened.
type streamTally uint32

func (t *streamTally) Code(c *wire.Codec) { wire.Uint(c, t) }

// shutDown begins to close the link because its endpoint is closing.
func (l *Link) shutDown() {
	sentMessages := l.queues[controlLane].pushed()+l.queues[dataLane].pushed()+l.queues[bulkLane].pushed() > 0
	switch {
	case l.state() == dialling && sentMessages && !l.silent.Load():
		// It leaves once it is admitted.
	case l.state() == dialling:
		l.fail(errShutDown)
	case l.endpoint.listener == nil && !sentMessages && l.dropIfUnused():
	default:
		l.leave(errShutDown)
	}
}

// dropIfUnused closes a link at once if no call in either direction depends on it.
func (l *Link) dropIfUnused() bool {
	const requestStreams = 1<<smallRequests | 1<<largeRequests
	l.mu.Lock()
	// The endpoint is closing, so a stream that opens from now on has nothing handled.
	unused := l.state() == up && l.calls.len() == 0 && l.streamsOpened.Load()&requestStreams == 0
	if unused {
		l.receipt.Store(new(receipt))
		l.advance(leaving, errShutDown)
	}
	l.mu.Unlock()
	if unused {
		l.fail(errShutDown)
	}
	return unused
}

// leaveIfIdle holds the gates while it decides, so that no request can slip through to the
// Handler and then lose its link.
func (l *Link) leaveIfIdle() {
	for i := range l.gates {
		select {
		case l.gates[i].held <- struct{}{}:
			defer func() { <-l.gates[i].held }()
		default:
			return
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.used.Load() && l.calls.len() == 0 {
		l.beginLeaving(errIdle)
	}
}

func (l *Link) leave(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.beginLeaving(cause)
}

func (l *Link) peerLeaves(r receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.beginLeaving(errPeerLeft)
	for c := range l.calls.all {
		if !r.covers(c) {
			l.finish(c, outcome(ErrNotSent, l.blame(errPeerLeft)))
		}
	}
}

func (l *Link) peerHasEverything() error {
	if l.state() == up {
		return malformed("the session stream ended without a goodbye")
	}
	l.peerDone.Store(true)
	l.room.notify()
	return nil
}

// beginLeaving needs l.mu.
func (l *Link) beginLeaving(cause error) {
	if l.state() != up {
		return
	}
	l.advance(leaving, cause)
	l.endpoint.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(l.ctx, leaveTimeout)
		defer cancel()
		l.part(ctx)
		l.fail(cause)
	})
}

func (l *Link) part(ctx context.Context) {
	for i := range l.gates {
		select {
		case l.gates[i].held <- struct{}{}:
			<-l.gates[i].held // the link is not up, so the gate's counts are final
		case <-ctx.Done():
			return
		}
	}
	small, large := &l.gates[0], &l.gates[1]
	r := &receipt{small.last, large.last}
	l.receipt.Store(r)
	l.tell(kindGoodbye, r)

	l.awaitReplies(ctx, small.count+large.count)
	var tally streamTally
	for s := controlLane; s < streamCount; s++ {
		if l.queues[s].seal() {
			tally++
		}
	}
	l.tell(kindSealed, &tally)

	if l.room.await(ctx.Done(), l.drained) {
		l.queues[sessionStream].seal()
		l.room.await(ctx.Done(), l.peerDone.Load)
	}
}

func (l *Link) awaitReplies(ctx context.Context, requests uint64) {
	ctx, cancel := context.WithTimeout(ctx, replyGrace)
	defer cancel()
	l.room.await(ctx.Done(), func() bool {
		return l.queues[smallReplies].pushed()+l.queues[largeReplies].pushed() >= requests
	})
}

func (l *Link) drained() bool {
	due := l.streamsDue.Load()
	return due != nil && l.streamsEnded.Load() >= uint32(*due)
}
