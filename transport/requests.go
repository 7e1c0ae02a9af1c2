package transport

import (
	"context"
	"time"
)

// A gate lets one stream's requests through to the Handler while the link is up.
type gate struct {
	held  chan struct{} // a lock that can be waited for with a deadline; guards the rest
	last  uint64        // the ID of the last call that went through
	count uint64

	waitsUntil time.Time // for room among the replies; zero once the reader has caught up
}

func (l *Link) deliverRequests(frames []Frame, g *gate) (int, error) {
	e := l.endpoint
	g.held <- struct{}{}
	defer func() { <-g.held }()
	shedding := l.repliesBackedUp() && !l.awaitRoom(g)
	// Both conditions last, so the calls that go through are a prefix of the stream.
	if l.state() != up || e.closing.Load() {
		return len(frames), nil
	}
	e.turnstile.Lock()
	e.handler.Begin(l, frames)
	e.turnstile.Unlock()
	defer e.handler.End(l)
	for i, f := range frames {
		if f.Call <= g.last {
			return 0, malformed("call %d came after call %d", f.Call, g.last)
		}
		backlog := l.replyBacklog()
		if i > 0 && (backlog >= MaxReplyQueue && !shedding || l.state() != up || e.closing.Load()) {
			return i, nil
		}
		g.last = f.Call
		g.count++
		if shedding || f.Kind == kindBusy || !e.replying.admits(backlog, MaxReplying/2) {
			l.answer(kindBusy, f.Call, nil)
		} else if err := e.handler.Handle(l, f); err != nil {
			l.answer(kindRejected, f.Call, textOf(err))
		}
	}
	return len(frames), nil
}

// awaitRoom waits for the link's replies to drain, or reports false once requests have queued up for
// too long. Serving those would keep the node busy with callers who have given up by then.
func (l *Link) awaitRoom(g *gate) bool {
	if g.waitsUntil.IsZero() {
		g.waitsUntil = time.Now().Add(requestPatience)
	}
	ctx, cancel := context.WithDeadline(l.ctx, g.waitsUntil)
	defer cancel()
	if l.room.await(ctx.Done(), func() bool { return !l.repliesBackedUp() || l.state() != up }) {
		return true
	}
	// Refusals take room too, if the peer sends on and reads nothing.
	l.room.await(l.ctx.Done(), func() bool { return l.queues[smallReplies].size.Load() < MaxReplyQueue+refusalRoom || l.state() != up })
	return false
}

func (l *Link) repliesBackedUp() bool { return l.replyBacklog() >= MaxReplyQueue }

func (l *Link) replyBacklog() int64 {
	return l.queues[smallReplies].size.Load() + l.queues[largeReplies].size.Load()
}
