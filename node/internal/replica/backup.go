package replica

import (
	"slices"

	"github.com/ringlet-dht/ringlet/dht/ring"
	"github.com/ringlet-dht/ringlet/dht/store"
	"github.com/ringlet-dht/ringlet/node/internal/stream"
	"github.com/ringlet-dht/ringlet/transport/wire"
)

// sweptPerTick bounds how long deleting a discarded arc keeps the node from other work.
const sweptPerTick = 8192

// Handle carries out one of this package's ops, which in has just accepted.
func (r *Replica) Handle(in *stream.In, op stream.Op) {
	switch m := op.(type) {
	case *Write:
		if _, keeping := r.custody.Admit(in, m.ballot, ring.Arc{From: m.entry.Point - 1, To: m.entry.Point}); keeping {
			r.apply(m)
		}
	case *prune:
		if _, keeping := r.custody.Admit(in, m.ballot, m.arc); keeping {
			r.prune(m)
		}
	case *compare:
		r.onCompare(in, m)
	}
}

// Restore takes back one entry that was saved to disk.
func (r *Replica) Restore(entry wire.Message) {
	switch m := entry.(type) {
	case *Write:
		m.applyTo(r)
	case *prune:
		m.applyTo(r)
	}
}

func (r *Replica) apply(m *Write) {
	m.applyTo(r)
	r.env.Disk.Save(m)
}

func (m *Write) applyTo(r *Replica) {
	r.RaiseMark(m.entry.Version)
	if m.deletes {
		r.table.Delete(m.entry.Point, m.entry.Key)
	} else {
		r.table.Put(m.entry)
	}
}

func (r *Replica) prune(m *prune) {
	m.applyTo(r)
	r.env.Disk.Save(m)
}

func (m *prune) applyTo(r *Replica) {
	slices.Sort(m.keep)
	r.table.DeleteFunc(m.arc, func(e store.Entry) bool {
		if len(m.keep) == 0 {
			return true
		}
		_, kept := slices.BinarySearch(m.keep, e.Sum())
		return !kept
	})
}

func (r *Replica) onCompare(in *stream.In, m *compare) {
	answer := &differences{parts: make([]likeness, len(m.parts))}
	for i, p := range m.parts {
		if admitted, _ := r.custody.Admit(in, m.ballot, p.arc); !admitted {
			return
		}
		switch digest := r.table.Digest(p.arc); {
		case digest == p.digest:
		case digest.Count == 0:
			answer.parts[i] = empty
		default:
			answer.parts[i] = different
		}
	}
	in.Answer(answer)
}

// Discard deletes this node's copy of arc, a little at each tick.
func (r *Replica) Discard(arc ring.Arc) {
	r.trash.Set(arc, true)
	r.littered = true
}

// Keep stops the discarding of arc, since a primary is about to make what is left equal to its own.
func (r *Replica) Keep(arc ring.Arc) {
	if r.littered {
		r.trash.Set(arc, false)
	}
}

// Clear deletes this node's copy of arc at once.
func (r *Replica) Clear(arc ring.Arc) {
	r.Keep(arc)
	r.prune(&prune{arc: arc})
}

func (r *Replica) sweep() {
	for left := sweptPerTick; r.littered && left > 0; {
		var arc ring.Arc
		r.littered = false
		for piece, discarded := range r.trash.All() {
			if *discarded {
				arc, r.littered = piece, true
				break
			}
		}
		if !r.littered {
			r.trash = ring.Map[bool]{}
			return
		}
		r.table.Walk(arc, func(e store.Entry) bool {
			if left--; left == 0 {
				arc.To = e.Point
			}
			return left > 0
		})
		r.Clear(arc)
	}
}
