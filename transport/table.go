package transport

import (
	"errors"
	"maps"
	"time"

	"github.com/ringlet-dht/ringlet/transport/wire"
)

// Link returns the current link to a node, and starts to dial it if there is none. It never
// blocks, and it is meant to be called for each message.
//
// If to.ID is zero, the link is to whoever is at to.Addr. Otherwise the peer must show that ID,
// and a link that it dialled is used too if it is a Member. The same link is returned for as long
// as it works, so that messages keep their order. A failed dial is returned for 100 ms.
func (e *Endpoint) Link(to wire.Peer) *Link {
	e.mu.RLock()
	l := e.current(to)
	e.mu.RUnlock()
	if l == nil || !l.worthKeeping() {
		return e.renew(to)
	}
	// Old records and news may name a node that has moved by turns, so a dial keeps any other address.
	if to.Addr != "" && (l.state() == dialling && to.Addr != l.target.Addr || l.state() != dialling && l.Silent()) && to.Addr != *l.lastAddr.Load() {
		l.lastAddr.Store(new(to.Addr))
	}
	return l
}

// SetGroup sets the group that later handshakes show: the ID of the endpoint's ring. Ends with
// different groups refuse each other, unless one of them is zero.
//
// Between nodes, links from before the change finish their calls, but Link no longer returns
// them at either end, since they could never become Members.
func (e *Endpoint) SetGroup(g uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.group = g
	for l := range e.links {
		e.retireIfRegrouped(l)
	}
}

func (l *Link) worthKeeping() bool {
	switch l.state() {
	case dialling, up:
		return true
	case failed:
		return time.Now().Before(l.redialAt)
	default:
		return false
	}
}

func (e *Endpoint) renew(to wire.Peer) *Link {
	e.mu.Lock()
	defer e.mu.Unlock()
	l := e.current(to)
	if l == nil || !l.worthKeeping() {
		unanswered := l != nil && l.wentUnanswered()
		l = e.startDial(to, unanswered)
		e.setCurrent(to, l)
	}
	return l
}

// wentUnanswered reports whether the link is a dial that has just been given up for lack of any
// answer. The next one is then silent from the start, or callers would wait anew for each.
func (l *Link) wentUnanswered() bool {
	return l.state() == failed && !l.Connected() && errors.Is(l.Err(), errNoAnswer) && time.Since(l.redialAt) < silenceMemory
}

// The methods from here to admit need e.mu.

func (e *Endpoint) current(to wire.Peer) *Link {
	if to.ID == 0 {
		return e.byAddr[to.Addr]
	}
	return e.byID[to.ID]
}

func (e *Endpoint) setCurrent(to wire.Peer, l *Link) {
	if to.ID == 0 {
		e.byAddr[to.Addr] = l
	} else {
		e.byID[to.ID] = l
	}
}

// retire makes sure that Link does not return l again.
func (e *Endpoint) retire(l *Link) {
	if e.current(l.target) != l {
		return
	}
	if l.target.ID == 0 {
		delete(e.byAddr, l.target.Addr)
	} else {
		delete(e.byID, l.target.ID)
	}
}

func (e *Endpoint) retireIfRegrouped(l *Link) {
	if s := l.session.Load(); s != nil && s.group != e.group && e.self.ID != 0 {
		e.retire(l)
		l.tell(kindRegrouped, nil)
	}
}

// startDial returns a link that is not yet current.
func (e *Endpoint) startDial(to wire.Peer, silent bool) *Link {
	l := newLink(e, to)
	l.silent.Store(silent)
	switch {
	case e.closing.Load():
		l.fail(errShutDown)
	case len(e.links) >= MaxLinks:
		l.fail(errLinkLimit)
	default:
		e.links[l] = struct{}{}
		e.tasks.Go(l.dial)
		l.watch()
	}
	return l
}

// admit puts a link into service after its handshake, and reports whether it is wanted.
func (e *Endpoint) admit(l *Link, s *session, accepted bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if accepted && (e.closing.Load() || len(e.links) >= MaxLinks) || !l.establish(s) {
		return false
	}
	e.links[l] = struct{}{}
	if !s.client {
		e.troubles.reached(l.target.Addr)
	}
	if id := s.peer.ID; accepted && s.member && id != 0 && id != e.self.ID {
		e.adopt(l, s)
	}
	e.retireIfRegrouped(l)
	if e.closing.Load() {
		l.leave(errShutDown)
	}
	return true
}

// adopt makes an accepted link the current one, unless that one works. The one that it replaces
// fails, so that nothing queued there can arrive after later messages.
func (e *Endpoint) adopt(l *Link, s *session) {
	if old := e.current(l.target); old != nil && old.state() <= up {
		switch before := old.session.Load(); {
		case before != nil && before.boot != s.boot:
			old.fail(errRestarted)
		case old.silent.Load():
			old.fail(errReplaced)
		default:
			return
		}
	}
	e.setCurrent(l.target, l)
}

// release forgets a link whose connection is closed. One that is current stays so until it is
// renewed or swept, for the sake of its backoff.
func (e *Endpoint) release(l *Link) {
	e.mu.Lock()
	delete(e.links, l)
	e.mu.Unlock()
	e.linkGone.notify()
}

func (e *Endpoint) linkCount() int {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return len(e.links)
}

// sweep closes the links that nobody uses and forgets those that failed.
func (e *Endpoint) sweep() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for l := range e.links {
		if l.used.Swap(false) {
			l.probe.idleSweeps = 0
		} else if l.probe.idleSweeps++; l.probe.idleSweeps >= idleSweeps {
			l.leaveIfIdle()
		}
	}
	maps.DeleteFunc(e.byID, func(_ wire.NodeID, l *Link) bool { return !l.worthKeeping() })
	maps.DeleteFunc(e.byAddr, func(_ string, l *Link) bool { return !l.worthKeeping() })
}
