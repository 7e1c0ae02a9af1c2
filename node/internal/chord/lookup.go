package chord

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// The ways in which a lookup fails.
var (
	ErrNoRoute = errors.New("no node answered as the owner of the point")
	ErrBusy    = errors.New("too many lookups at once: the limit is 4096")
)

const (
	maxLookups    = 4096
	lookupPeriods = 8 // outlasts dropping a row of dead owners
	maxCandidates = 64
	maxPath       = 64
)

// A Route says who should hold a point.
type Route struct {
	Arc    ring.Arc // from the owner's predecessor to its position; it contains the point
	Wanted []Node   // the owner first
	Path   []Hop    // for Lookup, the other nodes that answered, ending with the owner
}

// A Hop is a node that answered a lookup.
type Hop struct {
	Peer   wire.Peer `json:"peer"`
	Finger bool      `json:"finger"` // a finger led to it, rather than a list
}

type purpose uint8

const (
	finding  purpose = iota // the owner of a point, starting from our own tables
	placing                 // where a position of ours belongs in the ring of via
	auditing                // the same, but only to compare
)

// A lookup is an iterative walk, made in rounds. A round asks the best lead, and the next best
// when that one answers or stays silent, until the owner answers or no lead is nearer than the
// nodes that have answered. That happens while a dead owner has yet to be dropped by its
// successor, so the next round follows after a rest.
type lookup struct {
	purpose purpose
	target  place
	n       int
	via     wire.Peer
	done    func(*answer, []Hop) // the answer is nil on failure

	id         uint64
	candidates []*candidate // best first
	bounds     [2]place     // by side: how near this round has come; zero if not at all
	askedVia   bool
	awaited    *candidate // nil while resting
	path       []Hop
	began, due time.Duration
	finished   bool
}

type candidate struct {
	lead
	asked, answered bool // in this round
	silent          bool // it is still asked, but not waited for
}

// Lookup walks the ring to the owner of p, and gives done its answer with up to n wanted
// holders. It calls done exactly once, perhaps before it returns, and within 8 Periods.
func (r *Router) Lookup(p ring.Point, n int, done func(Route, error)) {
	if len(r.lookups)-r.placing >= maxLookups {
		done(Route{}, ErrBusy)
		return
	}
	r.start(&lookup{target: place{Point: p}, n: n, done: func(a *answer, path []Hop) {
		if a == nil {
			done(Route{}, ErrNoRoute)
			return
		}
		route := newRoute(a.Predecessor, a.Wanted)
		if r.state == withdrawn { // perhaps since the query went out
			route.Wanted = slices.DeleteFunc(route.Wanted, func(n Node) bool { return n.ID == r.cfg.Self.ID })
		}
		route.Path = path
		done(route, nil)
	}})
}

func newRoute(pred Entry, wanted []Entry) Route {
	route := Route{Arc: ring.Arc{From: pred.Point, To: wanted[0].Point}, Wanted: make([]Node, len(wanted))}
	for i, e := range wanted {
		route.Wanted[i] = e.Node
	}
	return route
}

func (r *Router) start(l *lookup) {
	r.lastLookup++
	l.id, l.began = r.lastLookup, r.now()
	r.lookups = append(r.lookups, l)
	r.round(l)
}

func (r *Router) finish(l *lookup, a *answer) {
	if i, ok := r.findLookup(l.id); ok {
		r.lookups = slices.Delete(r.lookups, i, i+1)
	}
	l.finished = true
	l.done(a, l.path)
}

func (r *Router) findLookup(id uint64) (int, bool) {
	return slices.BinarySearchFunc(r.lookups, id, func(l *lookup, id uint64) int { return cmp.Compare(l.id, id) })
}

func (r *Router) round(l *lookup) {
	l.bounds, l.askedVia = [2]place{}, false
	for _, c := range l.candidates {
		c.asked, c.answered = false, false
	}
	if r.state == joining {
		l.via = r.via
	}
	if l.purpose == finding || r.state == joining {
		a := r.answer(0, r.query(l))
		if len(a.Wanted) > 0 {
			r.finish(l, a)
			return
		}
		r.follow(l, a)
	}
	if len(l.candidates) == 0 && l.via == (wire.Peer{}) && r.state != member && l.purpose == finding {
		r.finish(l, nil) // there is nobody to ask
		return
	}
	r.advance(l)
}

func (r *Router) query(l *lookup) *query {
	q := &query{
		Lookup:  l.id,
		Target:  l.target,
		N:       uint8(min(max(l.n, 1), maxList+1)),
		Without: l.purpose != finding || r.state != member,
	}
	for _, c := range l.candidates {
		if c.silent && len(q.Silent) < maxSilent {
			q.Silent = append(q.Silent, c.ID)
		}
	}
	return q
}

// advance asks the best candidates, up to one that is worth waiting for.
func (r *Router) advance(l *lookup) {
	l.awaited, l.due = nil, r.now()+r.patience()
	for _, c := range l.candidates {
		if c.asked || !l.near(&c.lead) {
			continue
		}
		c.asked = true
		r.send(c.Peer, r.query(l))
		if !c.silent {
			l.awaited = c
			return
		}
	}
	if l.via != (wire.Peer{}) && !l.askedVia {
		l.askedVia = true
		r.send(l.via, r.query(l))
		return
	}
	l.due = r.now() + r.patience()/2
}

// follow takes in the leads of an answer that is not the owner's.
func (r *Router) follow(l *lookup, a *answer) {
	for s, p := range [2]place{ahead: a.To, behind: a.From} {
		if bound := &l.bounds[s]; a.Member && (bound.Node == 0 || side(s).between(l.target, p, *bound)) {
			*bound = p
		}
	}
	for _, lead := range a.Leads {
		if c := l.candidate(lead.ID); c != nil {
			// A node may be a lead at several positions. Keep the best that is still of use.
			if l.near(&lead) && (!l.near(&c.lead) || lead.compare(&c.lead, l.target) <= 0) {
				c.lead = lead
			}
		} else if lead.ID != r.cfg.Self.ID {
			w := r.watches.Get(lead.ID)
			silent := r.bans.Get(lead.ID) != nil || w != nil && w.unanswered > 1
			l.candidates = append(l.candidates, &candidate{lead: lead, silent: silent})
		}
	}
	slices.SortStableFunc(l.candidates, func(c, d *candidate) int { return c.compare(&d.lead, l.target) })
	l.candidates = l.candidates[:min(len(l.candidates), maxCandidates)]
}

// near reports whether a lead is nearer to the target than the nodes that have answered.
func (l *lookup) near(lead *lead) bool {
	bound := l.bounds[lead.side()]
	return bound.Node == 0 || lead.side().between(l.target, lead.place(), bound)
}

func (l *lookup) candidate(id wire.NodeID) *candidate {
	for _, c := range l.candidates {
		if c.ID == id {
			return c
		}
	}
	return nil
}

func (r *Router) onAnswer(from wire.Peer, a *answer) {
	i, ok := r.findLookup(a.Lookup)
	if !ok || a.Member && !r.heard(from, a.Term) {
		return
	}
	l := r.lookups[i]
	c := l.candidate(from.ID)
	hop := Hop{Peer: from, Finger: c != nil && c.Finger}
	seen := slices.IndexFunc(l.path, func(h Hop) bool { return h.Peer.ID == from.ID })

	if len(a.Wanted) > 0 {
		owner := a.Wanted[0]
		if owner.ID == from.ID && behind.between(owner.place(), l.target, a.Predecessor.place()) {
			if seen >= 0 {
				l.path = slices.Delete(l.path, seen, seen+1)
			}
			l.path = append(l.path, hop)
			r.finish(l, a)
		}
		return
	}
	if seen < 0 && len(l.path) < maxPath-1 {
		l.path = append(l.path, hop)
	}
	if c != nil {
		if c.answered {
			return
		}
		// A node that stands nowhere counts as silent, so that those who list it find out.
		c.asked, c.answered, c.silent = true, true, !a.Member
	}
	if !a.Member {
		r.suspect(from.ID)
	}
	r.follow(l, a)
	if l.awaited == nil || l.awaited == c || l.betterThanAwaited() {
		r.advance(l)
	}
}

// betterThanAwaited reports whether a late answer has brought a lead that should not wait.
func (l *lookup) betterThanAwaited() bool {
	for _, c := range l.candidates {
		if c == l.awaited || !c.asked && l.near(&c.lead) {
			return c != l.awaited
		}
	}
	return true
}

func (r *Router) tickLookups(now time.Duration) {
	var due []*lookup // the callbacks may start and end others
	for _, l := range r.lookups {
		if now >= l.due || r.expired(l, now) {
			due = append(due, l)
		}
	}
	for _, l := range due {
		switch {
		case l.finished:
		case r.expired(l, now):
			r.finish(l, nil)
		case l.awaited != nil:
			l.awaited.silent = true
			r.suspect(l.awaited.ID)
			r.advance(l)
		default:
			r.round(l)
		}
	}
}

func (r *Router) expired(l *lookup, now time.Duration) bool {
	if l.purpose == auditing && len(l.path) == 0 {
		return now-l.began >= r.cfg.Period // a seed that is down must not keep us busy
	}
	return now-l.began >= lookupPeriods*r.cfg.Period
}
